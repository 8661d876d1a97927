import { call, path } from '../core/api.js';
import { h } from '../core/dom.js';
import { go } from '../core/router.js';
import { session } from '../core/session.js';
import { note } from '../parts/basics.js';
import { openDialog } from '../parts/dialog.js';
import { input } from '../parts/fields.js';

const passwordField = () => input('password', 'Password', { type: 'password', autocomplete: 'new-password', required: true });
const tagsField = tags => input('tags', 'Tags', { value: tags?.join(', '), hint: 'With commas. To use this page: management, policymaker, monitoring or administrator.' });
const ifOwn = (name, text) => name === session.user.name && note('warn', `This is you. ${text}`);
const put = (name, only, body) => call('PUT', path`users/${name}`, { query: { only }, body });

export function addUser() {
  openDialog({
    title: 'Add a user',
    confirm: 'Add the user',
    body: () => [input('name', 'Name', { required: true }), passwordField(), tagsField()],
    async submit({ name, password, tags }) {
      await put(name, 'new', { password, tags });
      go('user', { name });
      return `Added ${name}, who has no permissions yet.`;
    },
  });
}

export function setPassword({ name }) {
  openDialog({
    title: `Set the password of ${name}`,
    confirm: 'Set the password',
    body: () => [passwordField(), h('p', 'The user’s sessions on this page end.'), ifOwn(name, 'You will have to log in again.')],
    async submit({ password }) {
      await put(name, 'existing', { password });
      return `Set the password of ${name}.`;
    },
  });
}

export function setTags({ name, tags: before }) {
  openDialog({
    title: `Set the tags of ${name}`,
    confirm: 'Set the tags',
    body: () => [tagsField(before), ifOwn(name, 'Without the tag administrator, you cannot undo this here.')],
    async submit({ tags }) {
      await put(name, 'existing', { tags });
      return `Set the tags of ${name}.`;
    },
  });
}

export function deleteUser({ name }) {
  openDialog({
    title: `Delete ${name}`,
    confirm: 'Delete the user',
    danger: true,
    body: () => [h('p', 'This deletes the user with their permissions, and closes their connections.'), ifOwn(name, 'You will be logged out for good.')],
    async submit() {
      await call('DELETE', path`users/${name}`);
      go('users');
      return `Deleted the user ${name}.`;
    },
  });
}
