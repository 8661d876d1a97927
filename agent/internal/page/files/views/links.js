import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { ago, number } from '../core/format.js';
import { may } from '../core/session.js';
import { badge, card, code, exchangeLink, muted, none, queueLink, rowButton } from '../parts/basics.js';
import { actionsColumn, table } from '../parts/table.js';
import { toast } from '../parts/toast.js';

const states = {
  running: ['good', 'Running'],
  starting: ['unknown', 'Starting'],
  paused: ['info', 'Paused'],
  blocked: ['warn', 'Blocked'],
  terminated: ['bad', 'Down'],
  error: ['bad', 'Down'],
};

export function linksView() {
  return {
    title: 'Links',
    async load(get) {
      const [shovels, federation] = await Promise.all([get('shovels'), get('federation-links')]);
      return { shovels, federation };
    },
    render: ({ shovels, federation }) => [card('Shovels', shovelTable(shovels)), card('Federation', federationTable(federation))],
  };
}

function shovelTable(rows) {
  return linkTable('shovels', rows, shovel => path`shovels/vhost/${shovel.vhost}/${shovel.name}/restart`, [
    { title: 'Name', cell: shovel => h('strong.name', shovel.name) },
    { title: 'From', cell: shovel => end(shovel.src_uri, shovel.src_queue, shovel.src_exchange) },
    { title: 'To', cell: shovel => end(shovel.dest_uri, shovel.dest_queue, shovel.dest_exchange) },
  ]);
}

function federationTable(rows) {
  return linkTable('federation links', rows, link => path`federation-links/vhost/${link.vhost}/${link.id}/${link.node}/restart`, [
    { title: 'Exchange or queue', cell: link => link.queue ? queueLink(link.vhost, link.queue) : exchangeLink(link.vhost, link.exchange) },
    { title: 'Upstream', cell: link => h('span.name', link.upstream) },
    { title: 'From', cell: link => end(link.uri, link.upstream_queue, link.upstream_exchange) },
  ]);
}

function linkTable(label, rows, restartRoute, columns) {
  return table({
    label,
    rows,
    empty: `There are no ${label}.`,
    key: link => link.id,
    columns: [
      ...columns,
      { title: 'Virtual host', minor: true, cell: link => link.vhost },
      { title: 'State', cell: link => badge(...states[link.state ?? link.status]) },
      { title: 'Moved', numeric: true, cell: link => number(link.forwarded) },
      { title: 'Last error', cell: lastError },
      may('policymaker') && actionsColumn(link => rowButton('Restart', link.name ?? link.queue ?? link.exchange, () => restart(restartRoute(link)))),
    ],
  });
}

function end(uri, queue, exchange) {
  if (!uri) return none();
  return [h('div', code(uri)), (queue || exchange) && h('div.name', muted(queue ? 'queue ' : 'exchange '), queue || exchange)];
}

function lastError(link) {
  const present = link.reason ?? link.error;
  if (present) return h('bdi', present);
  return link.last_error ? h('bdi.muted', `${ago(`${link.last_error_at.replace(' ', 'T')}Z`)}: ${link.last_error}`) : none();
}

function restart(route) {
  call('DELETE', route).then(() => toast('The link is connecting again.'), error => toast(error.message, 'bad'));
}
