// Light or dark follows the system, until the user chooses.

const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem('theme') ?? '';
}

export function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem('theme', next === system ? '' : next);
  restoreTheme();
}
