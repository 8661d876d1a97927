// The login covers the page. If a session ends, all that lies beneath is still there after the next.

import { call } from '../core/api.js';
import { h, render } from '../core/dom.js';
import { note } from './basics.js';
import { valuesOf } from './dialog.js';
import { input } from './fields.js';

// askLogin resolves with the user, once the server has accepted one.
export function askLogin(formerName) {
  const dialog = document.createElement('dialog');
  return new Promise(resolve => {
    const onsubmit = async event => {
      event.preventDefault();
      try {
        const user = await call('POST', 'warren/session', { body: valuesOf(dialog) });
        dialog.onclose = () => dialog.remove();
        dialog.close();
        resolve(user);
      } catch (error) {
        draw(error);
      }
    };
    const draw = error => render(dialog, h('form.stack', { onsubmit },
      h('h1.brand', h('img', { src: 'icon.svg', alt: '' }), 'Warren'),
      h('p.muted', formerName ? 'Your session has ended. Log in again to carry on.' : 'Log in as a user of the broker who has a management tag.'),
      input('username', 'User name', { value: formerName, autofocus: !formerName, required: true, autocomplete: 'username' }),
      input('password', 'Password', { type: 'password', autofocus: Boolean(formerName), autocomplete: 'current-password' }),
      h('div.outcome', { role: 'alert' }, error && note('bad', error.message)),
      h('button.primary', { type: 'submit' }, 'Log in')));
    dialog.className = 'login';
    dialog.setAttribute('aria-label', 'Log in');
    dialog.oncancel = event => event.preventDefault();
    dialog.onclose = () => dialog.showModal(); // a second Escape cannot be refused
    draw();
    document.body.append(dialog);
    dialog.showModal();
  });
}
