import { h } from '../core/dom.js';
import { ago, bytes, nodeName, number } from '../core/format.js';
import { link, none, tags } from '../parts/basics.js';
import { list, loadList } from '../parts/list.js';
import { connectionState } from './connection.js';

const fields = ['name', 'user_provided_name', 'user', 'vhost', 'node', 'state', 'ssl', 'channels', 'recv_oct', 'send_oct', 'connected_at'];

export function connectionsView() {
  return {
    title: 'Connections',
    load: get => loadList(get, 'connections', fields),
    render: page => list({
      page,
      noun: 'connections',
      filterBy: 'address',
      key: connection => connection.name,
      columns: [
        { title: 'From', sort: 'name', cell: ({ name, ssl }) => h('span.tags', link(name.split(' -> ')[0], 'connection', { name }), tags([ssl && 'TLS'])) },
        { title: 'Calls itself', minor: true, sort: 'user_provided_name', cell: connection => h('span.name', connection.user_provided_name || none()) },
        { title: 'User', sort: 'user', cell: connection => connection.user },
        { title: 'Virtual host', minor: true, sort: 'vhost', cell: connection => connection.vhost },
        { title: 'Node', minor: true, sort: 'node', cell: connection => nodeName(connection.node) },
        { title: 'State', sort: 'state', cell: connectionState },
        { title: 'Channels', minor: true, sort: 'channels', numeric: true, cell: connection => number(connection.channels) },
        { title: 'Sent', minor: true, sort: 'recv_oct', numeric: true, cell: connection => bytes(connection.recv_oct) },
        { title: 'Received', minor: true, sort: 'send_oct', numeric: true, cell: connection => bytes(connection.send_oct) },
        { title: 'Connected', minor: true, sort: 'connected_at', numeric: true, cell: connection => ago(connection.connected_at) },
      ],
    }),
  };
}
