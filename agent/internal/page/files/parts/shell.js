// What surrounds every view: the navigation, the verdict in brief, and the notice about lost contact.

import { h } from '../core/dom.js';
import { ago } from '../core/format.js';
import { href } from '../core/router.js';
import { logOut, may, session } from '../core/session.js';
import { cluster } from '../core/status.js';
import { judge } from '../core/verdict.js';
import { badge, button, note } from './basics.js';
import { icon } from './icon.js';
import { switchTheme } from './theme.js';
import { toast } from './toast.js';

// open is {id, section, view, feed}.
export function shell(sections, open) {
  const { view, feed } = open;
  const hasData = feed.data !== undefined && ![403, 404].includes(feed.error?.status);
  return [
    button('Skip to the content', () => document.querySelector('main').focus(), { kind: 'skip' }),
    sidebar(sections, open.section),
    h('main', { key: open.id, tabindex: -1, 'aria-labelledby': 'title' },
      h('header.title',
        h('div', view.within && h('p.within', view.within), h('h1.name', { id: 'title' }, view.title)),
        h('div.actions', (hasData || view.always) && view.actions?.(feed.data))),
      h('div.notice', { role: 'status' }, notice(open)),
      view.always
        ? h('div.content', view.render(feed.data, feed))
        : h('div.content', { class: (!feed.fresh || isClusterInDoubt()) && 'stale' }, hasData ? view.render(feed.data) : !feed.error && h('p.empty', 'Loading…'))),
  ];
}

function sidebar(sections, current) {
  const verdict = cluster.feed && judge(cluster.feed);
  return h('div.sidebar',
    h('div.brand', h('img', { src: 'icon.svg', alt: '' }), 'Warren'),
    verdict && h('div.brief', { role: 'status' }, h('a', { href: href('cluster') }, h('span.unseen', 'The cluster: '), badge(verdict.level, verdict.label))),
    h('nav', { 'aria-label': 'Views' }, Object.entries(sections).filter(([, section]) => may(section.tag)).map(([name, section]) =>
      h('a', { key: name, href: href(name), 'aria-current': name === current && 'page' }, icon(name), section.label))),
    h('div.account',
      h('span.name', session.user.name),
      button('Theme', switchTheme, { kind: 'small' }),
      button('Log out', () => logOut().catch(error => toast(error.message, 'bad')), { kind: 'small' })));
}

// The status is asked for most often, so it is the first to show that a view is out of date.
function isClusterInDoubt() {
  const status = cluster.feed?.data;
  return Boolean(status) && !(cluster.feed.fresh && status.active);
}

function notice({ view, feed }) {
  const refusal = [feed.error, cluster.feed?.error].find(error => error && !error.passing);
  if (refusal) return note('bad', refusal.message);
  const late = !feed.fresh && (feed.at > 0 || feed.error);
  if (view.always || !late && !isClusterInDoubt()) return null;
  const vacant = cluster.feed?.fresh && !cluster.feed.data.active;
  const why = feed.error?.status ? `${feed.error.message}.` : vacant ? 'No node is active.' : `${location.host} is not answering, as happens during a failover.`;
  return note('unknown', h('strong', 'Reconnecting. '), why, ' This page carries on by itself.',
    // A live region would read the age out each second.
    feed.at > 0 && h('span', { 'aria-hidden': true }, ` Last updated ${ago(feed.at)}.`));
}
