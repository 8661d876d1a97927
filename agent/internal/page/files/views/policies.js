import { h } from '../core/dom.js';
import { may } from '../core/session.js';
import { deletePolicy, editPolicy, policyKinds } from '../dialogs/policy.js';
import { button, card, code, rowButton, settings } from '../parts/basics.js';
import { loadVhosts } from '../parts/list.js';
import { actionsColumn, table } from '../parts/table.js';

export function policiesView() {
  return {
    title: 'Policies',
    everyMs: 5000,
    async load(get) {
      const order = { sort: 'priority', sort_reverse: true };
      const [own, operators, vhosts] = await Promise.all([get(policyKinds.own.route, order), get(policyKinds.operator.route, order), loadVhosts(get)]);
      return { own, operators, vhosts };
    },
    actions: ({ vhosts }) => may(policyKinds.own.tag) && button(policyKinds.own.adding, () => editPolicy(policyKinds.own, vhosts), { kind: 'primary' }),
    render: ({ own, operators, vhosts }) => [
      card('Policies, the highest priority first', policyTable(policyKinds.own, own)),
      card('Operator policies, which limit the others', policyTable(policyKinds.operator, operators),
        may(policyKinds.operator.tag) && button(policyKinds.operator.adding, () => editPolicy(policyKinds.operator, vhosts), { kind: 'small' })),
    ],
  };
}

function policyTable(kind, rows) {
  return table({
    label: kind.route,
    rows,
    empty: 'There are none.',
    key: policy => [policy.vhost, policy.name],
    columns: [
      { title: 'Name', cell: policy => h('strong.name', policy.name) },
      { title: 'Virtual host', cell: policy => policy.vhost },
      { title: 'Pattern', cell: policy => code(policy.pattern) },
      { title: 'Applies to', cell: policy => policy['apply-to'] },
      { title: 'Priority', numeric: true, cell: policy => policy.priority },
      { title: 'Settings', cell: policy => settings(policy.definition) },
      may(kind.tag) && actionsColumn(policy => [
        rowButton('Edit', policy.name, () => editPolicy(kind, [policy.vhost], policy)),
        rowButton('Delete', policy.name, () => deletePolicy(kind, policy)),
      ]),
    ],
  });
}
