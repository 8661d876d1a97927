import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { openDialog } from '../parts/dialog.js';
import { input, select } from '../parts/fields.js';

export const permissionKinds = {
  vhost: { noun: 'permissions', route: 'permissions', matched: 'the names of queues and exchanges', patterns: { configure: 'Configure', write: 'Write', read: 'Read' } },
  topic: { noun: 'topic permissions', route: 'topic-permissions', matched: 'routing keys', patterns: { write: 'Write', read: 'Read' }, perExchange: true },
};

export function setPermission(kind, user, vhosts, before) {
  openDialog({
    title: `Set the ${kind.noun} of ${user}`,
    confirm: 'Save',
    body: () => [
      select('vhost', 'Virtual host', vhosts),
      kind.perExchange && input('exchange', 'Exchange', { value: before?.exchange ?? 'amq.topic', readonly: Boolean(before), required: true }),
      h('p', `These regular expressions match ${kind.matched}, and replace any that the user has there. An empty one allows nothing.`),
      Object.entries(kind.patterns).map(([field, label]) => input(field, label, { value: before?.[field] ?? '.*' })),
    ],
    async submit({ vhost, ...body }) {
      await call('PUT', `${kind.route}/${path`${vhost}/${user}`}`, { body });
      return `Set the ${kind.noun} of ${user} in ${vhost}.`;
    },
  });
}

export function clearPermission(kind, { vhost, user, exchange }) {
  openDialog({
    title: `Revoke the ${kind.noun} of ${user}`,
    confirm: 'Revoke',
    danger: true,
    body: () => h('p', kind.perExchange ? `${user} may then use any routing key with ${exchange} in ${vhost}.` : `${user} can then no longer use ${vhost}.`),
    async submit() {
      await call('DELETE', `${kind.route}/${kind.perExchange ? path`${vhost}/${user}/${exchange}` : path`${vhost}/${user}`}`);
      return `Revoked the ${kind.noun} of ${user} in ${vhost}.`;
    },
  });
}
