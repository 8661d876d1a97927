// Each level has a shape of its own, so that none is told by colour alone.

import { h } from '../core/dom.js';

const ring = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';
const shapes = {
  good: `${ring}M8 12.5l2.7 2.7L16 9.5`,
  warn: 'M12 3.5 2.5 20h19zM12 10v4.5M12 17.2v.1',
  bad: 'M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM9 9l6 6M15 9l-6 6',
  unknown: `${ring}M9.5 9.5a2.5 2.5 0 1 1 3.7 2.2c-.8.5-1.2 1-1.2 1.8M12 16.8v.1`,
  info: `${ring}M12 11v5.5M12 7.7v.1`,
  cluster: 'M9 3h6v6H9zM3 15h6v6H3zM15 15h6v6h-6zM12 9v3M6 15v-3h12v3',
  queues: 'M3 7h18v10H3zM8 7v10M12 7v10M16 7v10',
  exchanges: 'M3 12h7l4-6h7M10 12l4 6h7M18 3l3 3-3 3M18 15l3 3-3 3',
  connections: 'M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4',
  policies: 'M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z',
  links: 'M3 8h17M16 4l4 4-4 4M21 16H4M8 12l-4 4 4 4',
  users: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20.5a7.5 5.5 0 0 1 15 0',
  vhosts: 'M12 3 3 8l9 5 9-5zM3 12l9 5 9-5M3 16l9 5 9-5',
  audit: `${ring}M12 7v5l3 2`,
  definitions: 'M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6',
};

export function icon(shape) {
  return h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': true }, h('path', { d: shapes[shape] }));
}
