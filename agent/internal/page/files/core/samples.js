// The recent past of the charts. The server keeps none, so it starts when the page first sees a figure.

export const windowMs = 5 * 60_000;
const maxSubjects = 500;

// In the order of their last use.
const subjects = new Map();

// record takes a queue or the totals, and returns all the samples of that subject.
export function record(subject, depths = {}, stats = {}) {
  const at = Date.now();
  const samples = (subjects.get(subject) ?? []).filter(sample => at - sample.at <= windowMs);
  samples.push({
    at,
    ready: depths.messages_ready ?? 0,
    unacked: depths.messages_unacknowledged ?? 0,
    published: stats?.publish_details?.rate ?? 0,
    delivered: stats?.deliver_get_details?.rate ?? 0,
  });
  subjects.delete(subject);
  subjects.set(subject, samples);
  if (subjects.size > maxSubjects) subjects.delete(subjects.keys().next().value);
  return samples;
}

export function recordQueue(queue) {
  return record(JSON.stringify([queue.vhost, queue.name]), queue, queue.message_stats);
}
