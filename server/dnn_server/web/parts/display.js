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

/**
 * Each beside what a constant guess scores, or the naive forecasts do.
 * @param {Record<string, number>} own
 * @param {Record<string, number>} guesses
 * @param {Record<string, Record<string, number>>} [naive]
 */
export function scores(own, guesses, naive = {}) {
  const others = Object.entries(Object.keys(naive).length ? naive : { constant_guess: guesses });
  const names = Object.keys(others[0][1]).filter((name) => name in own);
  const first = (/** @type {string} */ name) => Number(HEADLINES.includes(name));
  names.sort((a, b) => first(b) - first(a));
  return metricList(
    names.map((name) => [
      label(name),
      formatMetric(name, own[name]),
      others.map(([whose, values]) => `${whose.replace("_", " ")} ${formatMetric(name, values[name])}`).join(", "),
    ]),
  );
}

/** @param {Record<string, number>} metrics A model's. */
export function validationScores(metrics) {
  const [own, guesses, last_value, seasonal_naive] = ["validation_", "baseline_", "last_value_", "seasonal_naive_"].map(
    (prefix) =>
      Object.fromEntries(
        Object.entries(metrics).flatMap(([name, value]) =>
          name.startsWith(prefix) ? [[name.slice(prefix.length), value]] : [],
        ),
      ),
  );
  if ("mae" in last_value) return scores(own, guesses, { last_value, seasonal_naive });
  if (Object.keys(own).length) return scores(own, guesses);
  return h("p", "soft", "No rows were held out, so it has no score yet. Evaluate it on a file.");
}

/** @param {Settings | undefined} settings */
export function settingsList(settings = { image: [], hidden: [], series: [] }) {
  const pairs = Object.entries(settings).filter(([, value]) => setting(value));
  return h(
    "dl",
    "pairs",
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, label(name)), h("dd", {}, setting(value)))),
  );
}
