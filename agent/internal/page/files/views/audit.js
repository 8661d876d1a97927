import { h } from '../core/dom.js';
import { moment, number, series } from '../core/format.js';
import { badge, muted, none, note, settings } from '../parts/basics.js';
import { cutPage, list } from '../parts/list.js';

const maxEntries = 1000;
const levels = { done: 'good', refused: 'bad', failed: 'warn', unknown: 'unknown' };

export function auditView() {
  return {
    title: 'Audit trail',
    everyMs: 5000,
    async load(get) {
      const { entries, missed } = await get('warren/audit', { last: maxEntries });
      return { page: cutPage((entries ?? []).toReversed(), textOf), missed, full: entries?.length === maxEntries };
    },
    render: ({ page, missed, full }) => [
      missed?.length > 0 && note('warn', `No answer came from ${series(missed)}, which may know of more.`),
      list({
        page,
        noun: 'entries',
        filterBy: 'any text',
        columns: [
          { title: 'When', cell: entry => h('time.unbroken', { datetime: entry.at }, moment(entry.at)) },
          { title: 'Who', cell: entry => h('span.name', entry.user) },
          { title: 'From', cell: entry => h('span.unbroken', entry.source || entry.node, muted(` ${entry.via}`)) },
          { title: 'Action', cell: entry => h('strong.unbroken', entry.action, entry.repeats > 0 && ` × ${number(entry.repeats + 1)}`) },
          { title: 'Details', cell: entry => settings(entry.details) ?? none() },
          { title: 'Outcome', cell: entry => badge(levels[entry.outcome] ?? 'unknown', entry.outcome) },
        ],
      }),
      full && muted(`These are the latest ${number(maxEntries)}. agentctl audit has the rest.`),
    ],
  };
}

function textOf({ user, source, node, via, action, details, outcome }) {
  return [user, source || node, via, action, ...Object.values(details ?? {}), outcome].join(' ');
}
