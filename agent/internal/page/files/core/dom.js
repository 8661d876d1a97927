// Views describe what they show with h(), and render() changes only what differs.
// So a refresh keeps the focus, the selection and whatever has been typed.
// A string always becomes a text node.

const svgTags = new Set(['svg', 'path']);
// These would hide in a name, or reverse the text around it.
const unseen = /[\u0000-\u0008\u000b\u000c\u000e-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;
const descriptions = new WeakMap();

// h('a.name.muted', {href}, 'Text'). The attributes may be left out. Among them, `key` tells
// an element from its siblings, `on…` is a handler, and `--…` is a CSS variable.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const { key, ...attributes } = isAttributes(rest[0]) ? rest.shift() : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(' ') || null;
  return new Description(tag, key, attributes, rest);
}

export function render(parent, ...children) {
  const focused = document.activeElement;
  const refuge = focused?.parentElement?.closest('[tabindex="-1"]');
  updateChildren(parent, children);
  if (focused && focused !== document.activeElement) {
    (focused.isConnected ? focused : refuge)?.focus({ preventScroll: true });
  }
}

class Description {
  constructor(tag, key, attributes, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

function isAttributes(value) {
  return value?.constructor === Object;
}

// A child that is left out still counts for the places of the rest, so that they keep their elements.
function* identified(children, prefix = '') {
  for (const [place, child] of children.entries()) {
    if (Array.isArray(child)) {
      yield* identified(child, `${prefix}${place}.`);
    } else if (child instanceof Description) {
      yield [`${child.tag} ${prefix}${child.key === undefined ? place : `=${child.key}`}`, child];
    } else if (child || child === 0) {
      yield [`${prefix}${place}`, String(child).replace(unseen, escaped)];
    }
  }
}

function escaped(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function updateChildren(parent, children) {
  const wanted = new Map(identified(children));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const id = descriptions.get(node)?.id;
    if (wanted.has(id)) kept.set(id, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [id, child] of wanted) {
    const node = kept.get(id) ?? create(child);
    if (child instanceof Description) {
      updateAttributes(node, descriptions.get(node)?.attributes ?? {}, child.attributes);
      updateChildren(node, child.children);
    } else if (node.textContent !== child) {
      node.textContent = child;
    }
    descriptions.set(node, { id, attributes: child.attributes });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(child) {
  if (!(child instanceof Description)) return document.createTextNode('');
  return svgTags.has(child.tag) ? document.createElementNS('http://www.w3.org/2000/svg', child.tag) : document.createElement(child.tag);
}

function updateAttributes(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name] ?? false;
    if (value === (before[name] ?? false)) continue;
    if (name.startsWith('on')) element[name] = value || null;
    else if (name.startsWith('--')) element.style.setProperty(name, value);
    else if (value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true && !name.startsWith('aria-') ? '' : value);
  }
}
