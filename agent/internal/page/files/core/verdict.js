// Whether the cluster is safe, from one status. A level is 'good', 'warn', 'bad' or 'unknown'.

import { ago, moment, plural, series } from './format.js';

export const isHeard = node => node.role !== 'unreachable';
const names = (nodes, type) => series(nodes.map(node => node.name), type);
const verdict = (level, label, headline, detail) => ({ level, label, headline, detail });

// heirs could take over from the active, the one with the highest priority first.
export function heirs(status) {
  return status.nodes
    .filter(node => node.role === 'passive' && node.in_sync && !node.standby && node.name !== status.active)
    .sort((a, b) => b.priority - a.priority);
}

// copies hold every confirmed message. One that only the active hears still has a lag.
function copies(status) {
  return status.nodes.filter(node => node.in_sync && !node.witness && (isHeard(node) || node.lag_blocks !== null));
}

// judge takes the status's feed, since old news must never pass for good news.
export function judge({ data: status, fresh, at }) {
  if (!status) return verdict('unknown', 'Unknown', 'The state of the cluster is not known yet', 'No node has answered.');
  if (!fresh) {
    return verdict('unknown', 'Unknown', 'Reconnecting: the state of the cluster is not known right now',
      `The last answer came from ${status.node}, ${ago(at)}. This is usual during a failover. If it lasts, open this page on another node.`);
  }
  return outage(status) ?? service(status);
}

function outage(status) {
  const { active, nodes, mirroring } = status;
  const spooling = nodes.filter(node => node.spooled > 0);
  if (spooling.length) {
    const count = spooling.reduce((sum, node) => sum + node.spooled, 0);
    return verdict('bad', 'At risk', `At risk: ${plural(count, 'confirmed message')} on one disk only`,
      `A spool on ${names(spooling)} holds them until it can pass them on to a majority.`);
  }
  if (!status.quorum) {
    return verdict('bad', 'No quorum', `No quorum: ${status.node} is in touch with too few nodes`,
      `It does not hear ${names(nodes.filter(node => !isHeard(node)), 'disjunction') || 'a majority'}. If they are up and hear each other they may be serving, so open this page on one of them.`);
  }
  const promoting = nodes.find(node => node.role === 'promoting');
  if (promoting) return verdict('warn', 'Failing over', `${promoting.name} is taking over`, `It does not serve clients yet: ${promoting.reason}.`);
  if (!active) {
    return verdict('bad', 'Not serving', 'Not serving: no node is active', `${status.node} says: ${nodes.find(node => node.name === status.node)?.reason}.`);
  }
  const leader = nodes.find(node => node.name === active);
  if (leader && isHeard(leader) && !leader.accepts_clients) {
    return verdict('bad', 'Not serving', `Not serving: ${active} accepts no clients`, `It says: ${leader.reason}.`);
  }
  if (!status.shared_disk && status.in_sync_known && copies(status).length < status.min_copies) {
    return verdict('bad', 'Not confirming', 'Not confirming: too few copies are in sync',
      `A confirm needs ${plural(status.min_copies, 'copy', 'copies')}, and there ${copies(status).length === 1 ? 'is' : 'are'} ${copies(status).length}. Publishers wait until another has caught up.`);
  }
  if (mirroring?.down > 0) {
    return verdict('bad', 'Queues down', `${plural(mirroring.down, 'queue has', 'queues have')} no master`, 'Bring back a node that holds a synchronised copy.');
  }
  const alarmed = nodes.filter(node => node.alarms.length);
  if (alarmed.length) {
    const resources = [...new Set(alarmed.flatMap(node => node.alarms))];
    return verdict('bad', 'Alarm', `Alarm: ${names(alarmed)} ${alarmed.length === 1 ? 'is' : 'are'} low on ${series(resources, 'disjunction')}`,
      'Publishers are blocked while a node that is in sync has an alarm. Consumers carry on.');
  }
  return null;
}

