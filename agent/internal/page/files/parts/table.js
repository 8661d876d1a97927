// A table. A column is {title, cell(row)}, and may be `numeric`, `minor` (left out on a narrow screen) or have a `sort` field.

import { h } from '../core/dom.js';
import { number } from '../core/format.js';

// maxRows bounds the tables that the server does not page.
const maxRows = 500;

// sorting is {field, descending, choose(column)}, for a table that the server sorts.
export function table({ label, columns, rows, key, empty, sorting }) {
  if (!rows.length) return h('p.empty', empty);
  const shown = columns.filter(Boolean);
  return h('div.scroller',
    h('table', { 'aria-label': label },
      h('thead', h('tr', shown.map(column => heading(column, sorting)))),
      h('tbody', rows.slice(0, maxRows).map(row => h('tr', { key: key && JSON.stringify(key(row)) },
        shown.map(column => h('td', { key: column.title, class: classOf(column) }, column.cell(row))))))),
    rows.length > maxRows && h('p.empty', `And ${number(rows.length - maxRows)} more.`));
}

export function actionsColumn(cell) {
  return { title: 'Actions', actions: true, cell };
}

function classOf(column) {
  return [column.numeric && 'numeric', column.actions && 'row-actions', column.minor && 'minor'].filter(Boolean).join(' ');
}

function heading(column, sorting) {
  const attributes = { key: column.title, scope: 'col', class: classOf(column) };
  if (column.actions) return h('th', attributes, h('span.unseen', column.title));
  if (!sorting || !column.sort) return h('th', attributes, column.title);
  const order = sorting.field === column.sort && (sorting.descending ? 'descending' : 'ascending');
  return h('th', { ...attributes, 'aria-sort': order }, h('button.sort', { type: 'button', onclick: () => sorting.choose(column) }, column.title));
}
