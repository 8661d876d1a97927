// The place in the page is the URL's fragment, as in #/queue?vhost=%2F&name=orders.

// events has 'refresh', for when the open view should load again.
export const events = new EventTarget();

export function here() {
  const [, view, query] = location.hash.match(/^(?:#\/?)?([^?]*)\??(.*)$/s);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && `?${query}`}`;
}

export function go(view, params) {
  location.hash = href(view, params);
}

// adjust changes the open view's parameters, with no new step in the browser's history.
export function adjust(changes) {
  const { view, params } = here();
  history.replaceState(null, '', href(view, { ...params, ...changes }));
  refresh();
}

export function refresh() {
  events.dispatchEvent(new Event('refresh'));
}
