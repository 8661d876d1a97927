// Who is logged in. The session itself is a cookie that scripts cannot read.

import { call } from './api.js';

// user is {name, tags}.
export const session = { user: null };

// may only decides what is offered. The server decides what is done.
export function may(tag) {
  const tags = session.user?.tags ?? [];
  return tag === 'management' || tags.includes(tag) || tags.includes('administrator');
}

export async function logOut() {
  await call('DELETE', 'warren/session');
  location.reload(); // which forgets all that the user has seen
}
