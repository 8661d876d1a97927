// Numbers, times and lists as text.

const whole = new Intl.NumberFormat('en');
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat('sv', { dateStyle: 'short', timeStyle: 'medium' }); // as in ISO 8601

export const number = value => whole.format(value ?? 0);
export const compact = value => brief.format(value);
export const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
export const series = (words, type = 'conjunction') => new Intl.ListFormat('en-GB', { type }).format(words);
export const moment = time => clock.format(new Date(time));
export const rate = (value = 0) => `${number(value < 10 ? Math.round(value * 10) / 10 : Math.round(value))}/s`;
export const percent = (done, total) => `${Math.floor(100 * done / Math.max(total, 1))}%`;
export const prefetch = count => (count ? number(count) : 'no limit');
export const fieldValue = value => (typeof value === 'string' ? value : JSON.stringify(value));

// nodeName reads RabbitMQ's rabbit@n1 as n1.
export const nodeName = (name = '') => name.slice(name.lastIndexOf('@') + 1);

export function bytes(count = 0) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const scaled = count / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Math.round(seconds * 10) / 10} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function ago(time) {
  const seconds = Math.round((Date.now() - new Date(time)) / 1000);
  return seconds < 1 ? 'just now' : `${duration(seconds)} ago`;
}
