// From a file to a job. The server reads the file at every change, and says what it understood.

import { ask, call, ofModel, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Draft } from "../lib/draft.js";
import { counted } from "../lib/format.js";
import { go, jobAt } from "../lib/places.js";
import { turns } from "../lib/timing.js";
import { columnsCard } from "../parts/columns.js";
import { action, field, select } from "../parts/controls.js";
import { dropZone } from "../parts/drop.js";
import { bars, card } from "../parts/figures.js";
import { settingsForm } from "../parts/settings.js";
import { loading, message, notices, problem } from "../parts/states.js";

const MOST_LABELS = 20;
const draft = new Draft(); // which outlives the view, so that leaving it loses nothing

/** @type {View} */
export async function trainView({ signal }) {
  /** @type {Parameter[]} */
  const parameters = (await call("GET", "openapi.json", { signal })).paths["/v1/models/{model}/sweep"].post.parameters;
  const nextTurn = turns(signal);
  const [top, choices, verdict, data] = [1, 2, 3, 4].map(() => h("div", "stack"));
  const settings = settingsForm(parameters, draft, (isOfFile) => (isOfFile ? look() : check()));
  const kinds = parameters.filter((each) => each["x-group"] === "Columns").map((each) => each.name);
  /** @type {ReturnType<typeof columnsCard> | undefined} */
  let columns;

  /** @param {File} file */
  function take(file) {
    draft.choose(file);
    look();
  }

  async function look() {
    const turn = nextTurn();
    const { file } = draft;
    const hint = "CSV, Excel, Parquet or JSON, as it is. For pictures, a folder with one subfolder for each label.";
    const title = file ? `${file.name}: drop another to replace it` : "Drop a table, or a folder of pictures";
    fill(top, dropZone({ title, hint: file ? undefined : hint, folders: true, large: !file }, take));
    settings.element.hidden = !file;
    if (!file) return;
    for (const place of [choices, data]) fill(place);
    fill(verdict, loading(`Reading ${file.name}…`));
    try {
      draft.outline = await ask("v1/outline", file, { query: draft.ofFile, signal: turn });
    } catch (error) {
      draft.outline = undefined;
      if (!turn.aborted)
        fill(verdict, problem(error, h("small", {}, "Drop another file, or say how to read this one under Settings.")));
      return;
    }
    showChoices();
    check();
  }

  function showChoices() {
    const labels = Object.entries(draft.outline?.labels ?? {});
    columns = draft.needsTarget ? columnsCard(draft, kinds, check) : undefined;
    fill(choices, choicesCard(start, check, showChoices));
    fill(
      data,
      columns?.element,
      labels.length > 0 &&
        card(
          counted(labels.length, "label"),
          bars(labels.slice(0, MOST_LABELS), (count) => counted(count, "picture")),
        ),
    );
  }

  async function check() {
    const turn = nextTurn();
    const { file, outline } = draft;
    columns?.show();
    if (!file || !outline) return look();
    if (draft.needsTarget && !draft.target)
      return fill(
        verdict,
        h(
          "p",
          "soft",
          `${counted(outline.rows, "row")} and ${counted(outline.columns.length, "column")}. Choose the one to predict.`,
        ),
      );
    fill(verdict, loading("Checking…"));
    try {
      /** @type {Rehearsal} */
      const found = await ask(ofModel(draft.name || "model", "train"), file, {
        query: { ...draft.query, dry_run: true },
        signal: turn,
      });
      const { rows, task, targets, inputs } = found.understood;
      const others = found.notices.filter((text) => !(columns && text.startsWith("left out")));
      fill(
        verdict,
        h(
          "p",
          { class: "done", role: "status" },
          message(`${task} of ${targets.join(", ")}, from ${inputs} in ${counted(rows, "row")}.`),
        ),
        notices(others),
      );
      columns?.show(found.understood);
      settings.showDefaults(found.settings);
    } catch (error) {
      if (turn.aborted) return;
      const mayReplace = error instanceof Problem && error.options.includes("new_schema");
      fill(
        verdict,
        problem(
          error,
          mayReplace && h("button", { onclick: () => settings.set("new_schema", "true") }, "Replace it all the same"),
        ),
      );
    }
  }

  function start() {
    return action("Train", "primary", verdict, async () => {
      if (!draft.file) return;
      nextTurn();
      fill(verdict, loading("Starting…"));
      const { job } = await ask(ofModel(draft.name, draft.isSweep ? "sweep" : "train"), draft.file, {
        query: { ...draft.query, ...draft.ofSweep },
      });
      if (!signal.aborted) go(jobAt(job));
    });
  }

  look();
  return [h("h1", {}, "Train a model"), top, choices, verdict, data, settings.element];
}

/** @param {() => HTMLElement} start @param {() => unknown} changed @param {() => unknown} reshaped */
function choicesCard(start, changed, reshaped) {
  const outline = /** @type {Outline} */ (draft.outline);
  /** @type {HTMLInputElement} */
  const name = h("input", {
    required: true,
    value: draft.name,
    autocapitalize: "off",
    oninput: () => draft.rename(name.value.trim()),
    onchange: changed,
  });
  const target = select([["", "Choose a column"], ...outline.columns.map((column) => column.name)], draft.target, {
    required: true,
  });
  target.addEventListener("change", () => {
    draft.target = target.value;
    changed();
  });
  const asImages = h("input", { type: "checkbox", checked: draft.asImages });
  asImages.addEventListener("change", () => {
    draft.asImages = asImages.checked;
    reshaped();
    changed();
  });
  return h(
    "form",
    "card",
    h(
      "div",
      "fields roomy low",
      draft.needsTarget && field("What should it predict?", target),
      field("Name of the model", name),
      start(),
    ),
    outline.image.length > 0 &&
      h("label", "row", asImages, `Each row is a label and a picture of ${outline.image.join("×")}`),
  );
}
