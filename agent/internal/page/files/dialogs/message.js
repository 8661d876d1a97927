// Publishing and getting messages by hand.

import { callOnce, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, plural } from '../core/format.js';
import { exchangeName, facts, note, settings } from '../parts/basics.js';
import { openDialog } from '../parts/dialog.js';
import { input, objectField, parseObject, row, select, textarea } from '../parts/fields.js';

const maxMessages = 100;
const shownBytes = 50_000;
const persistent = 2;

// publish goes straight to `queue` if one is named.
export function publish(vhost, exchange, queue) {
  openDialog({
    title: `Publish to ${queue ?? exchangeName(exchange)}`,
    confirm: 'Publish',
    body: () => [
      !queue && input('key', 'Routing key'),
      textarea('payload', 'Payload', { rows: 6 }),
      objectField('properties', 'Properties', '{"content_type": "text/plain", "headers": {"a": 1}}'),
    ],
    async submit({ key, payload, properties }) {
      const { routed } = await callOnce('POST', path`exchanges/${vhost}/${exchange || 'amq.default'}/publish`, {
        body: { routing_key: queue ?? key, payload, payload_encoding: 'string', properties: { delivery_mode: persistent, ...parseObject('Properties', properties) } },
      });
      return routed ? 'The message was published and confirmed.' : note('warn', 'The message was dropped, since no binding leads it to a queue.');
    },
  });
}

const effects = {
  ack_requeue_true: 'They go back to the queue, marked as redelivered.',
  ack_requeue_false: 'They leave the queue for good.',
  reject_requeue_false: 'They go to its dead-letter exchange. If it has none, they are gone for good.',
};

export function getMessages({ vhost, name }) {
  openDialog({
    title: `Get messages from ${name}`,
    confirm: 'Get',
    body: ({ ackmode }) => row(
      input('count', 'How many', { type: 'number', value: 1, min: 1, max: maxMessages, required: true }),
      select('ackmode', 'Afterwards', [['ack_requeue_true', 'Requeue them'], ['ack_requeue_false', 'Remove them'], ['reject_requeue_false', 'Reject them']], { hint: effects[ackmode] })),
    async submit({ count, ackmode }) {
      const messages = await callOnce('POST', path`queues/${vhost}/${name}/get`, { body: { count: Number(count), ackmode, encoding: 'auto', truncate: shownBytes } });
      return messages.length ? messages.map(message) : note('info', 'The queue has no ready message.');
    },
  });
}

function message(got, index) {
  return h('section.message',
    h('h3', `Message ${index + 1}, with ${plural(got.message_count, 'more', 'more')} behind it`),
    facts([
      ['Exchange', exchangeName(got.exchange)],
      ['Routing key', got.routing_key],
      ['Redelivered', got.redelivered && 'yes'],
      ['Properties', settings(got.properties)],
      ['Size', [bytes(got.payload_bytes), got.payload_bytes > shownBytes && `, of which ${bytes(shownBytes)} are shown`, got.payload_encoding === 'base64' && ', in base64']],
    ]),
    h('pre', got.payload));
}
