// Where a queue is, and how it is doing.

import { h } from '../core/dom.js';
import { bytes, nodeName, percent } from '../core/format.js';
import { cluster, dataNodes } from '../core/status.js';
import { isHeard } from '../core/verdict.js';
import { badge, muted, progress } from './basics.js';
import { table } from './table.js';

// placementFields are what a list needs for queueState and mirrorBadges.
export const placementFields = ['node', 'state', 'reason', 'durable', 'exclusive', 'slave_nodes', 'synchronised_slave_nodes', 'waiting_mirrors', 'syncs', 'moving_to'];

const isLost = name => dataNodes().some(node => node.name === name && !isHeard(node));

export function mirrors(queue) {
  const listed = (list, name) => (list ?? []).some(entry => nodeName(entry) === name);
  return (queue.slave_nodes ?? []).map(nodeName).sort().map(name => ({
    name,
    // An idle queue's mirror counts as synchronised until something waits for it, even if its node is gone.
    inSync: listed(queue.synchronised_slave_nodes, name) && !isLost(name),
    lost: isLost(name),
    waiting: listed(queue.waiting_mirrors, name),
    sync: queue.syncs?.[name],
  }));
}

export function queueState(queue) {
  if (queue.state === 'down') return badge('bad', 'down');
  if (queue.state !== 'running') return badge('warn', queue.state);
  if (queue.reason) return badge('bad', 'not confirming');
  return queue.moving_to ? badge('info', `moving to ${nodeName(queue.moving_to)}`) : muted('running');
}

const isOnSharedDisk = queue => Boolean(cluster.feed?.data?.shared_disk) && queue.durable && !queue.exclusive;

export function mirrorBadges(queue) {
  if (isOnSharedDisk(queue)) return muted('shared disk');
  const all = mirrors(queue);
  return all.length ? h('span.tags.unbroken', all.map(mirror => (mirror.inSync ? badge('good', mirror.name) : badge('warn', `${mirror.name} ${briefly(mirror)}`)))) : muted('none');
}

export function copiesTable(queue) {
  if (isOnSharedDisk(queue)) return h('p.padded', `It is on the shared disk, which ${nodeName(queue.node)} has mounted.`);
  if (!queue.mirrored && (!queue.durable || queue.exclusive)) return h('p.padded', `It is on ${nodeName(queue.node)} alone, and is lost if that node fails or hands over.`);
  return table({
    label: 'Copies',
    rows: [{ name: nodeName(queue.node), master: true }, ...mirrors(queue)],
    columns: [
      { title: 'Node', cell: copy => copy.name || muted('none') },
      { title: 'Role', cell: copy => (copy.master ? 'master' : 'mirror') },
      { title: 'State', cell: copy => (copy.master ? queueState(queue) : mirrorState(copy)) },
    ],
  });
}

function briefly({ lost, waiting, sync }) {
  if (lost) return 'unreachable';
  if (sync) return percent(sync.done_bytes, sync.total_bytes);
  return waiting ? 'waiting' : 'not in sync';
}

function mirrorState({ name, inSync, lost, waiting, sync }) {
  if (lost) return badge('warn', 'unreachable');
  if (inSync) return badge('good', 'in sync');
  if (!sync) return badge('warn', waiting ? 'waiting for a sync' : 'not in sync');
  return h('div', progress(`Sync of ${name}`, sync.done_bytes, sync.total_bytes), h('small', `${bytes(sync.done_bytes)} of ${bytes(sync.total_bytes)} at ${bytes(sync.bytes_per_second)}/s`));
}
