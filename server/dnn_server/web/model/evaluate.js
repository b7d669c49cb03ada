// Scores on a dropped file, alone or against another version.

import { ask, ofModel, Problem } from "../lib/api.js";
import { fill, h, styled } from "../lib/dom.js";
import { counted, formatMetric, label, number, percent, signed } from "../lib/format.js";
import { goOn, modelAt } from "../lib/places.js";
import { chart } from "../parts/chart.js";
import { action, field, select } from "../parts/controls.js";
import { card, chip, scores, scrolling, table } from "../parts/display.js";
import { loading, notices } from "../parts/states.js";
import { onAFile } from "./on-a-file.js";

const MOST_CONFUSED = 30;
const MOST_PARTS = 100;

/** @type {Tab} */
export function evaluateTab(context) {
  const { model, reference, versions } = context;
  const others = versions.filter(({ version }) => version !== model.version);
  /** @type {[string, string][]} */
  const options = others.map(({ version, aliases }) => [
    String(version),
    [`Version ${version}`, ...aliases].join(" · "),
  ]);
  const rival = select(
    [["", "Nothing"], ...options],
    String(others.find((each) => each.aliases.length)?.version ?? ""),
  );
  const about = {
    title: "Drop a file with the true answers",
    hint: "For a fair score, it has rows that the model did not learn from.",
  };
  const { result, zone, again } = onAFile(context, about, async (file, signal) => {
    if (!file) return;
    const other = others.find(({ version }) => String(version) === rival.value);
    /** @type {[Evaluation, Comparison | Problem | undefined]} */
    const [found, compared] = await Promise.all([
      ask(ofModel(reference, "evaluate"), file, { query: { mistakes: model.schema.image && true }, signal }),
      other &&
        ask(ofModel(`${model.name}:${other.version}`, "compare"), file, { query: { with: reference }, signal }).catch(
          (error) => (error instanceof Problem ? error : Promise.reject(error)), // the scores are still of use
        ),
    ]);
    return [
      compared instanceof Problem
        ? card("No comparison", notices([compared.message]))
        : compared && other && comparisonCard(context, compared, other, file),
      card(
        `On ${counted(found.rows, "row")} of ${file.name}`,
        scores(/** @type {any} */ (found), found.baseline, found.naive),
        notices(found.notices),
      ),
      h(
        "div",
        "halves",
        found.confusion && confusionCard(found.confusion),
        found.points && pointsCard(found.points, model.schema.targets[0]),
        partsCard(found),
      ),
      found.mistakes?.length ? mistakesCard(found.mistakes) : undefined,
    ];
  });
  rival.addEventListener("change", again);
  return [h("div", "card", zone, others.length > 0 && h("div", "fields roomy", field("Compare with", rival))), result];
}

/** @param {ModelContext} context @param {Comparison} compared @param {VersionSummary} other @param {File} file */
function comparisonCard({ session, signal, reference }, compared, { aliases, version }, file) {
  const { metric, doubt, models } = compared;
  const [old, own] = models;
  const isBetter = own.verdict === "better";
  const status = h("div", "stack");
  const { verdict = "", difference = 0, lower = 0, upper = 0, changed, fixed, broken } = own;
  const [middle, low, high] = [difference, lower, upper].map((value) => signed(value, (size) => number(size, 3)));
  /** @type {Record<string, any>[]} */
  const both = [own, old];
  const names = Object.keys(old).filter((name) => name !== "model" && name in own);

  /** @param {string} alias */
  async function promote(alias) {
    fill(status, loading("Scoring both once more…"));
    await ask(ofModel(reference, "promote"), file, { query: { alias, if_version: version, if_not_worse: !isBetter } });
    goOn(signal, modelAt(reference, "versions"));
  }

  return card(
    h(
      "span",
      "row",
      verdict === "cannot tell"
        ? `Cannot tell ${own.model} from ${old.model}`
        : `${own.model} is ${verdict} than ${old.model}`,
      chip(verdict),
    ),
    h(
      "p",
      "soft",
      `${label(metric)} changes by ${middle}, ${doubt ? `but ${doubt}` : `with a 95% interval of ${low} to ${high}`}.`,
      changed ? ` The label changes in ${counted(changed, "row")}: ${fixed} become right, and ${broken} wrong.` : "",
    ),
    table(
      "Scores",
      ["Score", own.model, old.model],
      names.map((name) => [label(name), ...both.map((each) => formatMetric(name, each[name]))]),
    ),
    notices(compared.notices),
    session.mayWrite &&
      verdict !== "worse" &&
      !doubt &&
      aliases.length > 0 &&
      h(
        "div",
        "row",
        aliases.map((alias) =>
          action(`Promote to ${alias}${isBetter ? "" : " if not worse"}`, "primary", status, () => promote(alias)),
        ),
      ),
    status,
  );
}

/** @param {NonNullable<Evaluation["confusion"]>} confusion */
function confusionCard({ classes, counts }) {
  if (classes.length > MOST_CONFUSED) return undefined;
  const rows = counts.map((row, truth) => {
    const total = row.reduce((a, b) => a + b) || 1;
    const cell = (/** @type {number} */ count, /** @type {number} */ place) =>
      styled(h("td", {}, count ? number(count) : ""), {
        "--share": Math.sqrt(count / total),
        "--hue": place === truth ? "var(--accent)" : "var(--bad)",
      });
    return h("tr", {}, h("th", { scope: "row" }, classes[truth]), row.map(cell));
  });
  const head = h(
    "tr",
    {},
    ["true", ...classes].map((name) => h("th", { scope: "col" }, name)),
  );
  return card(
    "What it took each class for",
    scrolling("Confusion matrix", h("table", "confusion", h("thead", {}, head), h("tbody", {}, rows))),
  );
}

/** @param {NonNullable<Evaluation["mistakes"]>} mistakes */
function mistakesCard(mistakes) {
  const figures = mistakes.map(({ seen, actual, predicted, probability }) =>
    h(
      "figure",
      "stack tight",
      h("img", { src: seen, alt: `${actual}, taken for ${predicted}` }),
      h(
        "figcaption",
        {},
        h("strong", {}, actual),
        h("small", {}, `taken for ${predicted}; ${actual} got ${percent(probability)}`),
      ),
    ),
  );
  return card("The worst mistakes", h("div", "gallery", figures));
}

/** @param {number[][]} pairs @param {string} target */
function pointsCard(pairs, target) {
  const truths = pairs.map(([truth]) => truth);
  /** @type {[number, number][][]} */
  const [points, exact] = [
    pairs.map(([x, y]) => [x, y]),
    [Math.min(...truths), Math.max(...truths)].map((end) => [end, end]),
  ];
  const series = [
    { name: "predicted", points, asDots: true },
    { name: "exactly right", points: exact },
  ];
  return card(
    "Predicted against true",
    chart(`The predicted ${target} against the true one`, { series, xName: `true ${target}` }, 320).element,
  );
}

/** @param {Evaluation} found */
function partsCard(found) {
  const parts = Object.entries(found.classes ?? found.targets ?? {}).slice(0, MOST_PARTS);
  if (!parts.length) return undefined;
  const names = [...new Set(parts.flatMap(([, own]) => Object.keys(own)))];
  const kind = found.classes ? "Class" : "Target";
  const rows = parts.map(([part, own]) => [part, ...names.map((name) => name in own && formatMetric(name, own[name]))]);
  return card(`By ${kind.toLowerCase()}`, table(`Scores by ${kind.toLowerCase()}`, [kind, ...names.map(label)], rows));
}
