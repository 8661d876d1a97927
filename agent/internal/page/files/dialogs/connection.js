import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { go } from '../core/router.js';
import { openDialog } from '../parts/dialog.js';
import { input } from '../parts/fields.js';

export function disconnect(name) {
  openDialog({
    title: 'Disconnect the client',
    confirm: 'Disconnect',
    danger: true,
    body: () => [
      h('p', 'The messages that it has not acknowledged are requeued, and its exclusive queues are deleted. It may connect again.'),
      input('reason', 'Reason', { value: 'closed by an operator', hint: 'The client is told this.' }),
    ],
    async submit({ reason }) {
      await call('DELETE', path`connections/${name}`, { query: { reason } });
      go('connections');
      return 'The client was disconnected.';
    },
  });
}
