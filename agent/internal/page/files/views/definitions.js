import { h } from '../core/dom.js';
import { exportDefinitions, importDefinitions } from '../dialogs/definitions.js';
import { button, card } from '../parts/basics.js';
import { loadVhosts } from '../parts/list.js';

export function definitionsView() {
  return {
    title: 'Definitions',
    everyMs: 10_000,
    load: loadVhosts,
    render: vhosts => h('div.pair',
      card('Export', h('div.padded.stack',
        h('p', 'Users, virtual hosts, permissions, policies, exchanges, queues and bindings, as one file in RabbitMQ’s format. It holds no messages.'),
        h('div', button('Export to a file', () => exportDefinitions(vhosts))))),
      card('Import', h('div.padded.stack',
        h('p', 'Takes a file from Warren or RabbitMQ. You see what it would add and change before anything is done, and it deletes nothing.'),
        h('div', button('Import a file', () => importDefinitions(vhosts)))))),
  };
}
