// Calls to the management API.

// A browser that finds its connection dead sends the request again, whatever the method. Chromium looks
// after 45 s, so a change is given up before that, and at once when its node is known to be gone.
const changeTimeoutMs = 30_000;
let changes = new AbortController();

// events has 'unauthorised', for when the session is over.
export const events = new EventTarget();

// ApiError has the server's reason, or the status 0 if no answer came.
class ApiError extends Error {
  constructor(status, reason, body) {
    super(reason);
    Object.assign(this, { status, body });
  }

  // passing is what a failover causes, and what trying again may mend.
  get passing() {
    return this.status === 0 || this.status > 500;
  }
}

// path`queues/${vhost}/${name}` encodes each name as one segment.
export function path(parts, ...names) {
  return String.raw({ raw: parts }, ...names.map(segment));
}

function segment(name) {
  // However they are encoded, a browser takes these for steps, and would reach another object.
  if (name === '.' || name === '..') throw new Error(`A browser cannot put the name "${name}" in a URL. Use agentctl for it.`);
  if (name === '') throw new Error('A name is empty.');
  return encodeURIComponent(name);
}

export function abandonChanges() {
  changes.abort();
  changes = new AbortController();
}

export function get(route, query, signal) {
  return call('GET', route, { query, signal });
}

// callOnce is for a change that would do harm if the browser sent it again, to the next active.
export async function callOnce(method, route, options) {
  const { epoch } = await get('warren/epoch');
  return call(method, route, { ...options, headers: { 'Warren-Epoch': epoch } });
}

// call sends a body that is a Blob as it is, and any other as JSON. With `raw` it returns a Blob.
export async function call(method, route, { query = {}, body, raw, headers, signal = AbortSignal.timeout(changeTimeoutMs) } = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  let response, content;
  try {
    response = await fetch(`api/${route}${search && `?${search}`}`, {
      method,
      signal: method === 'GET' ? signal : AbortSignal.any([signal, changes.signal]),
      cache: 'no-store', // or equal requests would queue behind one that hangs
      headers: { 'X-Requested-With': 'page', ...headers, ...(body && { 'Content-Type': 'application/json' }) },
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    content = await (raw && response.ok ? response.blob() : response.text());
  } catch {
    throw new ApiError(0, `No answer came from ${location.host}.`);
  }
  if (response.ok) return raw ? content : JSON.parse(content || 'null');
  if (response.status === 401) events.dispatchEvent(new Event('unauthorised'));
  const refusal = parseRefusal(content);
  throw new ApiError(response.status, refusal?.reason ?? `The server answered ${response.status} ${response.statusText}.`, refusal);
}

function parseRefusal(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null; // a proxy's own error page
  }
}
