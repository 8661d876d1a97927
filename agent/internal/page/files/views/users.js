import { addUser } from '../dialogs/user.js';
import { button, link, muted, none, tags } from '../parts/basics.js';
import { list, loadList } from '../parts/list.js';

export function usersView() {
  return {
    title: 'Users',
    everyMs: 5000,
    async load(get) {
      const [page, permissions] = await Promise.all([loadList(get, 'users'), get('permissions', { columns: 'user,vhost' })]);
      return { page, access: Map.groupBy(permissions, permission => permission.user) };
    },
    actions: () => button('Add a user', addUser, { kind: 'primary' }),
    render: ({ page, access }) => list({
      page,
      noun: 'users',
      key: user => user.name,
      columns: [
        { title: 'Name', sort: 'name', cell: ({ name }) => link(name, 'user', { name }) },
        { title: 'Tags', cell: user => (user.tags?.length ? tags(user.tags) : none()) },
        { title: 'Virtual hosts', cell: user => access.get(user.name)?.map(permission => permission.vhost).join(', ') ?? muted('no access') },
        { title: 'Password', cell: user => (user.has_password ? 'set' : muted('none')) },
      ],
    }),
  };
}
