import { h } from '../core/dom.js';
import { deleteVhost, editVhost } from '../dialogs/vhost.js';
import { button, link, muted, none, rowButton, tags } from '../parts/basics.js';
import { list, loadList } from '../parts/list.js';
import { actionsColumn } from '../parts/table.js';

export function vhostsView() {
  return {
    title: 'Virtual hosts',
    everyMs: 5000,
    async load(get) {
      const [page, permissions] = await Promise.all([loadList(get, 'vhosts'), get('permissions', { columns: 'user,vhost' })]);
      return { page, access: Map.groupBy(permissions, permission => permission.vhost) };
    },
    actions: () => button('Add a virtual host', () => editVhost(), { kind: 'primary' }),
    render: ({ page, access }) => list({
      page,
      noun: 'virtual hosts',
      key: vhost => vhost.name,
      columns: [
        { title: 'Name', sort: 'name', cell: vhost => h('span.tags', link(vhost.name, 'queues', { vhost: vhost.name }), tags(vhost.tags ?? [])) },
        { title: 'Description', cell: vhost => h('span.name', vhost.description || none()) },
        { title: 'Default queue type', cell: vhost => vhost.default_queue_type || 'classic' },
        { title: 'Users', cell: vhost => h('span.tags', access.get(vhost.name)?.map(({ user }) => link(user, 'user', { name: user })) ?? muted('none')) },
        actionsColumn(vhost => [rowButton('Edit', vhost.name, () => editVhost(vhost)), rowButton('Delete', vhost.name, () => deleteVhost(vhost))]),
      ],
    }),
  };
}
