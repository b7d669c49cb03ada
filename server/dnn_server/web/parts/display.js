// Cards, tables, bars and scores.

import { h, styled } from "../lib/dom.js";
import { formatMetric, HEADLINES, label, setting } from "../lib/format.js";

/** @import {Content} from "../lib/dom.js" */

/** @param {Content} title @param {Content[]} content */
export function card(title, ...content) {
  return h("section", "card", h("h2", {}, title), ...content);
}

/** @param {Content} title @param {Content[]} content */
export function folded(title, ...content) {
  return h("details", "card", h("summary", {}, title), h("div", "stack", ...content));
}

/** @param {string} text */
export function chip(text, style = text) {
  return h("span", `chip ${style}`, text);
}

/** Each row's first cell is its heading. @param {string} name @param {string[]} heads @param {Content[][]} rows */
export function table(name, heads, rows, style = "") {
  const body = rows.map(([first, ...rest]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", {}, cell)),
    ),
  );
  const head = h(
    "tr",
    {},
    heads.map((text) => h("th", { scope: "col" }, text)),
  );
  return scrolling(name, h("table", style, h("thead", {}, head), h("tbody", {}, body)));
}

/** @param {string} name @param {HTMLElement} content */
export function scrolling(name, content) {
  return h("div", { class: "scroll", role: "group", "aria-label": name, tabindex: 0 }, content);
}

/**
 * They grow from the middle if any is below zero.
 * @param {[name: string, value: number][]} pairs
 * @param {(value: number) => string} write
 * @param {number} [full] The value of a whole bar.
 */
export function bars(pairs, write, full = Math.max(...pairs.map(([, value]) => Math.abs(value)))) {
  const zero = pairs.some(([, value]) => value < 0) ? 50 : 0;
  const rows = pairs.map(([name, value]) => {
    const width = ((100 - zero) * Math.abs(value)) / (full || 1);
    const bar = styled(h("span", value < 0 ? "against" : ""), {
      width: `${width}%`,
      "margin-left": `${zero - (value < 0 ? width : 0)}%`,
    });
    return h("li", {}, h("span", {}, name), h("span", "track", bar), h("span", {}, write(value)));
  });
  return h("ul", "bars", rows);
}

/** @param {[name: string, value: string, remark?: string][]} items */
export function metricList(items) {
  const one = (/** @type {typeof items[0]} */ [name, value, remark]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), remark && h("small", {}, remark)));
  return h("dl", "metrics", items.map(one));
}

/** Each beside what a constant guess scores. @param {Record<string, number>} own @param {Record<string, number>} guesses */
export function scores(own, guesses) {
  const names = Object.keys(guesses).filter((name) => name in own);
  const first = (/** @type {string} */ name) => Number(HEADLINES.includes(name));
  names.sort((a, b) => first(b) - first(a));
  return metricList(
    names.map((name) => [
      label(name),
      formatMetric(name, own[name]),
      `constant guess ${formatMetric(name, guesses[name])}`,
    ]),
  );
}

/** @param {Record<string, number>} metrics A model's. */
export function validationScores(metrics) {
  const [own, guesses] = ["validation_", "baseline_"].map((prefix) =>
    Object.fromEntries(
      Object.entries(metrics).flatMap(([name, value]) =>
        name.startsWith(prefix) ? [[name.slice(prefix.length), value]] : [],
      ),
    ),
  );
  if (Object.keys(own).length) return scores(own, guesses);
  return h("p", "soft", "No rows were held out, so it has no score yet. Evaluate it on a file.");
}

/** @param {Settings | undefined} settings */
export function settingsList(settings = { image: [], hidden: [] }) {
  const pairs = Object.entries(settings).filter(([, value]) => setting(value));
  return h(
    "dl",
    "pairs",
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, label(name)), h("dd", {}, setting(value)))),
  );
}
