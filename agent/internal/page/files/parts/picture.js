// The drawing of the cluster. Each node keeps its place: clients come in from above, and the copies are linked below.

import { h } from '../core/dom.js';
import { bytes, duration, percent, plural, series } from '../core/format.js';
import { may } from '../core/session.js';
import { isHeard } from '../core/verdict.js';
import { switchStandby } from '../dialogs/cluster.js';
import { badge, button, progress, tags } from './basics.js';

// More nodes than this wrap into rows, with no line between them.
const maxInRow = 5;

export function picture(status, fresh) {
  const { nodes } = status;
  return h('section.card.picture', { 'aria-label': fresh ? 'Nodes' : 'Nodes, as last known' },
    !fresh && h('p.last-known', 'As last known'),
    h('ul', { class: nodes.length > maxInRow && 'crowded', '--nodes': nodes.length }, nodes.map(node => {
      const [level, text] = fresh ? copyState(status, node) : ['unknown', 'Not known'];
      return h('li', { key: node.name, class: fresh && node.name === status.active && 'leads' },
        entrance(node),
        nodeBox(status, node, fresh),
        h('div.copy', { class: level }, badge(level, text)));
    })));
}

function entrance({ vips, accepts_clients: accepts }) {
  return h('div.entrance', (accepts || vips.length > 0) && h('div.clients',
    h('strong', accepts ? 'Clients' : 'No clients'),
    vips.map(vip => h('span', `VIP ${vip.replace(/\/\d+$/, '')}`))));
}

function nodeBox(status, node, fresh) {
  const unheard = status.partitions.find(side => side.node === node.name)?.unheard;
  const masters = status.mirroring?.masters?.[node.name];
  const mayOrder = may('administrator') && !node.witness && status.nodes.length > 1;
  return h('div.node', { class: node.role },
    h('div.spread', h('h3.name', node.name), h('span.role', node.role)),
    h('small', node.address, masters > 0 && ` · master of ${plural(masters, 'queue')}`),
    h('p', node.reason),
    h('div.marks',
      node.standby && tags(['standby']),
      unheard && badge('warn', `Does not hear ${series(unheard, 'disjunction')}`),
      node.alarms.map(resource => badge('bad', `Low on ${resource}`)),
      node.spooled > 0 && badge('bad', `${plural(node.spooled, 'message')} spooled`)),
    node.resync && resync(node),
    mayOrder && button(node.standby ? 'End standby' : 'Put on standby', () => switchStandby(status, node), { kind: 'small', about: node.name, off: !fresh || !status.quorum }));
}

function resync({ name, resync: { done_bytes: done, total_bytes: total, bytes_per_second: speed, seconds_left: left } }) {
  return h('div', progress(`Resync of ${name}`, done, total),
    h('small', `${bytes(done)} of ${bytes(total)}`, left !== null && ` at ${bytes(speed)}/s, ${duration(left)} left`));
}

function copyState(status, node) {
  if (!isHeard(node)) return ['bad', 'No contact'];
  if (node.witness) return ['info', 'Votes only'];
  if (!status.in_sync_known || !status.quorum) return ['unknown', 'Not known'];
  const leads = node.name === status.active;
  if (status.shared_disk) return leads ? ['good', 'Holds the disk'] : node.in_sync ? ['good', 'Ready for the disk'] : ['warn', 'Cannot use the disk'];
  if (leads) return ['good', 'Primary copy'];
  const lag = node.lag_blocks === null ? '' : node.lag_blocks === 0 ? ', no lag' : `, ${plural(node.lag_blocks, 'block')} behind`;
  if (node.in_sync) return ['good', `In sync${lag}`];
  if (node.resync) return ['warn', `Resyncing, ${percent(node.resync.done_bytes, node.resync.total_bytes)}`];
  return ['warn', `Not in sync${lag}`];
}
