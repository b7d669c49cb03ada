// Fields, buttons and the question before what cannot be undone.

import { fill, h, newId } from "../lib/dom.js";
import { problem } from "./states.js";

/** @import {Attributes, Content} from "../lib/dom.js" */

/** @param {string} name @param {HTMLElement} control @param {Content} [help] */
export function field(name, control, help) {
  control.id = newId();
  const hint = help && h("small", { id: newId() }, help);
  if (hint) control.setAttribute("aria-describedby", hint.id);
  return h("div", "field", h("label", { for: control.id }, name), control, hint);
}

/** @param {(string | [value: string, text: string])[]} options @param {string} chosen @param {Attributes} [attributes] */
export function select(options, chosen, attributes) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return h(
    "select",
    attributes,
    pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/**
 * A button whose work cannot run twice at once. It stays focusable meanwhile.
 * @param {string} text
 * @param {string} style
 * @param {HTMLElement} status Where a failure is shown.
 * @param {() => Promise<unknown>} work
 */
export function action(text, style, status, work) {
  const button = h("button", { class: style }, text);
  button.addEventListener("click", async (event) => {
    event.preventDefault();
    if (button.ariaDisabled || button.form?.reportValidity() === false) return;
    button.ariaDisabled = "true";
    fill(status);
    await work().catch((error) => fill(status, problem(error)));
    button.ariaDisabled = null;
  });
  return button;
}

/** @param {string} question @param {string} consequence @param {string} yes @returns {Promise<boolean>} */
export function confirm(question, consequence, yes) {
  const title = h("h2", { id: newId() }, question);
  const buttons = [
    h("button", { autofocus: true, onclick: () => dialog.close() }, "Keep it"),
    h("button", { class: "danger", onclick: () => dialog.close("yes") }, yes),
  ];
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-labelledby": title.id },
    h("div", "stack", title, h("p", {}, consequence), h("div", "row", buttons)),
  );
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/** @param {Blob} content @param {string} name */
export function save(content, name) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
