// Failover, standby, maintenance and rebalancing.

import { call } from '../core/api.js';
import { h } from '../core/dom.js';
import { plural } from '../core/format.js';
import { awaitHandover } from '../core/status.js';
import { heirs } from '../core/verdict.js';
import { Incomplete, openDialog } from '../parts/dialog.js';
import { select } from '../parts/fields.js';
import { table } from '../parts/table.js';

const handoverEffects = from => `The clients of ${from} are disconnected, and must reconnect. No confirmed message of a durable or mirrored queue is lost. `
  + `Any other queue on ${from} is deleted.`;

const serves = (status, name) => status.active === name && status.nodes.some(node => node.name === name && node.role === 'active');

export function failOver(status) {
  const from = status.active;
  openDialog({
    title: from ? `Fail over from ${from}` : 'Choose an active',
    confirm: 'Fail over',
    body: ({ to }) => [
      select('to', 'Next active', heirs(status).map(node => node.name)),
      h('p', from ? `${from} sends the confirms that it owes, and hands the service${status.vips ? ' and the VIP' : ''} to ${to}.` : `${to} takes over the service.`),
      from && h('p', handoverEffects(from)),
    ],
    // With the successor named, a request that the browser repeats is refused.
    async submit({ to }) {
      await awaitHandover(call('POST', 'warren/failover', { body: { to } }), now => serves(now, to));
      return `${to} is now active.`;
    },
  });
}

export function switchStandby(status, { name, standby }) {
  const on = !standby;
  const handsOver = on && name === status.active && !status.maintenance;
  const isDone = now => now.nodes.find(node => node.name === name)?.standby === on && (!handsOver || now.active !== name && serves(now, now.active));
  openDialog({
    title: on ? `Put ${name} on standby` : `End the standby of ${name}`,
    confirm: on ? 'Put on standby' : 'End standby',
    body: () => (on ? [
      h('p', `${name} keeps its copy and its vote, but does not become active until its standby ends.`),
      status.mirroring?.masters?.[name] > 0 && h('p', `It hands over the ${plural(status.mirroring.masters[name], 'queue')} of which it is master.`),
      handsOver && h('p', `It is active, so the service fails over now. ${handoverEffects(name)}`),
      status.maintenance && h('p', 'Nothing moves until maintenance ends.'),
    ] : h('p', `${name} may become active again. If the placement rules prefer it, the service can move there at once.`)),
    async submit() {
      const ordered = await awaitHandover(call('PUT', 'warren/standby', { body: { on, node: name } }), isDone);
      return `${name} is ${on ? 'on' : 'no longer on'} standby. ${ordered?.note ?? ''}`;
    },
  });
}

export function switchMaintenance(on) {
  const title = on ? 'Start maintenance' : 'End maintenance';
  openDialog({
    title,
    confirm: title,
    body: () => h('p', on
      ? 'The active serves on, but nothing is moved, restarted or fenced unasked. If the active fails, no other node takes over.'
      : 'Failover is automatic again. Whatever was held back, such as a handover from a node on standby, happens now.'),
    async submit() {
      const ordered = await awaitHandover(call('PUT', 'warren/maintenance', { body: { on } }), now => now.maintenance === on);
      return `Maintenance is ${on ? 'on' : 'off'}. ${ordered?.note ?? ''}`;
    },
  });
}

export function rebalance() {
  const ask = async dryRun => await call('POST', 'warren/rebalance', { body: { dry_run: dryRun } }) ?? [];
  openDialog({
    title: 'Rebalance the masters',
    confirm: 'Rebalance',
    body: () => h('p', 'Masters move until each node has about as many. Consumers stay subscribed, and a queue delivers nothing for up to a second as it moves.'),
    async preview() {
      const moves = await ask(true);
      if (!moves.length) throw new Incomplete('No move would spread the masters more evenly.');
      return [h('h3', `${plural(moves.length, 'queue')} would move`), table({
        label: 'Moves',
        rows: moves,
        columns: [
          { title: 'Queue', cell: move => h('span.name', move.queue) },
          { title: 'Virtual host', cell: move => move.vhost },
          { title: 'Master', cell: move => `${move.from} → ${move.to}` },
        ],
      })];
    },
    submit: async () => `Moving ${plural((await ask(false)).length, 'queue')}.`,
  });
}
