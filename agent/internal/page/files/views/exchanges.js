import { path } from '../core/api.js';
import { h } from '../core/dom.js';
import { rate } from '../core/format.js';
import { here } from '../core/router.js';
import { addExchange } from '../dialogs/exchange.js';
import { button, exchangeLink, none, tags } from '../parts/basics.js';
import { list, loadList, loadVhosts } from '../parts/list.js';

export function exchangesView() {
  return {
    title: 'Exchanges',
    async load(get) {
      const { vhost } = here().params;
      const [page, vhosts] = await Promise.all([loadList(get, vhost ? path`exchanges/${vhost}` : 'exchanges'), loadVhosts(get)]);
      return { page, vhosts };
    },
    actions: ({ vhosts }) => vhosts.length > 0 && button('Add an exchange', () => addExchange(vhosts), { kind: 'primary' }),
    render: ({ page, vhosts }) => list({
      page,
      vhosts,
      noun: 'exchanges',
      key: exchange => [exchange.vhost, exchange.name],
      columns: [
        { title: 'Name', sort: 'name', cell: exchange => h('span.tags', exchangeLink(exchange.vhost, exchange.name), features(exchange)) },
        vhosts.length > 1 && { title: 'Virtual host', sort: 'vhost', cell: exchange => exchange.vhost },
        { title: 'Type', sort: 'type', cell: exchange => exchange.type },
        { title: 'Policy', minor: true, sort: 'policy', cell: exchange => exchange.policy || none() },
        { title: 'In', minor: true, sort: 'message_stats.publish_in_details.rate', numeric: true, cell: exchange => rate(exchange.message_stats?.publish_in_details?.rate) },
        { title: 'Out', minor: true, sort: 'message_stats.publish_out_details.rate', numeric: true, cell: exchange => rate(exchange.message_stats?.publish_out_details?.rate) },
      ],
    }),
  };
}

function features(exchange) {
  return tags([!exchange.durable && 'transient', exchange.internal && 'internal', exchange.auto_delete && 'auto-delete']);
}
