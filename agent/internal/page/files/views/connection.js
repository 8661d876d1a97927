import { path } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, fieldValue, moment, nodeName, number, prefetch, rate } from '../core/format.js';
import { may, session } from '../core/session.js';
import { disconnect } from '../dialogs/connection.js';
import { badge, button, card, facts, link, muted, none } from '../parts/basics.js';
import { table } from '../parts/table.js';

export function connectionState({ state }) {
  return state === 'running' ? muted(state) : badge(state === 'blocked' ? 'bad' : 'warn', state);
}

export function connectionView({ name = '' }) {
  return {
    title: name,
    within: link('Connections', 'connections'),
    async load(get) {
      const route = path`connections/${name}`;
      const [connection, channels] = await Promise.all([get(route), get(`${route}/channels`, { sort: 'number' })]);
      return { connection, channels };
    },
    actions: ({ connection }) => (may('administrator') || connection.user === session.user.name) && button('Disconnect', () => disconnect(name), { kind: 'risky' }),
    render: ({ connection, channels }) => [
      h('div.pair', card('Details', details(connection)), card('What the client says of itself', clientProperties(connection.client_properties))),
      card('Channels', channelsTable(channels)),
    ],
  };
}

function details(connection) {
  return facts([
    ['State', connectionState(connection)],
    ['User', `${connection.user}, by ${connection.auth_mechanism}`],
    ['Virtual host', connection.vhost],
    ['Node', nodeName(connection.node)],
    ['Connected', moment(connection.connected_at)],
    ['TLS', connection.ssl ? `${connection.ssl_protocol}, ${connection.ssl_cipher}` : 'no'],
    ['Certificate', connection.peer_cert_subject],
    ['Heartbeat', connection.timeout ? `${connection.timeout} s` : 'none'],
    ['Traffic', `sent ${bytes(connection.recv_oct)}, received ${bytes(connection.send_oct)}`],
  ]);
}

function clientProperties(properties) {
  const told = Object.entries(properties ?? {}).filter(([key]) => key !== 'capabilities');
  return told.length ? facts(told.map(([key, value]) => [key, fieldValue(value)])) : h('p.empty', 'Nothing.');
}

function channelsTable(rows) {
  return table({
    label: 'Channels',
    rows,
    empty: 'It has no channels.',
    key: channel => channel.number,
    columns: [
      { title: 'Number', cell: channel => channel.number },
      { title: 'Mode', cell: channel => (channel.confirm ? 'confirms' : channel.transactional ? 'transactions' : none()) },
      { title: 'Consumers', numeric: true, cell: channel => number(channel.consumer_count) },
      { title: 'Prefetch', numeric: true, cell: channel => prefetch(channel.prefetch_count) },
      { title: 'Unacked', numeric: true, cell: channel => number(channel.messages_unacknowledged) },
      { title: 'Published', numeric: true, cell: channel => rate(channel.message_stats?.publish_details?.rate) },
      { title: 'Delivered', numeric: true, cell: channel => rate(channel.message_stats?.deliver_get_details?.rate) },
    ],
  });
}
