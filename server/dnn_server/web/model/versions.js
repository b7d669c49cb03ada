// This version's scores and files, and all the versions of its name.

import { all, call, ofModel, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, counted, headline, number } from "../lib/format.js";
import { goOn, jobAt, modelAt } from "../lib/places.js";
import { action, confirm, save } from "../parts/controls.js";
import { card, chip, folded, settingsList, table, validationScores } from "../parts/display.js";
import { aliasesCard } from "./aliases.js";

const MOST_ROWS = 200;

/** @type {Tab} */
export function versionsTab(context) {
  const { model, versions } = context;
  const rows = versions
    .slice(0, MOST_ROWS)
    .map(({ version, aliases, task, metrics, rows, created, thresholds, parent }) => [
      h(
        "span",
        "row",
        h("a", { href: modelAt(`${model.name}:${version}`, "versions") }, `${model.name}:${version}`),
        aliases.map((alias) => chip(alias, "alias")),
      ),
      h("span", "whole", task ? headline(metrics)?.join(" ") : "its file cannot be read"),
      "validation_loss" in metrics && number(metrics.validation_loss),
      number(rows),
      h(
        "span",
        "soft",
        [ago(created), parent && `from ${parent}`, thresholds.length === 1 && `threshold ${number(thresholds[0], 3)}`]
          .filter(Boolean)
          .join(" · "),
      ),
    ]);
  return [
    h("div", "halves", thisVersion(context), aliasesCard(context)),
    card(counted(versions.length, "version"), table("Versions", ["Version", "Score", "Loss", "Rows", "Made"], rows)),
    folded("This version's settings", settingsList(model.settings)),
  ];
}

/** @param {ModelContext} context */
function thisVersion({ session, signal, model, reference, versions }) {
  const status = h("div", "stack");
  const { origin, name } = model;

  /** @param {string} route @param {string} ending */
  async function download(route, ending) {
    save(await (await request("GET", ofModel(reference, route))).blob(), `${name}-${model.version}.${ending}`);
  }

  /** @param {boolean} everything */
  async function remove(everything) {
    /** @type {VersionSummary[]} */
    const now = await all(ofModel(name, "versions"), "versions", signal);
    const count = now.length;
    const what = everything ? `all ${counted(count, "version")} of ${name}` : reference;
    if (!(await confirm(`Delete ${what}?`, "This cannot be undone. Calls to what is deleted will fail.", "Delete")))
      return;
    // The server refuses it if a version has come that the question did not count.
    const query = everything ? { all_versions: true, if_newest: now[0].version } : {};
    await call("DELETE", ofModel(everything ? name : reference), { query });
    goOn(signal, everything || count === 1 ? "#/models" : modelAt(name, "versions"));
  }

  const networks = `${counted(model.settings?.members ?? 1, "network")} of ${model.layers.join("–")}`;
  return card(
    `Version ${model.version}`,
    validationScores(model.metrics),
    h(
      "p",
      "soft",
      `${networks}, trained on ${counted(origin?.rows ?? 0, "row")} ${ago(origin?.created)}. `,
      session.mayWrite && origin?.job && h("a", { href: jobAt(origin.job) }, "See its job"),
    ),
    h(
      "div",
      "row",
      action("Download", "small", status, () => download("export", "safetensors")),
      action("Download ONNX", "small", status, () => download("onnx", "onnx")),
      session.mayWrite && action("Delete", "small danger", status, () => remove(false)),
      session.mayWrite && versions.length > 1 && action("Delete all", "small danger", status, () => remove(true)),
    ),
    status,
  );
}
