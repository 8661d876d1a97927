// The fields of a form. A value here is only the first: what the user types is never overwritten.

import { h } from '../core/dom.js';

function field(name, label, hint, control) {
  return h('div.field', { key: name }, h('label', { for: `field-${name}` }, label), control, hint && h('small', { id: `hint-${name}` }, hint));
}

function common(name, hint) {
  return { name, id: `field-${name}`, 'aria-describedby': hint && `hint-${name}` };
}

export function input(name, label, { hint, ...attributes } = {}) {
  return field(name, label, hint, h('input', { type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...common(name, hint), ...attributes }));
}

export function textarea(name, label, { hint, value, ...attributes } = {}) {
  return field(name, label, hint, h('textarea', { rows: 3, spellcheck: 'false', ...common(name, hint), ...attributes }, value));
}

// An option is a value, or [value, label].
export function select(name, label, options, { hint, value } = {}) {
  const pairs = options.map(option => (Array.isArray(option) ? option : [option, option]));
  return field(name, label, hint, h('select', { ...common(name, hint) },
    pairs.map(([option, text]) => h('option', { key: option, value: option, selected: option === value }, text))));
}

export function checkbox(name, label, checked = false) {
  return h('label.check', { key: name }, h('input', { type: 'checkbox', name, checked }), label);
}

export const row = (...fields) => h('div.field-row', fields);

// objectField is for arguments and the like. Read it with parseObject.
export function objectField(name, label, example, value = {}) {
  const text = Object.keys(value).length ? JSON.stringify(value, null, 2) : '';
  return textarea(name, label, { value: text, hint: `Optional. JSON, such as ${example}` });
}

export function parseObject(label, text) {
  let value;
  try {
    value = JSON.parse(text.trim() || '{}');
  } catch (error) {
    throw new Error(`${label}: this is not JSON. ${error.message}`);
  }
  if (value === null || typeof value !== 'object' || Array.isArray(value)) throw new Error(`${label}: write a JSON object, in braces.`);
  return value;
}
