// Which columns matter, and how the answer moves with the top few.

import { ask, call, ofModel } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number, percent, precise, roundPercent } from "../lib/format.js";
import { chart } from "../parts/chart.js";
import { bars, card } from "../parts/display.js";
import { notices } from "../parts/states.js";
import { onAFile } from "./on-a-file.js";

const MOST_COLUMNS = 25;
const MOST_LINES = 4;

/** @type {Tab} */
export function importanceTab(context) {
  const { schema } = context.model;
  const path = ofModel(context.reference, "explain");
  const about = { title: "Rank them on another file", hint: "It needs the true targets." };
  const { result, zone } = onAFile(context, about, async (file, signal) => {
    /** @type {Answer<"/v1/models/{model}/explain"> & {notices?: string[]}} */
    const found = await (file ? ask(path, file, { signal }) : call("GET", path, { signal }));
    /** @type {[string, number][]} */
    const ranked = found.columns.slice(0, MOST_COLUMNS).map(({ name, importance }) => [name, Math.max(0, importance)]);
    const rows = `${counted(found.rows, file ? "row" : "validation row")}${file ? ` of ${file.name}` : ""}`;
    return [
      notices(found.notices ?? []),
      card(
        "Which columns matter",
        h("p", "soft", `How much the loss of ${number(found.loss)} rises when a column is shuffled, on ${rows}.`),
        bars(ranked, (rise) => number(rise, 2)),
      ),
      h(
        "div",
        "halves even",
        found.effects.map((effect) => effectCard(effect, schema)),
      ),
    ];
  });
  return [result, zone];
}

/** @param {Effect} effect @param {Schema} schema */
function effectCard({ column, values, positions, lines }, schema) {
  const answers = lines.flatMap((line) => line.answers);
  const spread = Math.max(...answers) - Math.min(...answers);
  const write = schema.task === "regression" ? (/** @type {number} */ value) => precise(value, spread) : percent;
  const shown = lines.slice(0, MOST_LINES);
  const about = h(
    "small",
    {},
    `The mean ${schema.task === "regression" ? "answer" : "probability"}${shown.length === 1 ? ` for ${shown[0].of}` : ""}, if every row had that value.`,
  );
  if (!positions.length) {
    const full = Math.max(...shown.flatMap((line) => line.answers.map(Math.abs)));
    const one = (/** @type {Effect["lines"][0]} */ line) => [
      shown.length > 1 && h("h3", {}, line.of),
      bars(
        values.map((value, place) => [value || "(missing)", line.answers[place]]),
        write,
        full,
      ),
    ];
    return card(column, about, h("div", "stack tight", shown.map(one)));
  }
  const isDate = schema.columns.some((each) => each.name === column && each.kind === "date");
  const plot = {
    series: shown.map((line) => ({
      name: line.of,
      points: positions.map((x, place) => /** @type {[number, number]} */ ([x, line.answers[place]])),
    })),
    writeX: isDate ? (/** @type {number} */ seconds) => new Date(1000 * seconds).toISOString().slice(0, 10) : undefined,
    writeY: write === percent ? roundPercent : undefined,
  };
  return card(column, about, chart(`How the answer moves with ${column}`, plot, 180).element);
}
