// A name's aliases: where each points, promoting this version, rolling back, and their history.

import { call, ofModel } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, number } from "../lib/format.js";
import { goOn, modelAt } from "../lib/places.js";
import { action, confirm, field } from "../parts/controls.js";
import { card, chip } from "../parts/display.js";
import { load } from "../parts/states.js";

const MOST_MOVES = 8;

/** @param {ModelContext} context */
export function aliasesCard({ session, signal, model, reference, versions }) {
  const [status, history] = [h("div", "stack"), h("div", "stack tight")];
  const { name } = model;
  const held = new Map(versions.flatMap(({ version, aliases }) => aliases.map((alias) => [alias, version])));
  const reload = () => goOn(signal, modelAt(reference, "versions"));
  const input = h("input", { required: true, value: "prod", autocapitalize: "off" });

  /** The server refuses it if the alias is no longer where this page showed it. */
  async function promote() {
    const alias = input.value.trim();
    if (held.has(alias) && !model.schema.thresholds.length) {
      /** @type {ModelContext["model"]} */
      const current = await call("GET", ofModel(`${name}:${held.get(alias)}`), { signal });
      const loss = `Version ${current.version} has one, so the callers of ${alias} will get other labels.`;
      if (current.schema.thresholds.length && !(await confirm("Promote with no threshold?", loss, "Promote"))) return;
    }
    await call("PUT", ofModel(reference, "aliases", alias), { query: { if_version: held.get(alias) ?? 0 } });
    reload();
  }

  /** @param {string} alias */
  async function rollBack(alias) {
    const if_version = held.get(alias);
    if (
      !(await confirm(
        `Roll ${alias} back from version ${if_version}?`,
        "Its callers at once get the version that it had before.",
        "Roll back",
      ))
    )
      return;
    await call("POST", ofModel(`${name}@${alias}`, "rollback"), { query: { if_version } });
    reload();
  }

  /** @param {string} alias */
  async function remove(alias) {
    const bare = alias === "prod" ? ` Calls to ${name} alone will get the newest version.` : "";
    if (!(await confirm(`Remove the alias ${alias}?`, `Calls to ${name}@${alias} will fail.${bare}`, "Remove"))) return;
    await call("DELETE", ofModel(name, "aliases", alias), { query: { if_version: held.get(alias) } });
    reload();
  }

  load(history, signal, async () => {
    /** @type {{moves: AliasMove[]}} */
    const { moves } = await call("GET", ofModel(name, "history"), { query: { page_size: MOST_MOVES }, signal });
    return moves.length > 0 && [h("h3", {}, "Latest moves"), moves.map((move) => h("small", {}, described(move)))];
  });
  const rows = [...held].map(([alias, version]) =>
    h(
      "div",
      "row spread",
      h("span", {}, chip(alias, "alias"), ` is version ${version}`),
      session.mayWrite &&
        h(
          "span",
          "row",
          action("Roll back", "small", status, () => rollBack(alias)),
          action("Remove", "small", status, () => remove(alias)),
        ),
    ),
  );
  return card(
    "Aliases",
    rows.length
      ? rows
      : h("p", "soft", `It has none, so calls to ${name}@prod fail, and calls to ${name} get the newest version.`),
    session.mayWrite &&
      h(
        "form",
        "row low",
        field("Alias", input),
        action(`Promote version ${model.version}`, "primary", status, promote),
      ),
    status,
    history,
  );
}

/** @param {AliasMove} move */
function described({ alias, version, previous, is_rollback, evidence, time }) {
  const change = version
    ? `${is_rollback ? "rolled back" : "moved"} ${previous ? `from ${previous} ` : ""}to ${version}`
    : "was removed";
  const grounds = evidence ? `, with a loss of ${number(evidence.loss)} on ${evidence.data || "some rows"}` : "";
  return `${alias} ${change}${grounds} · ${ago(time)}`;
}
