// One prediction: the answer, how sure it is, and why.

import { fill, h } from "../lib/dom.js";
import { number, percent, precise, signed } from "../lib/format.js";
import { bars } from "../parts/display.js";
import { loading, notices } from "../parts/states.js";

const MOST_CLASSES = 10;
const MOST_REASONS = 8;
const MOST_TARGETS = 10;
const FLICKER_MS = 120; // an answer that comes sooner replaces the old one with no gap between

/** @param {Schema} schema @param {HTMLElement} [beside] */
export function answerCard(schema, beside) {
  const headline = h("div", { class: "stack tight", role: "status" });
  const glance = h("p", { class: "glance", "aria-hidden": "true" });
  const [details, status] = [h("div", "stack"), h("div", "stack")];
  const element = h(
    "section",
    "card pinned",
    h("div", "row spread high", h("div", "stack tight", h("h2", {}, "The answer"), headline), beside),
    status,
    details,
  );

  /** @type {number | undefined} */
  let staleTimer;

  function settle() {
    clearTimeout(staleTimer);
    staleTimer = undefined;
    element.ariaBusy = "false";
  }

  function clear() {
    settle();
    for (const part of [headline, glance, details, status, beside]) if (part) fill(part);
  }

  /** The inputs have changed, so the answer must not stay beside them. */
  function expire() {
    element.ariaBusy = "true";
    staleTimer ??= setTimeout(() => {
      clear();
      element.ariaBusy = "true";
      fill(status, loading("Answering…"));
    }, FLICKER_MS);
  }

  /** @param {Predictions} found @param {number} [interval] */
  function show({ predictions: [row], notices: texts }, interval) {
    settle();
    /** With several targets, each value is an object by target. @param {any} value @param {string} target */
    const own = (value, target) => (schema.targets.length > 1 ? value?.[target] : value);
    const targets = schema.targets.slice(0, MOST_TARGETS);
    /** @param {any} value @param {string} target */
    const formatValue = (value, target) => precise(own(value, target), own(row.upper, target) - own(row.lower, target));
    const chances = Object.entries(row.probabilities ?? {});
    if (schema.task === "regression") {
      const range = (/** @type {string} */ target) =>
        interval &&
        ` ${100 * interval}% likely between ${formatValue(row.lower, target)} and ${formatValue(row.upper, target)}`;
      fill(
        headline,
        targets.map((target) => [
          h("p", "answer", formatValue(row.prediction, target)),
          h("p", "soft", target, interval && ",", range(target)),
        ]),
      );
    } else {
      const chosen = schema.classes.length
        ? String(row.prediction)
        : schema.targets.filter((target) => own(row.prediction, target)).join(", ");
      fill(headline, h("p", "answer", chosen || "none"));
    }
    fill(glance, "Answer: ", [...headline.querySelectorAll(".answer")].map((each) => each.textContent).join(" · "));
    // Few classes keep their places, so that the bars do not jump as one types.
    if (chances.length > MOST_CLASSES) chances.sort(([, a], [, b]) => b - a);
    fill(status);
    fill(
      details,
      chances.length > 0 && bars(chances.slice(0, MOST_CLASSES), percent, 1),
      schema.thresholds.length === 1 &&
        h("small", {}, `It answers ${schema.positive || schema.targets[0]} from ${percent(schema.thresholds[0])} up.`),
      notices(texts),
      row.contributions &&
        targets.map((target) =>
          explanation(
            schema,
            ...[row.explained, row.baseline, row.contributions, row.words].map((each) => own(each, target)),
          ),
        ),
    );
  }

  return { element, headline, glance, status, show, clear, expire };
}

/** @param {Schema} schema @param {any[]} explanation */
function explanation(schema, ...[subject, baseline, contributions, words]) {
  const isChance = schema.task !== "regression";
  /** @param {Record<string, number>} shares */
  const largest = (shares) =>
    Object.entries(shares)
      .sort(([, a], [, b]) => Math.abs(b) - Math.abs(a))
      .slice(0, MOST_REASONS);
  const write = (/** @type {number} */ share) =>
    signed(share, (size) => (isChance ? (100 * size).toFixed(1) : number(size, 3)));
  const start = isChance
    ? `An average row is ${percent(baseline)} likely to be ${subject}. These add or take away points.`
    : `An average row has ${precise(baseline, 10 * Math.abs(largest(contributions)[0][1]))}. These raise or lower it.`;
  return h(
    "div",
    "stack tight",
    h("h3", {}, schema.targets.length > 1 ? `Why ${subject}` : "Why"),
    h("small", {}, start),
    bars(largest(contributions), write),
    Object.entries(words).map(
      ([column, shares]) =>
        Object.keys(shares).length > 0 && [h("h3", {}, `Words in ${column}`), bars(largest(shares), write)],
    ),
  );
}
