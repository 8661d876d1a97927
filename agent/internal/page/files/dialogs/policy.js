// The policy editor. Nothing is saved before the server has said what it would do.

import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { plural } from '../core/format.js';
import { cluster } from '../core/status.js';
import { badge, muted, note, settings } from '../parts/basics.js';
import { Incomplete, openDialog } from '../parts/dialog.js';
import { input, objectField, parseObject, row, select } from '../parts/fields.js';
import { table } from '../parts/table.js';

export const policyKinds = {
  own: { noun: 'policy', adding: 'Add a policy', route: 'policies', tag: 'policymaker', targets: ['queues', 'classic_queues', 'quorum_queues', 'exchanges', 'all'] },
  operator: { noun: 'operator policy', adding: 'Add an operator policy', route: 'operator-policies', tag: 'administrator', targets: ['queues', 'classic_queues', 'quorum_queues'] },
};

const modes = [['', 'Not mirrored'], ['all', 'On all nodes'], ['exactly', 'On a number of nodes'], ['nodes', 'On named nodes']];

const routeOf = (kind, { vhost, name }) => `${kind.route}/${path`${vhost}/${name}`}`;

export function editPolicy(kind, vhosts, policy) {
  openDialog({
    title: policy ? `Edit the ${kind.noun} ${policy.name}` : kind.adding,
    confirm: 'Save the policy',
    wide: true,
    body: values => fields(kind, vhosts, policy, values.mode),
    async preview(values) {
      if (!values.name || !values.pattern && policy?.pattern !== '') throw new Incomplete('Give a name and a pattern, to see what the policy would do before it is saved.');
      const change = policyOf(values);
      if (!Object.keys(change.definition).length) throw new Incomplete('Choose mirroring, or give another setting.');
      const [effects, others] = await Promise.all([foresee(kind, change), policy ? [] : call('GET', `${kind.route}/${path`${change.vhost}`}`)]);
      return [others.some(other => other.name === change.name) && note('warn', `This replaces the ${kind.noun} of that name.`), effects];
    },
    async submit(values) {
      await call('PUT', routeOf(kind, values), { body: policyOf(values) });
      return `Saved the ${kind.noun} ${values.name}.`;
    },
  });
}

export function deletePolicy(kind, policy) {
  openDialog({
    title: `Delete the ${kind.noun} ${policy.name}`,
    confirm: 'Delete the policy',
    danger: true,
    body: () => h('p', 'What it governs falls to the next policy that matches, or to none.'),
    preview: () => foresee(kind, policy, { clear: true }),
    async submit() {
      await call('DELETE', routeOf(kind, policy));
      return `Deleted the ${kind.noun} ${policy.name}.`;
    },
  });
}

function fields(kind, vhosts, policy, chosenMode) {
  const { 'ha-mode': mode, 'ha-params': params, 'ha-sync-mode': sync, ...rest } = policy?.definition ?? {};
  const target = policy?.['apply-to'];
  return [
    row(input('name', 'Name', { value: policy?.name, readonly: Boolean(policy), required: true }), select('vhost', 'Virtual host', vhosts)),
    input('pattern', 'Pattern', { value: policy?.pattern, hint: 'A regular expression on the name, such as ^orders\\.' }),
    row(select('target', 'Applies to', [...new Set([...kind.targets, target ?? 'queues'])], { value: target }),
      input('priority', 'Priority', { type: 'number', value: policy?.priority ?? 0, required: true })),
    row(select('mode', 'Mirroring', modes, { value: mode }),
      chosenMode === 'exactly' && input('count', 'Copies, with the master', { type: 'number', min: 1, value: mode === 'exactly' ? params : 2, required: true }),
      chosenMode === 'nodes' && input('nodes', 'Nodes', { value: mode === 'nodes' ? params.join(', ') : '', placeholder: 'n1, n2', required: true })),
    chosenMode && select('sync', 'A new mirror gets its copy', [['automatic', 'At once'], ['manual', 'When asked, or once the older messages are consumed']], { value: sync ?? (mode && 'manual') }),
    objectField('rest', 'Other settings', '{"max-length": 100000}', rest),
  ];
}

function policyOf({ vhost, name, pattern, target, priority, mode, count, nodes, sync, rest }) {
  const mirroring = mode && {
    'ha-mode': mode,
    'ha-params': { exactly: Number(count), nodes: nodes?.split(/[\s,]+/).filter(Boolean) }[mode],
    'ha-sync-mode': sync,
  };
  return { vhost, name, pattern, 'apply-to': target, priority: Number(priority), definition: { ...parseObject('Other settings', rest), ...mirroring } };
}

async function foresee(kind, change, { clear } = {}) {
  const preview = await call('POST', `warren/${routeOf(kind, change)}/preview`, clear ? { query: { clear } } : { body: change });
  const [moves, queues, exchanges] = [preview.moves ?? [], preview.queues ?? [], preview.exchanges ?? []];
  return [
    h('h3', moves.length ? `${plural(moves.length, 'queue')} would move` : 'No queue would move'),
    moves.length > 0 ? movesTable(moves) : !clear && change.definition['ha-mode'] && cluster.feed?.data?.mode !== 'active-active' && muted('Mirroring acts only while the cluster is active-active.'),
    h('h3', queues.length ? `${plural(queues.length, 'queue')} would get other settings` : 'No queue would get other settings'),
    queues.length > 0 && settingsTable('Queue', queues),
    exchanges.length > 0 && [h('h3', `${plural(exchanges.length, 'exchange')} would get other settings`), settingsTable('Exchange', exchanges)],
  ];
}

function movesTable(rows) {
  const place = ({ master, nodes }) => [h('strong', master), nodes.filter(node => node !== master).map(node => `, ${node}`)];
  return table({
    label: 'Moves',
    rows,
    columns: [
      { title: 'Queue', cell: move => h('span.name', move.queue) },
      { title: 'Now, master first', cell: move => place(move.from) },
      { title: 'Then', cell: ({ from, to }) => h('span.tags', h('span', place(to)), to.nodes.length < from.nodes.length && badge('warn', 'fewer copies')) },
    ],
  });
}

function settingsTable(noun, rows) {
  return table({
    label: `${noun}s with other settings`,
    rows,
    columns: [
      { title: noun, cell: item => h('span.name', item.name) },
      { title: 'Policy', cell: ({ from, to }) => h('span.unbroken', from === to ? to : `${from || 'none'} → ${to || 'none'}`) },
      { title: 'Settings', cell: item => settings(item.definition) ?? muted('none') },
    ],
  });
}
