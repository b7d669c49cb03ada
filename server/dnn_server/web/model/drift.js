// How the latest calls, or a file, differ from the training rows.

import { ask, call, ofModel } from "../lib/api.js";
import { h, styled } from "../lib/dom.js";
import { ago, counted, percent } from "../lib/format.js";
import { card, chip } from "../parts/display.js";
import { empty, notices } from "../parts/states.js";
import { onAFile } from "./on-a-file.js";

const MOST_SHOWN = 24;
const MOST_NAMED = 5; // cells of a histogram

/** @type {Tab} */
export function driftTab(context) {
  const path = ofModel(context.reference, "drift");
  const about = { title: "Check a file instead", hint: "It needs no targets." };
  const { result, zone } = onAFile(context, about, async (file, signal) => {
    /** @type {Answer<"/v1/models/{model}/drift">} */
    const found = await (file ? ask(path, file, { signal }) : call("GET", path, { signal }));
    if (!found.rows)
      return empty(
        "Nobody has called this version lately",
        "Once they do, this shows whether their rows are like those that it learned from.",
      );
    const rows = `${counted(found.rows, "row")} ${file ? `of ${file.name}` : `of the latest calls, the first ${ago(found.since)}`}`;
    const shifts = [
      ...found.columns,
      ...found.answers.map((shift) => ({
        ...shift,
        name: found.answers.length > 1 ? `The answer: ${shift.name}` : "The answer",
      })),
    ];
    shifts.sort((a, b) => Math.sign(b.changes.length) - Math.sign(a.changes.length));
    return [
      card(
        found.drifted.length
          ? `${counted(found.drifted.length, "column")} moved`
          : found.can_tell
            ? "No column has moved"
            : "Too few rows to tell",
        h(
          "div",
          "row spread",
          h("p", "soft", `In ${rows}.`),
          h("span", "row", h("span", "key c3", "in training"), h("span", "key c0", "now")),
        ),
        notices(found.notices),
      ),
      h("div", "tiles", shifts.slice(0, MOST_SHOWN).map(shiftCard)),
    ];
  });
  return [result, zone];
}

/** @param {Shift} shift */
function shiftCard({ name, changes, cells, before, now }) {
  const tallest = Math.max(...before, ...now) || 1;
  const bar = (/** @type {number} */ share, /** @type {string} */ colour) =>
    styled(h("span", colour), { height: `${(100 * share) / tallest}%` });
  const pairs = cells.map((cell, place) =>
    h(
      "div",
      { title: `${cell}: ${percent(now[place])}, was ${percent(before[place])}` },
      bar(before[place], "c3"),
      bar(now[place], "c0"),
    ),
  );
  return card(
    h("span", "row spread", name, changes.length > 0 && chip("moved", "failed")),
    h(
      "div",
      "stack tight",
      h("div", { class: "histogram", role: "img", "aria-label": `${name} in training and now` }, pairs),
      cells.length <= MOST_NAMED
        ? h(
            "div",
            "cells",
            cells.map((cell) => h("small", {}, cell)),
          )
        : h("div", "row spread", h("small", {}, cells[0]), h("small", {}, cells.at(-1))),
    ),
    changes.map((change) => h("p", {}, change)),
  );
}
