// A list that the server filters, sorts and pages. Those choices are in the URL.

import { h } from '../core/dom.js';
import { number } from '../core/format.js';
import { adjust, here } from '../core/router.js';
import { button, note } from './basics.js';
import { table } from './table.js';

const pageSize = 50;
const typingPauseMs = 150;
let typing;

// loadList asks for one page, with only the fields named.
export async function loadList(get, route, fields = []) {
  const { filter, regex, sort, descending, page = 1 } = here().params;
  try {
    return await get(route, { page, page_size: pageSize, name: filter, use_regex: regex, sort, sort_reverse: descending, columns: fields.join() });
  } catch (error) {
    if (error.status !== 400) throw error;
    if (page !== 1) adjust({ page: '' }); // the list has shrunk
    return { items: [], problem: error.message };
  }
}

// cutPage does the same for rows that the server does not page. textOf gives what the filter looks at.
export function cutPage(rows, textOf) {
  const { filter = '', page = 1 } = here().params;
  const kept = rows.filter(row => textOf(row).toLowerCase().includes(filter.toLowerCase()));
  const pages = Math.ceil(kept.length / pageSize);
  const shown = Math.max(1, Math.min(Number(page) || 1, pages));
  const items = kept.slice((shown - 1) * pageSize, shown * pageSize);
  return { items, page: shown, page_count: pages, item_count: items.length, filtered_count: kept.length, local: true };
}

export async function loadVhosts(get) {
  return (await get('vhosts', { columns: 'name' })).map(vhost => vhost.name);
}

// list takes a table's options, with a page in place of its rows. `vhosts` adds a choice among them.
export function list({ page, noun, vhosts, filterBy = 'name', ...options }) {
  const { params } = here();
  const sorting = {
    field: params.sort,
    descending: Boolean(params.descending),
    choose(column) {
      const descending = column.sort === params.sort ? !params.descending : column.numeric;
      adjust({ sort: column.sort, descending, page: '' });
    },
  };
  const empty = params.filter ? `No ${noun} match the filter.` : `There are no ${noun}.`;
  return h('section.card',
    h('div.toolbar', { role: 'search' }, filter(params, filterBy), !page.local && regexChoice(params),
      vhosts?.length > 1 && vhostChoice(params, vhosts), !page.problem && pager(page, noun)),
    page.problem ? h('div.padded', note('bad', page.problem)) : table({ ...options, label: noun, rows: page.items, sorting, empty }));
}

function filter(params, filterBy) {
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && adjust({ filter: target.value, page: '' }), typingPauseMs);
  };
  const label = `Filter by ${filterBy}`;
  return h('input', { type: 'search', id: 'filter', value: params.filter, placeholder: label, 'aria-label': label, 'aria-keyshortcuts': '/', maxlength: 255, oninput });
}

function regexChoice(params) {
  return h('label.check', h('input', { type: 'checkbox', checked: Boolean(params.regex), onchange: ({ target }) => adjust({ regex: target.checked, page: '' }) }), 'Regex');
}

function vhostChoice(params, vhosts) {
  return h('select', { 'aria-label': 'Virtual host', onchange: ({ target }) => adjust({ vhost: target.value, page: '' }) },
    h('option', { value: '' }, 'All virtual hosts'),
    vhosts.map(name => h('option', { key: name, value: name, selected: name === params.vhost }, name)));
}

function pager({ page, page_count: pages, item_count: shown, filtered_count: count }, noun) {
  const first = (page - 1) * pageSize + 1;
  const turn = (label, to) => button(label, () => adjust({ page: to }), { kind: 'small', off: to < 1 || to > pages });
  return h('div.pager',
    h('span.muted', pages > 1 ? `${number(first)}–${number(first + shown - 1)} of ${number(count)} ${noun}` : `${number(count)} in all`),
    pages > 1 && [turn('Previous', page - 1), turn('Next', page + 1)]);
}
