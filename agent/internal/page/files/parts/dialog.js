// Every change is made in a modal dialog. It lies outside the view, so no refresh or failover touches what is typed in it.

import { h, render } from '../core/dom.js';
import { refresh } from '../core/router.js';
import { button, note } from './basics.js';
import { toast } from './toast.js';

const typingPauseMs = 250;
const retryMs = 1000;

// openDialog takes:
//   title, confirm   the heading, and the label of the button that acts
//   body(values)     what it says and asks, drawn again at each input
//   preview(values)  optional: what would happen. Nothing is done until that is shown for the values as they are
//   submit(values)   returns a sentence to close with, or content to show while the dialog stays open
//   danger, wide     optional looks
export function openDialog(options) {
  new FormDialog(options).open();
}

export function valuesOf(form) {
  return Object.fromEntries([...form.querySelectorAll('[name]')].map(field => [field.name, valueOf(field)]));
}

function valueOf(field) {
  if (field.type === 'checkbox') return field.checked;
  if (field.type === 'file') return field.files[0];
  // A field's value loses its line breaks, and a name without them is that of another object.
  return field.readOnly ? field.defaultValue : field.value;
}

class FormDialog {
  #element = document.createElement('dialog');
  #options;
  #values = {};
  #busy = false;
  #outcome = null;
  // #preview is {content, current, accepted}.
  #preview = {};
  #edits = 0;
  #timer;

  constructor(options) {
    this.#options = options;
  }

  open() {
    const element = this.#element;
    element.className = this.#options.wide ? 'wide' : '';
    element.setAttribute('aria-labelledby', 'dialog-title');
    element.onclose = () => {
      element.remove();
      clearTimeout(this.#timer);
    };
    document.body.append(element);
    this.#draw();
    this.#edited(0);
    element.showModal();
    // Where there is nothing to fill in, a stray Enter must not act.
    (element.querySelector('[name]:not([readonly])') ?? element.querySelector('footer button')).focus();
  }

  #draw() {
    const { title, confirm, danger, body, preview } = this.#options;
    const onsubmit = event => {
      event.preventDefault();
      if (this.#ready) this.#submit();
    };
    render(this.#element, h('form', { onsubmit, oninput: () => this.#edited(typingPauseMs) },
      h('h2', { id: 'dialog-title' }, title),
      h('div.dialog-body',
        h('div.stack', body(this.#values)),
        preview && h('div.stack.preview', { 'aria-live': 'polite', 'aria-busy': !this.#preview.current }, this.#preview.content)),
      h('div.outcome', { role: 'alert' }, this.#outcome),
      h('footer',
        button(this.#outcome || this.#busy ? 'Close' : 'Cancel', () => this.#element.close()),
        h('button', { type: 'submit', class: danger ? 'danger' : 'primary', 'aria-disabled': !this.#ready }, this.#busy ? 'Working…' : confirm))));
  }

  get #ready() {
    return !this.#busy && (!this.#options.preview || Boolean(this.#preview.current && this.#preview.accepted));
  }

  #edited(pauseMs) {
    this.#edits++;
    this.#preview.current = false;
    // An edit can bring up further fields, which then have values too.
    this.#values = valuesOf(this.#element);
    this.#draw();
    this.#values = valuesOf(this.#element);
    this.#previewIn(pauseMs);
  }

  #previewIn(pauseMs) {
    clearTimeout(this.#timer);
    if (this.#options.preview) this.#timer = setTimeout(() => this.#loadPreview(), pauseMs);
  }

  async #loadPreview() {
    const edits = this.#edits;
    let content, failure;
    try {
      content = await this.#options.preview(this.#values);
    } catch (error) {
      failure = error;
      content = error.passing ? note('unknown', `${error.message} Trying again; what you typed is kept.`) : describe(error);
    }
    if (edits !== this.#edits || !this.#element.open) return;
    if (failure?.passing || failure?.status === 401) this.#previewIn(retryMs);
    this.#preview = { content, current: true, accepted: !failure };
    this.#draw();
  }

  async #submit() {
    this.#busy = true;
    this.#outcome = null;
    this.#draw();
    try {
      const outcome = await this.#options.submit(valuesOf(this.#element));
      if (typeof outcome === 'string') {
        this.#element.close();
        toast(outcome);
      } else {
        this.#outcome = outcome;
      }
    } catch (error) {
      this.#outcome = error.status === 0
        ? note('warn', `${error.message} The change may or may not have been made. What you typed is kept, so check and then try again.`)
        : describe(error);
      if (!this.#element.open) toast(`${this.#options.title}: ${error.message}`, 'bad');
    }
    this.#busy = false;
    this.#draw();
    refresh();
  }
}

// Refused is thrown by a preview that has more than a sentence to show for it.
export class Refused extends Error {
  constructor(content) {
    super('refused');
    this.content = content;
  }
}

// Incomplete is for one that has too little to go on, which is no fault of the user's.
export class Incomplete extends Refused {
  constructor(text) {
    super(note('info', text));
  }
}

function describe(error) {
  return error instanceof Refused ? error.content : note('bad', error.message);
}
