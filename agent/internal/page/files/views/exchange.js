import { path } from '../core/api.js';
import { h } from '../core/dom.js';
import { rate } from '../core/format.js';
import { addBinding } from '../dialogs/binding.js';
import { deleteExchange } from '../dialogs/exchange.js';
import { publish } from '../dialogs/message.js';
import { button, card, exchangeName, facts, link, settings } from '../parts/basics.js';
import { bindingsTable } from '../parts/bindings.js';

export function exchangeView({ vhost = '/', name = '' }) {
  return {
    title: exchangeName(name),
    within: [link('Exchanges', 'exchanges'), ` in ${vhost}`],
    async load(get) {
      const route = path`exchanges/${vhost}/${name || 'amq.default'}`;
      const bindings = end => (name ? get(`${route}/bindings/${end}`) : []);
      const [exchange, outgoing, incoming] = await Promise.all([get(route), bindings('source'), bindings('destination')]);
      return { exchange, outgoing, incoming };
    },
    actions: ({ exchange }) => [
      !exchange.internal && button('Publish', () => publish(vhost, name)),
      name && !name.startsWith('amq.') && button('Delete', () => deleteExchange(exchange), { kind: 'risky' }),
    ],
    render: ({ exchange, outgoing, incoming }) => [
      card('Details', facts([
        ['Kind', [exchange.type, exchange.durable ? 'durable' : 'transient', exchange.internal && 'internal', exchange.auto_delete && 'auto-delete'].filter(Boolean).join(', ')],
        ['Published to it', rate(exchange.message_stats?.publish_in_details?.rate)],
        ['Routed to queues', rate(exchange.message_stats?.publish_out_details?.rate)],
        ['Arguments', settings(exchange.arguments)],
        ['Policy', exchange.policy && link(exchange.policy, 'policies')],
      ])),
      name
        ? card('Bindings from it', bindingsTable(outgoing, 'destination'), button('Add a binding', () => addBinding(vhost, { source: name }), { kind: 'small' }))
        : card('Bindings from it', h('p.padded', 'Every queue is bound to it, with the queue’s name as the routing key.')),
      incoming.length > 0 && card('Bindings to it', bindingsTable(incoming, 'source')),
    ],
  };
}
