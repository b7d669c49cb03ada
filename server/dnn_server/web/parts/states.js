// What stands in a result's place: loading, failed or empty, and notices beside it.

import { connection, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";

/** @import {Content} from "../lib/dom.js" */

export function loading(text = "Loading…") {
  return h("p", { class: "loading soft", role: "status" }, text);
}

/** @param {unknown} error @param {Content[]} actions */
export function problem(error, ...actions) {
  if (!(error instanceof Problem)) console.error(error);
  const text = error instanceof Problem ? error.message : "the page failed unexpectedly: reload it";
  return h("div", { class: "problem", role: "alert" }, h("p", {}, message(text)), ...actions);
}

/** @param {string[]} texts */
export function notices(texts) {
  return texts.map((text) => h("p", "note", message(text)));
}

/** @param {string} title @param {string} text @param {Content[]} actions */
export function empty(title, text, ...actions) {
  return h("div", "card middle", h("h2", {}, title), h("p", "soft", message(text)), ...actions);
}

/** The server puts options and commands between backticks. @param {string} text */
export function message(text) {
  const opened = /^[a-z]+ /.test(text) ? sentence(text) : text; // a file's name keeps its case
  return opened.split(/`([^`]*)`/).map((part, place) => (place % 2 ? h("code", {}, part) : part));
}

/**
 * Shows that something is on its way, and then it or its failure. Once the signal has ended it shows nothing.
 * @param {HTMLElement} place
 * @param {AbortSignal} signal
 * @param {() => Promise<Content>} work
 * @param {string} [waiting]
 */
export async function load(place, signal, work, waiting) {
  fill(place, loading(waiting));
  try {
    const content = await work();
    if (!signal.aborted) fill(place, content);
  } catch (error) {
    if (signal.aborted) return;
    const mayPass = error instanceof Problem && ["UNAVAILABLE", "INTERNAL", "LIMIT_EXCEEDED"].includes(error.reason);
    const button = h("button", { onclick: () => load(place, signal, work, waiting) }, "Try again");
    fill(place, problem(error, mayPass && button));
    connection.addEventListener("online", () => button.isConnected && button.click(), { once: true, signal });
  }
}
