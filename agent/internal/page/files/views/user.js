import { path } from '../core/api.js';
import { clearPermission, permissionKinds, setPermission } from '../dialogs/permission.js';
import { deleteUser, setPassword, setTags } from '../dialogs/user.js';
import { button, card, code, facts, link, muted, rowButton, tags } from '../parts/basics.js';
import { loadVhosts } from '../parts/list.js';
import { actionsColumn, table } from '../parts/table.js';

export function userView({ name = '' }) {
  return {
    title: name,
    within: link('Users', 'users'),
    everyMs: 5000,
    async load(get) {
      const route = path`users/${name}`;
      const [user, permissions, topics, vhosts] = await Promise.all([get(route), get(`${route}/permissions`), get(`${route}/topic-permissions`), loadVhosts(get)]);
      return { user, permissions, topics, vhosts };
    },
    actions: ({ user }) => [
      button('Set the password', () => setPassword(user)),
      button('Set the tags', () => setTags(user)),
      button('Delete', () => deleteUser(user), { kind: 'risky' }),
    ],
    render: ({ user, permissions, topics, vhosts }) => [
      card('Details', facts([['Tags', user.tags?.length ? tags(user.tags) : 'none, so no access to this page'], ['Password', user.has_password ? 'set' : 'none']])),
      permissionsCard('Permissions', permissionKinds.vhost, name, vhosts, permissions, 'The user can use no virtual host.'),
      permissionsCard('Topic permissions', permissionKinds.topic, name, vhosts, topics, 'No routing key is restricted.'),
    ],
  };
}

function permissionsCard(title, kind, user, vhosts, rows, empty) {
  const about = ({ vhost, exchange }) => (exchange ? `${exchange} in ${vhost}` : vhost);
  return card(title, table({
    label: title,
    rows,
    empty,
    key: about,
    columns: [
      { title: 'Virtual host', cell: permission => permission.vhost },
      kind.perExchange && { title: 'Exchange', cell: permission => permission.exchange },
      ...Object.entries(kind.patterns).map(([field, label]) => ({ title: label, cell: permission => (permission[field] ? code(permission[field]) : muted('nothing')) })),
      actionsColumn(permission => [
        rowButton('Edit', about(permission), () => setPermission(kind, user, [permission.vhost], permission)),
        rowButton('Revoke', about(permission), () => clearPermission(kind, permission)),
      ]),
    ],
  }), button(`Set ${kind.noun}`, () => setPermission(kind, user, vhosts), { kind: 'small' }));
}
