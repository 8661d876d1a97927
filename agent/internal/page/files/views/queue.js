import { path } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, number, prefetch } from '../core/format.js';
import { recordQueue } from '../core/samples.js';
import { may } from '../core/session.js';
import { addBinding } from '../dialogs/binding.js';
import { getMessages, publish } from '../dialogs/message.js';
import { cancelSync, deleteQueue, moveQueue, purgeQueue, syncQueue } from '../dialogs/queue.js';
import { button, card, facts, link, note, settings } from '../parts/basics.js';
import { bindingsTable } from '../parts/bindings.js';
import { trafficCharts } from '../parts/chart.js';
import { copiesTable, mirrors, queueState } from '../parts/placement.js';
import { table } from '../parts/table.js';

export function queueView({ vhost = '/', name = '' }) {
  return {
    title: name,
    within: [link('Queues', 'queues'), ` in ${vhost}`],
    async load(get) {
      const route = path`queues/${vhost}/${name}`;
      const [queue, bindings] = await Promise.all([get(route), get(`${route}/bindings`)]);
      return { queue, bindings, samples: recordQueue(queue) };
    },
    actions: ({ queue }) => [
      button('Publish', () => publish(vhost, '', name)),
      button('Get messages', () => getMessages(queue)),
      button('Purge', () => purgeQueue(queue)),
      button('Delete', () => deleteQueue(queue), { kind: 'risky' }),
    ],
    render: ({ queue, bindings, samples }) => [
      queue.reason && note('bad', queue.reason),
      trafficCharts(samples),
      h('div.pair', card('Details', details(queue)), card('Copies', copiesTable(queue), queue.mirrored && may('administrator') && copyActions(queue))),
      card('Bindings', bindingsTable(bindings, 'source'), button('Add a binding', () => addBinding(vhost, { destination: name, type: 'q' }), { kind: 'small' })),
      card('Consumers', consumers(queue.consumer_details ?? [])),
    ],
  };
}

function details(queue) {
  return facts([
    ['State', queueState(queue)],
    ['Kind', [queue.type, queue.durable ? 'durable' : 'transient', queue.exclusive && 'exclusive', queue.auto_delete && 'auto-delete'].filter(Boolean).join(', ')],
    ['Volume', queue.mirrored ? 'its own' : queue.durable && !queue.exclusive && 'the cluster’s, so it moves with the active'],
    ['Size of ready messages', bytes(queue.message_bytes_ready)],
    ['Deduplication', queue.deduplication_keys + queue.duplicates_dropped > 0 && `${number(queue.deduplication_keys)} keys kept, ${number(queue.duplicates_dropped)} dropped`],
    ['Copies needed to confirm', queue.min_copies],
    ['Arguments', settings(queue.arguments)],
    ['Policy', queue.policy && link(queue.policy, 'policies')],
    ['Operator policy', queue.operator_policy],
    ['Settings from policies', settings(queue.effective_policy_definition)],
  ]);
}

function copyActions(queue) {
  const small = { kind: 'small' };
  return [
    mirrors(queue).some(mirror => mirror.waiting) && button('Sync', () => syncQueue(queue), small),
    mirrors(queue).some(mirror => mirror.sync) && button('Cancel the sync', () => cancelSync(queue), small),
    button('Move', () => moveQueue(queue), small),
  ];
}

function consumers(rows) {
  return table({
    label: 'Consumers',
    rows,
    empty: 'It has no consumers.',
    key: consumer => [consumer.channel_details.name, consumer.consumer_tag],
    columns: [
      { title: 'Tag', cell: consumer => h('span.name', consumer.consumer_tag) },
      { title: 'Channel', cell: ({ channel_details: channel }) => link(channel.name, 'connection', { name: channel.connection_name }) },
      { title: 'State', cell: consumer => (consumer.active ? 'active' : 'waiting') },
      { title: 'Acknowledges', cell: consumer => (consumer.ack_required ? 'yes' : 'no') },
      { title: 'Prefetch', numeric: true, cell: consumer => prefetch(consumer.prefetch_count) },
    ],
  });
}
