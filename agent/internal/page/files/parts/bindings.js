import { h } from '../core/dom.js';
import { removeBinding } from '../dialogs/binding.js';
import { code, exchangeLink, none, queueLink, rowButton, settings, tags } from './basics.js';
import { actionsColumn, table } from './table.js';

// bindingsTable shows the far end of each binding, which is its 'source' or its 'destination'.
export function bindingsTable(bindings, end) {
  const destination = ({ vhost, destination: name, destination_type: type }) => h('span.tags', (type === 'queue' ? queueLink : exchangeLink)(vhost, name), tags([type]));
  return table({
    label: 'Bindings',
    rows: bindings,
    empty: 'There are none.',
    key: binding => [binding.source, binding.destination_type, binding.destination, binding.properties_key],
    columns: [
      end === 'source' ? { title: 'From the exchange', cell: binding => exchangeLink(binding.vhost, binding.source) } : { title: 'To', cell: destination },
      { title: 'Routing key', cell: binding => (binding.routing_key ? code(binding.routing_key) : none()) },
      { title: 'Arguments', cell: binding => settings(binding.arguments) ?? none() },
      actionsColumn(binding => binding.source && rowButton('Unbind', `${binding[end]} ${binding.routing_key}`, () => removeBinding(binding))),
    ],
  });
}
