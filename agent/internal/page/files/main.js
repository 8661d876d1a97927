// Logs in, opens the view that the URL names, and draws it whenever there is news.
//
// A view is a function of the URL's parameters that returns:
//   title, within   its heading, and an optional line above that
//   load(get)       fetches its data, again and again
//   render(data), actions(data)
//   always          set if it is drawn with no data too, and says itself when contact is lost
//   everyMs         optional: the pause between loads
//
// Every module is imported at the start, since the node that served them may be gone later.

import { abandonChanges, events as apiEvents, get } from './core/api.js';
import { h, render } from './core/dom.js';
import { Feed, events as feedEvents } from './core/feed.js';
import { events as routerEvents, here } from './core/router.js';
import { may, session } from './core/session.js';
import { cluster, watchCluster } from './core/status.js';
import { askLogin } from './parts/login.js';
import { shell } from './parts/shell.js';
import { restoreTheme } from './parts/theme.js';
import { auditView } from './views/audit.js';
import { clusterView } from './views/cluster.js';
import { connectionView } from './views/connection.js';
import { connectionsView } from './views/connections.js';
import { definitionsView } from './views/definitions.js';
import { exchangeView } from './views/exchange.js';
import { exchangesView } from './views/exchanges.js';
import { linksView } from './views/links.js';
import { policiesView } from './views/policies.js';
import { queueView } from './views/queue.js';
import { queuesView } from './views/queues.js';
import { userView } from './views/user.js';
import { usersView } from './views/users.js';
import { vhostsView } from './views/vhosts.js';

const sections = {
  cluster: { label: 'Cluster', tag: 'monitoring', views: { cluster: clusterView } },
  queues: { label: 'Queues', tag: 'management', views: { queues: queuesView, queue: queueView } },
  exchanges: { label: 'Exchanges', tag: 'management', views: { exchanges: exchangesView, exchange: exchangeView } },
  connections: { label: 'Connections', tag: 'management', views: { connections: connectionsView, connection: connectionView } },
  policies: { label: 'Policies', tag: 'management', views: { policies: policiesView } },
  links: { label: 'Links', tag: 'management', views: { links: linksView } },
  users: { label: 'Users', tag: 'administrator', views: { users: usersView, user: userView } },
  vhosts: { label: 'Virtual hosts', tag: 'administrator', views: { vhosts: vhostsView } },
  audit: { label: 'Audit trail', tag: 'administrator', views: { audit: auditView } },
  definitions: { label: 'Definitions', tag: 'administrator', views: { definitions: definitionsView } },
};

// Data goes stale with no event to say so.
const redrawMs = 500;

const app = document.getElementById('app');
let open = null;
let loggingIn = false;
let lastStatus;

function draw() {
  if (document.hidden) return;
  render(app, open ? shell(sections, open) : h('p.empty', 'Connecting…'));
}

function openView() {
  if (loggingIn) return;
  const { view: name, params } = here();
  const allowed = Object.keys(sections).filter(section => may(sections[section].tag));
  const section = allowed.find(candidate => Object.hasOwn(sections[candidate].views, name)) ?? allowed[0];
  const { views } = sections[section];
  const view = (Object.hasOwn(views, name) ? views[name] : views[section])(params);
  open?.feed.stop();
  open = { id: (open?.id ?? 0) + 1, section, view, feed: new Feed(view.load, { everyMs: view.everyMs }) };
  document.title = `${view.title} · Warren`;
  draw();
}

// A request that was on its way to the old active may hang. One that only reads starts afresh.
function noticeTakeover() {
  const [before, now] = [lastStatus, cluster.feed?.data];
  lastStatus = now;
  if (!before || !now) return;
  if (now.node !== before.node) abandonChanges();
  if (now.epoch !== before.epoch || now.active !== before.active) open.feed.refresh();
}

function begin(user) {
  session.user = user;
  cluster.feed = null;
  if (may('monitoring')) watchCluster();
  openView();
}

async function logIn() {
  if (loggingIn) return;
  loggingIn = true;
  open?.feed.stop();
  cluster.feed?.stop();
  const former = session.user?.name;
  const user = await askLogin(former);
  loggingIn = false;
  if (former && user.name !== former) location.reload();
  else begin(user);
}

async function resume() {
  try {
    begin(await get('whoami'));
  } catch (error) {
    if (error.passing) setTimeout(resume, 1000);
    else logIn();
  }
}

function focusFilter(event) {
  const filter = document.getElementById('filter');
  if (event.key !== '/' || !filter || event.target.closest('input, textarea, select, dialog')) return;
  event.preventDefault();
  filter.focus();
}

apiEvents.addEventListener('unauthorised', logIn);
feedEvents.addEventListener('change', () => {
  noticeTakeover();
  draw();
});
routerEvents.addEventListener('refresh', () => open.feed.refresh());
addEventListener('hashchange', () => {
  if (!session.user) return;
  document.querySelector('dialog:not(.login)')?.close();
  openView();
  document.querySelector('main')?.focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener('keydown', focusFilter);
document.addEventListener('visibilitychange', draw);
setInterval(draw, redrawMs);
restoreTheme();
resume();
