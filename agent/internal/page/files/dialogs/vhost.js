import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { openDialog } from '../parts/dialog.js';
import { input, row, select } from '../parts/fields.js';

export function editVhost(vhost) {
  openDialog({
    title: vhost ? `Edit the virtual host ${vhost.name}` : 'Add a virtual host',
    confirm: 'Save',
    body: () => [
      input('name', 'Name', { value: vhost?.name, readonly: Boolean(vhost), required: true }),
      input('description', 'Description', { value: vhost?.description }),
      row(input('tags', 'Tags, with commas', { value: vhost?.tags?.join(', ') }),
        select('default_queue_type', 'Default queue type', ['classic', 'quorum'], { value: vhost?.default_queue_type })),
    ],
    async submit({ name, ...body }) {
      await call('PUT', path`vhosts/${name}`, { body });
      return `Saved the virtual host ${name}.`;
    },
  });
}

export function deleteVhost({ name }) {
  openDialog({
    title: `Delete the virtual host ${name}`,
    confirm: 'Delete the virtual host',
    danger: true,
    body: () => [
      h('p', 'This deletes all its queues, messages, exchanges, policies and permissions for good, and closes its connections.'),
      input('typed', 'Its name, to confirm', { required: true }),
    ],
    async submit({ typed }) {
      if (typed !== name) throw new Error(`Nothing was deleted: type ${name} to confirm.`);
      await call('DELETE', path`vhosts/${name}`);
      return `Deleted the virtual host ${name}.`;
    },
  });
}
