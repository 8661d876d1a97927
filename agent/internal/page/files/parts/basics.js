// The small pieces that views are made of.

import { h } from '../core/dom.js';
import { fieldValue } from '../core/format.js';
import { href } from '../core/router.js';
import { icon } from './icon.js';

export const muted = (...text) => h('span.muted', text);
export const none = () => muted('–');
export const code = text => h('code', text);
export const badge = (level, text) => h('span.badge', { class: level }, icon(level), text);
export const tags = words => h('span.tags', words.filter(Boolean).map(word => h('span.tag', word)));
export const note = (level, ...text) => h('div.note', { class: level }, icon(level), h('div', text));
export const link = (text, view, params) => h('a.name', { href: href(view, params) }, text);
export const queueLink = (vhost, name) => link(name, 'queue', { vhost, name });
export const exchangeName = name => name || '(default)';
export const exchangeLink = (vhost, name) => link(exchangeName(name), 'exchange', { vhost, name });

// A button that is repeated in rows names its row in `about`, for those who cannot see which it is in.
// One that is `off` does nothing, but keeps the focus, which a disabled one would drop.
export function button(label, onclick, { kind, about, off } = {}) {
  return h('button', { type: 'button', class: kind, onclick: !off && onclick, 'aria-disabled': off, 'aria-label': about && `${label} ${about}` }, label);
}

export function rowButton(label, about, onclick) {
  return button(label, onclick, { kind: 'small', about });
}

export function card(title, content, actions) {
  return h('section.card', h('header', h('h2', title), h('div.actions', actions)), content);
}

// facts takes [term, value] pairs, and leaves out those with no value.
export function facts(pairs) {
  return h('dl.facts', pairs.filter(pair => pair && (pair[1] || pair[1] === 0)).map(([term, value]) => h('div', { key: term }, h('dt', term), h('dd', value))));
}

export function figures(pairs) {
  return h('dl.figures', pairs.map(([term, value]) => h('div', h('dt', term), h('dd', value))));
}

// settings shows a table of arguments, and is null for an empty one.
export function settings(table) {
  const entries = Object.entries(table ?? {});
  if (!entries.length) return null;
  return h('span.settings', entries.map(([key, value]) => h('code', muted(`${key}: `), fieldValue(value))));
}

export function progress(label, done, total) {
  return h('progress', { value: done, max: Math.max(total, 1), 'aria-label': label });
}
