// A threshold to slide, with what the validation rows lead one to expect of it.

import { call, ofModel } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, roundPercent } from "../lib/format.js";
import { goOn, modelAt } from "../lib/places.js";
import { turns } from "../lib/timing.js";
import { chart } from "../parts/chart.js";
import { action, field, select } from "../parts/controls.js";
import { card, metricList } from "../parts/display.js";
import { empty, load } from "../parts/states.js";

const USUAL = 0.5;

/** @type {Tab} */
export function thresholdTab(context) {
  const { schema } = context.model;
  const place = h("div", "stack");
  const nextTurn = turns(context.signal);
  const isMultilabel = schema.task === "multilabel";
  const target = select(schema.targets, schema.targets[0], { onchange: show });

  function show() {
    const signal = nextTurn();
    const only = isMultilabel ? target.value : undefined;
    const now = schema.thresholds[target.selectedIndex] ?? USUAL;
    load(place, signal, async () => {
      /** @type {{curve: Threshold[], thresholds: Threshold[]}} */
      const { curve, thresholds } = await call("POST", ofModel(context.reference, "threshold"), {
        query: { at: now, only, dry_run: true },
        signal,
      });
      const points = [...curve.filter(({ at }) => at !== now), thresholds[target.selectedIndex]].sort(
        (a, b) => a.at - b.at,
      );
      if (curve.length) return slider(context, points, now, only);
      return empty(
        "It has no validation rows to go by",
        "Give it a labelled file with `dnn models validate`, or train it again with some.",
      );
    });
  }

  show();
  return [isMultilabel && h("div", "fields roomy", field("Target", target)), place];
}

/** @param {ModelContext} context @param {Threshold[]} curve @param {number} now @param {string | undefined} only */
function slider({ reference, signal }, curve, now, only) {
  const subject = curve[0].of;

  const input = h("input", {
    type: "range",
    min: 0,
    max: curve.length - 1,
    value: curve.findIndex(({ at }) => at === now),
    oninput: show,
  });
  const [title, expected, status] = [h("h2"), h("div"), h("div", "stack")];
  const picture = chart("Precision and recall at each threshold");
  const chosen = () => curve[input.valueAsNumber];
  const series = /** @type {const} */ (["precision", "recall"]).map((name) => ({
    name,
    points: curve
      .filter((each) => name === "recall" || each.chosen)
      .map((each) => /** @type {[number, number]} */ ([each.at, each[name]])),
  }));

  function show() {
    const { at, precision = 0, recall = 0, chosen: share = 0 } = chosen();
    input.ariaValueText = `${percent(at)}: precision ${percent(precision)}, recall ${percent(recall)}`;
    fill(title, `Answer “${subject}” from a probability of ${roundPercent(at)}`);
    fill(
      expected,
      metricList([
        ["Precision", share ? percent(precision) : "none", "of these are right"],
        ["Recall", percent(recall), `of all “${subject}” are found`],
        ["Chosen", percent(share), "of all rows"],
      ]),
    );
    picture.show({
      series,
      marks: [{ name: roundPercent(at), x: at }],
      xName: "threshold",
      writeX: roundPercent,
      writeY: roundPercent,
    });
  }

  async function publish() {
    const { name, version } = await call("POST", ofModel(reference, "threshold"), { query: { at: chosen().at, only } });
    goOn(signal, modelAt(`${name}:${version}`, "versions"));
  }

  show();
  return h(
    "div",
    "halves even",
    h(
      "section",
      "card",
      title,
      field("Threshold", input, `This version has ${percent(now)}.`),
      expected,
      h("div", {}, action("Publish as the next version", "primary", status, publish)),
      status,
    ),
    card("What each threshold would give", picture.element),
  );
}
