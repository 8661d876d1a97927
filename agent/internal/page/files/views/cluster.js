// The first view: is the cluster safe right now?

import { h } from '../core/dom.js';
import { ago, duration, moment, number, series } from '../core/format.js';
import { record } from '../core/samples.js';
import { may } from '../core/session.js';
import { cluster } from '../core/status.js';
import { findings, heirs, judge } from '../core/verdict.js';
import { failOver, rebalance, switchMaintenance } from '../dialogs/cluster.js';
import { button, card, facts, figures, muted } from '../parts/basics.js';
import { trafficCharts } from '../parts/chart.js';
import { icon } from '../parts/icon.js';
import { picture } from '../parts/picture.js';

const recentTakeovers = 5;
const historyEveryMs = 30_000;

const history = takeoverHistory();

export function clusterView() {
  return {
    title: 'Cluster',
    always: true,
    async load(get) {
      history.update(get);
      const overview = await get('overview');
      return { totals: overview.object_totals, samples: record('totals', overview.queue_totals, overview.message_stats) };
    },
    actions() {
      const { data: status, fresh } = cluster.feed;
      if (!status || status.nodes.length === 1 || !may('administrator')) return null;
      const off = !fresh || !status.quorum;
      const mayFailOver = heirs(status).length > 0 && (status.active || status.maintenance);
      return [
        status.mirroring?.mirrored > 0 && button('Rebalance', rebalance, { off }),
        button(status.maintenance ? 'End maintenance' : 'Start maintenance', () => switchMaintenance(!status.maintenance), { off }),
        button('Fail over', () => failOver(status), { kind: 'primary', off: off || !mayFailOver }),
      ];
    },
    render(traffic, feed) {
      const { data: status, fresh } = cluster.feed;
      return [
        verdictBanner(judge(cluster.feed)),
        status && h('div.content', { class: !fresh && 'stale' }, picture(status, fresh), findingList(findings(status))),
        traffic && h('div', { class: !(fresh && feed.fresh) && 'stale' }, trafficCharts(traffic.samples)),
        status && h('div.pair', { class: !fresh && 'stale' }, timeline(history.latest), details(status, feed.fresh && traffic.totals)),
      ];
    },
  };
}

// The history asks every node, so it is fetched seldom once it has the present epoch. It needs no active, and waits for none.
function takeoverHistory() {
  let fetchedAt = 0;
  return {
    latest: null,
    update(get) {
      const complete = this.latest?.takeovers.at(-1)?.epoch === cluster.feed.data?.epoch;
      if (complete && Date.now() - fetchedAt < historyEveryMs) return;
      get('warren/history').then(history => {
        this.latest = history;
        fetchedAt = Date.now();
      }, () => {}); // the verdict already says that the node does not answer
    },
  };
}

function verdictBanner({ level, headline, detail }) {
  return h('section.verdict', { class: level }, icon(level), h('div', h('h2', headline), h('p', detail)));
}

function findingList(found) {
  return found.length > 0 && card('Warnings and notes', h('ul.findings', found.map(({ level, text }) =>
    h('li', { class: level }, icon(level), h('span', h('span.unseen', level === 'warn' ? 'Warning: ' : 'Note: '), text)))));
}

function timeline(history) {
  const takeovers = history?.takeovers.toReversed() ?? [];
  const earlier = takeovers.slice(recentTakeovers);
  return card('Takeovers', h('div.padded.stack',
    takeovers.length ? h('ol.timeline', takeovers.slice(0, recentTakeovers).map(takeover)) : muted(history ? 'There have been none.' : 'Loading…'),
    earlier.length > 0 && h('details', h('summary', `${earlier.length} earlier`), h('ol.timeline', earlier.map(takeover))),
    history?.missed?.length > 0 && muted(`No answer came from ${series(history.missed)}, which may know of more.`)));
}

function takeover({ generation, epoch, at, from, to, reason, seconds, at_least: atLeast, failure }) {
  const headline = !from ? `${to} became the first active` : from === to ? `${to} resumed the service` : `${to} took over from ${from}`;
  return h('li', { key: `${generation} ${epoch} ${to}`, class: failure && 'bad' },
    h('div.spread', h('strong', headline), h('time.muted', { datetime: at, title: moment(at) }, ago(at))),
    h('p', reason, failure && `; but ${to} could not serve: ${failure}`),
    h('small', `Epoch ${epoch} · ${moment(at)}`, from && ` · outage ${atLeast ? 'over ' : ''}${duration(seconds)}`));
}

function details(status, totals) {
  const { external_etcd: external, mirroring } = status;
  const versions = new Set(status.nodes.map(node => node.version).filter(Boolean));
  return card('Details', [
    totals && figures([['Queues', number(totals.queues)], ['Connections', number(totals.connections)], ['Channels', number(totals.channels)], ['Consumers', number(totals.consumers)]]),
    facts([
      ['Mode', status.mode],
      ['Epoch', status.generation > 1 ? `${status.epoch}, in generation ${status.generation}` : status.epoch],
      status.shared_disk ? ['Shared disk', status.shared_disk] : ['Copies needed to confirm', status.min_copies],
      mirroring && ['Mirrored queues', number(mirroring.mirrored)],
      ['etcd', external ? `external, ${external.answers ? 'answering' : 'not answering'}` : status.etcd_leader ? `led by ${status.etcd_leader}` : 'no leader'],
      ...(status.resources ?? []).map(({ name, node, state }) => [node ? `${name} on ${node}` : name, state]),
      ['Version', [...versions].join(', ')],
      ['As seen by', status.node],
    ]),
  ]);
}
