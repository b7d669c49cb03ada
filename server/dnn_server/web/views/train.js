// From a file to a job. The server reads the file at every change, and says what it understood.

import { ask, call, connection, ofModel, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Draft } from "../lib/draft.js";
import { counted } from "../lib/format.js";
import { goOn, jobAt } from "../lib/places.js";
import { afterTyping, turns } from "../lib/timing.js";
import { columnsCard } from "../parts/columns.js";
import { action, field, select } from "../parts/controls.js";
import { bars, card } from "../parts/display.js";
import { dropZone } from "../parts/drop.js";
import { encodersCard } from "../parts/encoders.js";
import { settingsForm } from "../parts/settings.js";
import { loading, message, notices, problem } from "../parts/states.js";

const MOST_LABELS = 20;
const HINT = "CSV, Excel or JSON, as it is. For pictures, a folder with one subfolder for each label.";
const draft = new Draft(); // which outlives the view, so that leaving it loses nothing

/** @type {View} */
export async function trainView({ signal }) {
  /** @type {Parameter[]} */
  const parameters = (await call("GET", "openapi.json", { signal })).paths["/v1/models/{model}/sweep"].post.parameters;
  const nextTurn = turns(signal);
  const [top, choices, verdict, data] = ["", "", "verdict", ""].map((style) => h("div", `stack ${style}`));
  const settings = settingsForm(parameters, draft, (isOfFile) => (isOfFile ? look() : check()));
  const kinds = parameters.filter((each) => each["x-group"] === "Columns").map((each) => each.name);
  const start = action("Train", "primary", verdict, train);
  /** @type {ReturnType<typeof columnsCard> | undefined} */
  let columns;
  /** Until the file's columns are known. @type {AbortSignal | undefined} */
  let looking;

  /** @param {File} [file] */
  function take(file) {
    if (file) draft.choose(file);
    const title = draft.file
      ? `${draft.file.name}: drop another to replace it`
      : "Drop a table, or a folder of pictures";
    fill(top, dropZone({ title, hint: draft.file ? undefined : HINT, folders: true, large: !draft.file }, take));
    settings.element.hidden = !draft.file;
    showChoices();
    look();
  }

  async function look() {
    if (!draft.file) return;
    const turn = nextTurn();
    looking = turn;
    settings.refresh();
    fill(verdict, loading(`Reading ${draft.file.name}…`));
    const found = await ask("v1/outline", draft.file, { query: draft.ofFile, signal: turn }).catch((error) => error);
    if (turn.aborted) return;
    looking = undefined;
    const before = JSON.stringify(draft.outline);
    draft.outline = found instanceof Error ? undefined : found;
    if (JSON.stringify(draft.outline) !== before) showChoices();
    if (draft.outline) check();
    else
      fill(verdict, problem(found, h("small", {}, "Drop another file, or say how to read this one under Settings.")));
  }

  function showChoices() {
    const labels = Object.entries(draft.outline?.labels ?? {});
    columns = draft.needsTarget ? columnsCard(draft, kinds, check) : undefined;
    columns?.show();
    fill(choices, draft.outline && choicesCard(draft.outline, start, check, showChoices));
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
    const { file, outline } = draft;
    settings.refresh();
    fill(start, draft.route === "sweep" ? "Try many settings" : "Train");
    if (looking && !looking.aborted) return; // which ends by coming here
    if (!file || !outline) return look();
    const turn = nextTurn();
    columns?.show();
    if (draft.needsTarget && !draft.target) {
      return fill(
        verdict,
        h(
          "p",
          "soft",
          `${counted(outline.rows, "row")} and ${counted(outline.columns.length, "column")}. Choose the one to predict.`,
        ),
      );
    }
    fill(verdict, loading("Checking…"));
    try {
      /** @type {Rehearsal} */
      const found = await ask(ofModel(draft.name, draft.route), file, {
        query: { ...draft.query, dry_run: true },
        signal: turn,
      });
      const { rows, task, task_reason, encoder_reason, targets, inputs } = found.understood;
      const subject = draft.needsTarget ? ` of ${targets.join(", ")},` : "";
      const others = found.notices.filter((text) => !(columns && text.startsWith("left out")));
      if (task_reason && !others.includes(task_reason)) others.unshift(task_reason);
      if (encoder_reason) others.push(encoder_reason);
      fill(
        verdict,
        h(
          "p",
          { class: "done", role: "status" },
          message(`${task}${subject} from ${inputs} in ${counted(rows, "row")}.`),
        ),
        notices(others),
      );
      columns?.show(found.understood);
      settings.showDefaults(found.settings);
    } catch (error) {
      const mayReplace = error instanceof Problem && error.options.includes("new_schema");
      if (!turn.aborted)
        fill(verdict, problem(error, mayReplace && h("button", { onclick: replace }, "Replace it all the same")));
    }
  }

  function replace() {
    draft.settings.new_schema = "true";
    check();
  }

  async function train() {
    if (!draft.file) return;
    nextTurn();
    fill(verdict, loading("Starting…"));
    const { job } = await ask(ofModel(draft.name, draft.route), draft.file, { query: draft.query });
    draft.started();
    goOn(signal, jobAt(job));
  }

  connection.addEventListener("online", look, { signal });
  take();
  return [h("h1", {}, "Train a model"), top, choices, verdict, data, settings.element, encodersCard(signal)];
}

/** @param {Outline} outline @param {HTMLElement} start @param {() => unknown} changed @param {() => unknown} reshaped */
function choicesCard(outline, start, changed, reshaped) {
  const name = h("input", { required: true, value: draft.name, autocapitalize: "off", oninput: afterTyping(changed) });
  name.addEventListener("input", () => {
    draft.name = name.value.trim();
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
      start,
    ),
    outline.image.length > 0 &&
      h("label", "row", asImages, `Each row is a label and a picture of ${outline.image.join("×")}`),
  );
}
