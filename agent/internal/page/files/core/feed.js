// A Feed keeps asking for some data while the tab is visible, and knows whether what it has is current.

import { get } from './api.js';

const retryMs = 1000;
const longestPauseMs = 10_000;
// A slow answer is asked for less often, so that an open page costs a busy broker little.
const pausePerAnswerTime = 5;

// events has 'change', for when any feed has news.
export const events = new EventTarget();

export class Feed {
  data;
  error;
  // at is when the data was asked for, by the wall clock, which runs on while a laptop sleeps.
  at = 0;
  #freshUntil = 0;
  #options;
  #request;
  #timer;
  #stopped = false;

  // load is given a `get` that ends with the request. The data is stale once a refresh is graceMs overdue.
  constructor(load, { everyMs = 2000, graceMs = 4000, timeoutMs = 15_000, backOff = true } = {}) {
    this.#options = { load, everyMs, graceMs, timeoutMs, backOff };
    document.addEventListener('visibilitychange', this.refresh);
    this.refresh();
  }

  get fresh() {
    const now = Date.now();
    return !this.error && this.at <= now && now < this.#freshUntil;
  }

  stop() {
    this.#stopped = true;
    document.removeEventListener('visibilitychange', this.refresh);
    this.#cancel();
  }

  refresh = async () => {
    this.#cancel();
    if (document.hidden || this.#stopped) return;
    const { load, everyMs, graceMs, timeoutMs, backOff } = this.#options;
    const request = this.#request = new AbortController();
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(timeoutMs)]);
    const asked = Date.now();
    const [outcome] = await Promise.allSettled([(async () => load((route, query) => get(route, query, signal)))()]);
    if (request.signal.aborted) return;

    let pauseMs = outcome.reason?.passing ? retryMs : everyMs;
    this.error = outcome.reason;
    if (!this.error) {
      const tookMs = backOff ? Date.now() - asked : 0;
      pauseMs = Math.max(everyMs, Math.min(tookMs * pausePerAnswerTime, longestPauseMs));
      Object.assign(this, { data: outcome.value, at: asked });
      this.#freshUntil = asked + 2 * tookMs + pauseMs + graceMs;
    }
    this.#timer = setTimeout(this.refresh, pauseMs);
    events.dispatchEvent(new Event('change'));
  };

  #cancel() {
    clearTimeout(this.#timer);
    this.#request?.abort();
  }
}
