import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { openDialog } from '../parts/dialog.js';
import { input, objectField, parseObject, row, select } from '../parts/fields.js';

// addBinding asks for the end that `known` lacks. Its type is 'q' or 'e'.
export function addBinding(vhost, known) {
  openDialog({
    title: known.source ? `Add a binding from ${known.source}` : `Add a binding to ${known.destination}`,
    confirm: 'Bind',
    body: () => [
      known.source
        ? row(input('destination', 'To', { required: true }), select('type', 'Which is', [['q', 'a queue'], ['e', 'an exchange']]))
        : input('source', 'From the exchange', { required: true }),
      input('key', 'Routing key'),
      objectField('arguments', 'Arguments', '{"x-match": "any", "region": "eu"}'),
    ],
    async submit(values) {
      const { source, type, destination } = { ...known, ...values };
      await call('POST', path`bindings/${vhost}/e/${source}/${type}/${destination}`, { body: { routing_key: values.key, arguments: parseObject('Arguments', values.arguments) } });
      return `Bound ${destination} to ${source}.`;
    },
  });
}

export function removeBinding({ vhost, source, destination, destination_type: type, routing_key: key, properties_key: id }) {
  openDialog({
    title: `Unbind ${destination}`,
    confirm: 'Unbind',
    danger: true,
    body: () => h('p', `Messages will no longer go from ${source} to ${destination} by the key "${key}".`),
    async submit() {
      await call('DELETE', path`bindings/${vhost}/e/${source}/${type[0]}/${destination}/${id}`);
      return `Unbound ${destination} from ${source}.`;
    },
  });
}
