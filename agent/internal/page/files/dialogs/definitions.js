// Files pass through as bytes, since JavaScript would round their large integers.

import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { badge, muted, note } from '../parts/basics.js';
import { Incomplete, Refused, openDialog } from '../parts/dialog.js';
import { checkbox, input, select } from '../parts/fields.js';
import { table } from '../parts/table.js';

const downloadMs = 60_000;
const importTimeoutMs = 5 * 60_000;

const routeOf = vhost => (vhost ? path`definitions/${vhost}` : 'definitions');
const scopeField = (label, vhosts) => select('vhost', label, [['', 'The whole cluster'], ...vhosts.map(name => [name, `The virtual host ${name}`])]);

export function exportDefinitions(vhosts) {
  openDialog({
    title: 'Export the definitions',
    confirm: 'Export',
    body: ({ vhost }) => [scopeField('Of', vhosts), !vhost && note('info', 'The file has the users’ password hashes, so keep it as you would a secret.')],
    async submit({ vhost }) {
      const link = document.createElement('a');
      link.href = URL.createObjectURL(await call('GET', routeOf(vhost), { raw: true }));
      link.download = 'warren-definitions.json';
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), downloadMs);
      return `Exported to ${link.download}.`;
    },
  });
}

export function importDefinitions(vhosts) {
  const send = ({ vhost, file, skip }, dryRun) => call('POST', routeOf(vhost), {
    body: file,
    query: { dry_run: dryRun, skip_unsupported: skip },
    signal: AbortSignal.timeout(importTimeoutMs),
  });
  openDialog({
    title: 'Import definitions',
    confirm: 'Import',
    wide: true,
    body: () => [input('file', 'File', { type: 'file', accept: '.json,application/json' }), scopeField('Into', vhosts), checkbox('skip', 'Skip what Warren does not support')],
    async preview(values) {
      if (!values.file) throw new Incomplete('Choose a file, to see what it would change.');
      const report = await send(values, true).catch(error => error.body?.report ?? Promise.reject(error));
      if (report.refused) throw new Refused([note('bad', 'The file cannot be imported as it is.'), findingsTable(report.findings)]);
      return [countsTable(report.counts ?? []), changes(report.changed ?? []), report.findings?.length > 0 && findingsTable(report.findings)];
    },
    async submit(values) {
      await send(values, false);
      return `Imported ${values.file.name}.`;
    },
  });
}

function countsTable(counts) {
  const column = (title, field) => ({ title, numeric: true, cell: count => (count[field] ? number(count[field]) : muted('0')) });
  return [h('h3', 'What it would do'), table({
    label: 'Counts',
    rows: counts,
    empty: 'The file defines nothing.',
    columns: [{ title: 'Kind', cell: count => count.kind }, column('Add', 'added'), column('Change', 'changed'), column('Leave', 'unchanged'), column('Skip', 'skipped')],
  })];
}

function changes(items) {
  return items.length > 0 && [h('h3', `${plural(items.length, 'item')} would be replaced`), table({ label: 'Changes', rows: items, columns: [{ title: 'Item', cell: itemName }] })];
}

function findingsTable(findings) {
  return table({
    label: 'Findings',
    rows: findings,
    columns: [
      { title: 'Finding', cell: ({ severity }) => badge(severity === 'error' ? 'bad' : 'warn', severity) },
      { title: 'Reason', cell: finding => [finding.kind && h('strong', itemName(finding), ': '), finding.reason] },
    ],
  });
}

function itemName({ kind, name, vhost }) {
  return [kind, name, vhost && `in ${vhost}`].filter(Boolean).join(' ');
}