function service(status) {
  const weakness = whyFragile(status);
  const detail = `${holdings(status)} ${weakness ?? `If ${status.active} fails, ${names(heirs(status), 'disjunction')} takes over.`}`;
  if (status.maintenance) return verdict('warn', 'Maintenance', `In maintenance: ${status.active} is serving, with failover off`, detail);
  if (status.nodes.length === 1) return verdict('warn', 'Single node', `${status.active} is serving, with no other node to take over`, detail);
  if (weakness) return verdict('warn', 'Degraded', `Degraded: ${status.active} is serving, but one more failure could stop it`, detail);
  const troubles = findings(status).filter(finding => finding.level !== 'info');
  if (troubles.length) {
    // A warning may be the very reason why a takeover would fail, so none is promised.
    return verdict('warn', 'Needs attention', `${status.active} is serving, with ${plural(troubles.length, 'warning')} below`, holdings(status));
  }
  const serving = status.nodes.filter(node => node.accepts_clients);
  return verdict('good', 'Safe', `Safe: ${names(serving)} ${serving.length === 1 ? 'is' : 'are'} serving, and ${status.shared_disk ? 'another node is ready' : 'every copy is in sync'}`, detail);
}

function holdings(status) {
  if (status.shared_disk) return `Confirmed messages are on the shared ${status.shared_disk.toUpperCase()} disk.`;
  const disks = plural(copies(status).length, 'disk');
  return status.mirroring?.mirrored > 0
    ? `Mirrored queues follow their policies, and other durable queues are on ${disks}.`
    : `Every confirmed message of a durable queue is on ${disks}.`;
}

function heardBy(status, listener) {
  const unheard = status.partitions.find(side => side.node === listener.name)?.unheard ?? [];
  return status.nodes.filter(node => isHeard(node) && !unheard.includes(node.name));
}

// whyFragile says why the loss of the active would stop the service, if it would.
function whyFragile(status) {
  const { active, nodes, external_etcd: external } = status;
  if (status.maintenance) return `If ${active} fails, no node takes over unasked.`;
  if (!heirs(status).length) return `No other node could take over from ${active}.`;
  if (external ? !external.answers : !status.etcd_leader) return 'No node could take over while etcd does not answer.';
  const side = Math.max(...heirs(status).map(heir => heardBy(status, heir).filter(node => node.name !== active).length));
  if (external ? 2 * side < nodes.length : 2 * side <= nodes.length) return `If ${active} fails, no other node will hear a majority.`;
  if (!status.shared_disk && copies(status).length <= status.min_copies) return 'If another copy is lost, there will be too few to confirm.';
  return null;
}

// findings are all that an operator should know of, as {level, text}.
export function findings(status) {
  const found = [];
  const add = (level, text) => found.push({ level, text });
  for (const node of status.nodes) {
    if (!isHeard(node)) add('warn', `${node.name} is unreachable: ${node.reason}`);
    else if (['halted', 'joining', 'stopping'].includes(node.role)) add('warn', `${node.name} is ${node.role}: ${node.reason}`);
    else if (status.in_sync_known && !node.in_sync && !node.witness) add('warn', `${node.name} ${status.shared_disk ? 'cannot use the shared disk' : 'is not in sync'}, so it cannot take over`);
    if (node.failures) add('warn', `${node.name} has ${plural(node.failures.count, 'failure')}${node.failures.barred ? ', and serves only if no other can' : ''}. The last: ${node.failures.last}`);
    if (node.standby) add('info', `${node.name} is on standby, and will not become active`);
  }
  for (const side of status.partitions) {
    const cutOff = status.nodes.filter(node => isHeard(node) && side.unheard.includes(node.name));
    if (cutOff.length) add('warn', `Partition: ${side.node} does not hear ${names(cutOff, 'disjunction')}`);
  }
  for (const { name, node, state } of status.resources ?? []) {
    if (state === 'failed') add('warn', `The resource ${name} did not start on ${node}`);
    if (state === 'stuck' || state === 'unknown') add('warn', `The resource ${name} is ${state} on ${node}`);
  }
  if (status.unfenced?.length) add('warn', `${series(status.unfenced)} may still be running the managed resources`);
  if (status.mirroring?.unsynchronised > 0) add('warn', `${plural(status.mirroring.unsynchronised, 'queue has', 'queues have')} a mirror that is not in sync`);
  if (status.mirroring?.moving > 0) add('info', `${plural(status.mirroring.moving, 'queue is', 'queues are')} moving`);
  for (const warning of new Set(status.warnings)) add('warn', warning);
  if (status.maintenance) add('info', `Maintenance has been on since ${moment(status.maintenance_since)}: nothing is moved, restarted or fenced unasked`);
  if (new Set(status.nodes.map(node => node.version).filter(Boolean)).size > 1) add('info', 'The nodes run different versions');
  return found;
}
