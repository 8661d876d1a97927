// A toast says that something was done. Failures stay in their dialog instead.

import { h, render } from '../core/dom.js';
import { icon } from './icon.js';

const showMs = 7000;
let timer;

export function toast(text, level = 'good') {
  const region = document.getElementById('toasts');
  render(region, h('div.toast', { class: level, key: Date.now() }, icon(level), h('span', text)));
  clearTimeout(timer);
  timer = setTimeout(() => render(region), showMs);
}
