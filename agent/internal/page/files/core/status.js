// The cluster's status, which every view of a user who may see it keeps up to date.

import { abandonChanges, get } from './api.js';
import { Feed, events } from './feed.js';

const outcomeTimeoutMs = 30_000;

// cluster.feed is null for a user without the monitoring tag.
export const cluster = { feed: null };

export function watchCluster() {
  cluster.feed = new Feed(ask => ask('warren/status'), { everyMs: 1000, graceMs: 2000, timeoutMs: 4000, backOff: false });
}

export function dataNodes() {
  return cluster.feed?.data?.nodes.filter(node => !node.witness) ?? [];
}

// awaitHandover is for a request that may move the VIP, and so lose its own answer.
// It returns that answer, or nothing once the status shows that the work is done.
export async function awaitHandover(request, isDone) {
  const watching = new AbortController();
  const seen = new Promise(resolve => {
    events.addEventListener('change', () => cluster.feed?.fresh && isDone(cluster.feed.data) && resolve(), { signal: watching.signal });
  });
  const answered = request.catch(async error => {
    if (error.status === 0) await new Promise(resolve => setTimeout(resolve, outcomeTimeoutMs));
    // The browser may have sent it again, to the new active, which refuses what is done already.
    const status = await get('warren/status').catch(() => null);
    if (!status || !isDone(status)) throw error;
  });
  try {
    return await Promise.race([answered, seen]);
  } finally {
    watching.abort();
    abandonChanges();
    cluster.feed?.refresh();
  }
}
