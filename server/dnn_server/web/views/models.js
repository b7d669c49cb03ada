// Every model, newest first.

import { all } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, counted, headline } from "../lib/format.js";
import { go, modelAt } from "../lib/places.js";
import { field } from "../parts/controls.js";
import { chip } from "../parts/display.js";
import { empty } from "../parts/states.js";

const AT_A_TIME = 60;
const SEARCHED_FROM = 7;

/** @type {View} */
export async function modelsView({ session, signal, query }) {
  if (!session.isAdmin) return byName();
  /** @type {ModelVersions[]} */
  const models = await all("v1/models", "models", signal);
  const train = session.mayWrite && h("a", { class: "button primary", href: "#/train" }, "Train a model");
  if (!models.length) {
    const next = train
      ? "Drop a table or a folder of pictures, watch a network learn it, and try it out."
      : "Train one on the server that writes this replica's models.";
    return [h("h1", {}, "Models"), empty("No models yet", next, train)];
  }
  const made = (/** @type {ModelVersions} */ model) => Date.parse(model.newest?.created ?? "") || 0;
  models.sort((a, b) => made(b) - made(a));
  const search = h("input", {
    type: "search",
    value: query.get("name") ?? "",
    placeholder: "Find by name",
    "aria-label": "Find by name",
  });
  const list = h("div", "stack");

  /** @param {number} most */
  function show(most) {
    const found = models.filter((model) => model.name.toLowerCase().includes(search.value.trim().toLowerCase()));
    const more = () => {
      show(most + AT_A_TIME);
      list.querySelectorAll("a")[most]?.focus();
    };
    fill(
      list,
      found.length
        ? h("div", "tiles", found.slice(0, most).map(tile))
        : empty("No model has that in its name", "Try fewer letters."),
      found.length > most && h("button", { onclick: more }, `Show more of the ${counted(found.length, "model")}`),
    );
  }

  search.addEventListener("input", () => {
    history.replaceState(null, "", `#/models?${new URLSearchParams({ name: search.value })}`);
    show(AT_A_TIME);
  });
  show(AT_A_TIME);
  return [
    h("div", "row spread", h("h1", {}, "Models"), train),
    (models.length >= SEARCHED_FROM || search.value) && search,
    list,
  ];
}

/** @param {ModelVersions} model */
function tile({ name, versions, aliases, newest }) {
  const [score, scoreName] = headline(newest?.metrics ?? {}) ?? [];
  const facts = [
    newest?.task || "its newest file cannot be read",
    counted(versions.length, "version"),
    ago(newest?.created),
  ];
  return h(
    "article",
    "card tile",
    h(
      "div",
      "row spread",
      h("h2", {}, h("a", { href: modelAt(name) }, name)),
      h(
        "span",
        "row",
        Object.entries(aliases).map(([alias, version]) => chip(`${alias}: ${version}`, "alias")),
      ),
    ),
    h("p", "soft", score ? [h("span", "score", score), ` ${scoreName}`] : "no validation score"),
    h("small", {}, facts.filter(Boolean).join(" · ")),
  );
}

/** The predict role may not list them. */
function byName() {
  const input = h("input", { required: true, autofocus: true, autocapitalize: "off" });

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    go(modelAt(input.value.trim()));
  }

  return h(
    "form",
    { class: "card narrow", onsubmit },
    h("h1", {}, "Try a model"),
    h("p", "soft", "This token may call a model, but not list them."),
    field("Model", input, "Such as churn, churn:3 or churn@prod."),
    h("button", "primary", "Open"),
  );
}
