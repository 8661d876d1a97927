// What can be done to a queue.

import { call, callOnce, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { nodeName, plural, series } from '../core/format.js';
import { go, here } from '../core/router.js';
import { dataNodes } from '../core/status.js';
import { openDialog } from '../parts/dialog.js';
import { checkbox, input, objectField, parseObject, row, select } from '../parts/fields.js';
import { mirrors } from '../parts/placement.js';

const routeOf = ({ vhost, name }) => path`queues/${vhost}/${name}`;

export function addQueue(vhosts) {
  openDialog({
    title: 'Add a queue',
    confirm: 'Add the queue',
    body: () => [
      input('name', 'Name', { required: true }),
      row(select('vhost', 'Virtual host', vhosts, { value: here().params.vhost }), select('type', 'Type', [['', 'The host’s default'], 'classic', 'quorum'])),
      checkbox('durable', 'Durable: it survives a failover or a restart', true),
      checkbox('auto_delete', 'Delete it when its last consumer leaves'),
      objectField('arguments', 'Arguments', '{"x-message-ttl": 60000}'),
    ],
    async submit(queue) {
      const args = { ...parseObject('Arguments', queue.arguments), ...(queue.type && { 'x-queue-type': queue.type }) };
      await call('PUT', routeOf(queue), { body: { durable: queue.durable, auto_delete: queue.auto_delete, arguments: args } });
      return `Added the queue ${queue.name}.`;
    },
  });
}

export function purgeQueue(queue) {
  openDialog({
    title: `Purge ${queue.name}`,
    confirm: 'Purge the queue',
    danger: true,
    body: () => h('p', `This deletes every ready message for good, at present ${plural(queue.messages_ready, 'message')}. Those that consumers hold stay.`),
    async submit() {
      const { messages } = await callOnce('DELETE', `${routeOf(queue)}/contents`, { query: { count: true } });
      return `Purged ${plural(messages, 'message')}.`;
    },
  });
}

export function deleteQueue(queue) {
  openDialog({
    title: `Delete ${queue.name}`,
    confirm: 'Delete the queue',
    danger: true,
    body: () => [
      h('p', `This deletes the queue, its bindings and its messages for good, and cancels its consumers. At present it has ${plural(queue.messages, 'message')} and ${plural(queue.consumers, 'consumer')}.`),
      checkbox('empty', 'Only if it is empty', queue.messages === 0),
    ],
    async submit({ empty }) {
      await callOnce('DELETE', routeOf(queue), { query: { 'if-empty': empty } });
      go('queues');
      return `Deleted the queue ${queue.name}.`;
    },
  });
}

export function syncQueue(queue) {
  const waiting = series(mirrors(queue).filter(mirror => mirror.waiting).map(mirror => mirror.name));
  act(queue, 'sync', `Sync ${queue.name}`, 'Start the sync',
    `Its ${plural(queue.messages, 'message')} will be copied to ${waiting}. The queue carries on meanwhile.`, 'The sync has started.');
}

export function cancelSync(queue) {
  act(queue, 'cancel_sync', `Cancel the sync of ${queue.name}`, 'Cancel the sync',
    'The mirrors that are copying will wait instead, and cannot take over until they are in sync.', 'The sync is cancelled.');
}

function act(queue, action, title, confirm, effect, done) {
  openDialog({
    title,
    confirm,
    body: () => h('p', effect),
    async submit() {
      await call('POST', `${routeOf(queue)}/actions`, { body: { action } });
      return done;
    },
  });
}

export function moveQueue(queue) {
  const inSync = name => mirrors(queue).some(mirror => mirror.name === name && mirror.inSync);
  const others = dataNodes().map(node => node.name).filter(name => name !== nodeName(queue.node));
  openDialog({
    title: `Move ${queue.name}`,
    confirm: 'Move the queue',
    body: ({ node }) => [
      select('node', 'Next master', others.map(name => [name, inSync(name) ? `${name}, in sync` : name]), { value: others.find(inSync) }),
      h('p', inSync(node) ? `${node} becomes the master.` : `${node} first gets a full copy, if the policy allows one there, and then becomes the master.`,
        ' Consumers stay subscribed, and the queue delivers nothing for up to a second.'),
    ],
    async submit({ node }) {
      await call('POST', 'warren/move', { body: { vhost: queue.vhost, queue: queue.name, node } });
      return `${queue.name} is moving to ${node}.`;
    },
  });
}
