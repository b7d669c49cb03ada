// One version of a model, with a tab for each thing that the caller may do with it.

import { all, call, ofModel, Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { constantGuess, counted, headline, number } from "../lib/format.js";
import { go, modelAt } from "../lib/places.js";
import { driftTab } from "../model/drift.js";
import { evaluateTab } from "../model/evaluate.js";
import { forecastTab } from "../model/forecast.js";
import { importanceTab } from "../model/importance.js";
import { thresholdTab } from "../model/threshold.js";
import { tryTab } from "../model/try.js";
import { versionsTab } from "../model/versions.js";
import { select } from "../parts/controls.js";
import { chip } from "../parts/display.js";
import { problem } from "../parts/states.js";

/** @type {{id: string, title: string, show: Tab, isOffered: (session: Session, schema: Schema) => boolean}[]} */
const TABS = [
  { id: "forecast", title: "Forecast", show: forecastTab, isOffered: (_, schema) => Boolean(schema.forecast) },
  { id: "try", title: "Try it", show: tryTab, isOffered: () => true },
  { id: "versions", title: "Versions", show: versionsTab, isOffered: (session) => session.isAdmin },
  {
    id: "columns",
    title: "What matters",
    show: importanceTab,
    isOffered: (session, schema) => session.isAdmin && !schema.image && !schema.forecast,
  },
  { id: "evaluate", title: "Evaluate", show: evaluateTab, isOffered: (session) => session.isAdmin },
  {
    id: "threshold",
    title: "Threshold",
    show: thresholdTab,
    isOffered: (session, schema) => session.mayWrite && (schema.classes.length === 2 || schema.task === "multilabel"),
  },
  { id: "drift", title: "Drift", show: driftTab, isOffered: (session, schema) => session.isAdmin && !schema.forecast },
];

/** What was typed or dropped, on its way to another version. @type {ModelContext["carried"] | undefined} */
let switching;

/** @type {View} */
export async function modelView({ session, signal, id, tab }) {
  const [carried, hasSwitched] = [switching ?? { values: new Map() }, Boolean(switching)];
  switching = undefined;
  const [name] = id.split(/[:@]/);
  /** @type {VersionSummary[]} */
  let versions = [];
  /** @type {Model & {schema: Schema}} */
  let model;
  try {
    if (session.isAdmin) versions = await all(ofModel(name, "versions"), "versions", signal);
    // These tabs show what the callers of a bare name get.
    const isServed = id === name && ["forecast", "try", "drift"].includes(tab ?? "try");
    const hasProd = versions.some(({ aliases }) => aliases.includes("prod"));
    model = await call("GET", ofModel(isServed && hasProd ? `${name}@prod` : id), { signal });
  } catch (error) {
    if (!(error instanceof Problem) || error.reason === "UNAVAILABLE") throw error;
    const others = versions
      .slice(0, 10)
      .map(({ version }) => h("a", { class: "button", href: modelAt(`${name}:${version}`) }, `Version ${version}`));
    return [
      h("h1", {}, id),
      problem(error, h("div", "row", h("a", { class: "button", href: "#/models" }, "Go to the models"), others)),
    ];
  }
  const offered = TABS.filter((each) => each.isOffered(session, model.schema));
  const current = offered.find((each) => each.id === tab) ?? offered[0];
  const reference = `${model.name}:${model.version}`;
  /** @type {[string, string][]} */
  const options = versions.map(({ version, aliases }) => [
    `${name}:${version}`,
    [`Version ${version}`, ...aliases].join(" · "),
  ]);
  const switcher = select(options, reference, { "aria-label": "Version", autofocus: hasSwitched });
  switcher.addEventListener("change", () => {
    switching = carried;
    go(modelAt(switcher.value, current.id));
  });
  const links = offered.map((each) =>
    h("a", { href: modelAt(id, each.id), "aria-current": each === current && "page" }, each.title),
  );
  return [
    h(
      "div",
      "row spread",
      h(
        "div",
        "stack tight",
        h(
          "div",
          "row",
          h("h1", {}, reference),
          model.aliases.map((alias) => chip(alias, "alias")),
        ),
        h("p", "soft", purpose(model)),
      ),
      versions.length > 1 && h("div", {}, switcher),
    ),
    offered.length > 1 && h("nav", { "aria-label": "This model" }, links),
    current.show({ session, signal, model, reference, versions, carried }),
  ];
}

/** @param {Model & {schema: Schema}} model */
function purpose({ schema, metrics }) {
  const { image, columns, features, targets, classes } = schema;
  const [score, guess] = [headline(metrics), constantGuess(metrics)];
  if (schema.forecast) {
    const naive =
      score &&
      `, where the seasonal naive forecast has ${number(metrics.seasonal_naive_mase ?? metrics.seasonal_naive_rmse)}`;
    return `Forecasts ${targets[0]} for each ${schema.forecast.period}${score ? ` · backtest ${score[1]} ${score[0]}${naive}` : ""}`;
  }
  const task =
    image && classes.length
      ? `Sorts pictures into ${counted(classes.length, "class")}`
      : `Predicts ${targets.slice(0, 5).join(", ")} from ${image ? "a picture" : counted(features, columns.length ? "column" : "number")}`;
  if (!score) return task;
  return `${task} · validation ${score[1]} ${score[0]}${guess ? `, where a constant guess has ${guess}` : ""}`;
}
