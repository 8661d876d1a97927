import { path } from '../core/api.js';
import { h } from '../core/dom.js';
import { nodeName, number, rate } from '../core/format.js';
import { here } from '../core/router.js';
import { recordQueue } from '../core/samples.js';
import { addQueue } from '../dialogs/queue.js';
import { button, queueLink, tags } from '../parts/basics.js';
import { sparkline } from '../parts/chart.js';
import { list, loadList, loadVhosts } from '../parts/list.js';
import { mirrorBadges, placementFields, queueState } from '../parts/placement.js';

const published = 'message_stats.publish_details.rate';
const delivered = 'message_stats.deliver_get_details.rate';
const fields = ['name', 'vhost', 'type', 'auto_delete', 'messages_ready', 'messages_unacknowledged', 'consumers', published, delivered, ...placementFields];

export function queuesView() {
  return {
    title: 'Queues',
    async load(get) {
      const { vhost } = here().params;
      const [page, vhosts] = await Promise.all([loadList(get, vhost ? path`queues/${vhost}` : 'queues', fields), loadVhosts(get)]);
      for (const queue of page.items) queue.samples = recordQueue(queue);
      return { page, vhosts };
    },
    actions: ({ vhosts }) => vhosts.length > 0 && button('Add a queue', () => addQueue(vhosts), { kind: 'primary' }),
    render: ({ page, vhosts }) => list({
      page,
      vhosts,
      noun: 'queues',
      key: queue => [queue.vhost, queue.name],
      columns: [
        { title: 'Name', sort: 'name', cell: queue => h('span.tags', queueLink(queue.vhost, queue.name), features(queue)) },
        vhosts.length > 1 && { title: 'Virtual host', minor: true, sort: 'vhost', cell: queue => queue.vhost },
        { title: 'State', sort: 'state', cell: queueState },
        { title: 'Master', minor: true, sort: 'node', cell: queue => nodeName(queue.node) },
        { title: 'Mirrors', minor: true, cell: mirrorBadges },
        { title: 'Ready', sort: 'messages_ready', numeric: true, cell: queue => [sparkline(queue.samples), h('span.depth', number(queue.messages_ready))] },
        { title: 'Unacked', minor: true, sort: 'messages_unacknowledged', numeric: true, cell: queue => number(queue.messages_unacknowledged) },
        { title: 'Consumers', minor: true, sort: 'consumers', numeric: true, cell: queue => number(queue.consumers) },
        { title: 'In', minor: true, sort: published, numeric: true, cell: queue => rate(queue.samples.at(-1).published) },
        { title: 'Out', minor: true, sort: delivered, numeric: true, cell: queue => rate(queue.samples.at(-1).delivered) },
      ],
    }),
  };
}

function features(queue) {
  return tags([queue.type !== 'classic' && queue.type, !queue.durable && 'transient', queue.exclusive && 'exclusive', queue.auto_delete && 'auto-delete']);
}
