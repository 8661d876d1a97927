import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { go, here } from '../core/router.js';
import { openDialog } from '../parts/dialog.js';
import { checkbox, input, objectField, parseObject, row, select } from '../parts/fields.js';

export function addExchange(vhosts) {
  openDialog({
    title: 'Add an exchange',
    confirm: 'Add the exchange',
    body: () => [
      input('name', 'Name', { required: true }),
      row(select('vhost', 'Virtual host', vhosts, { value: here().params.vhost }), select('type', 'Type', ['direct', 'topic', 'fanout', 'headers'])),
      checkbox('durable', 'Durable: it survives a failover or a restart', true),
      checkbox('auto_delete', 'Delete it when its last binding goes'),
      checkbox('internal', 'Internal: only other exchanges publish to it'),
      objectField('arguments', 'Arguments', '{"alternate-exchange": "unrouted"}'),
    ],
    async submit({ vhost, name, ...exchange }) {
      await call('PUT', path`exchanges/${vhost}/${name}`, { body: { ...exchange, arguments: parseObject('Arguments', exchange.arguments) } });
      return `Added the exchange ${name}.`;
    },
  });
}

export function deleteExchange({ vhost, name }) {
  openDialog({
    title: `Delete ${name}`,
    confirm: 'Delete the exchange',
    danger: true,
    body: () => h('p', 'This deletes the exchange and its bindings. A client that then publishes to it has its channel closed.'),
    async submit() {
      await call('DELETE', path`exchanges/${vhost}/${name}`);
      go('exchanges');
      return `Deleted the exchange ${name}.`;
    },
  });
}
