// A form made from the schema, which is answered as one types.

import { call, connection, ofModel, Problem } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { latest } from "../lib/timing.js";
import { field, select } from "../parts/controls.js";
import { card } from "../parts/display.js";
import { empty, problem } from "../parts/states.js";
import { answerCard } from "./answer.js";

const MOST_FIELDS = 300;
const MOST_COMMON = 20; // that the server lists, so that fewer are all

/** @typedef {{element: HTMLElement, read: () => unknown}} Entry */

/** @param {ModelContext} context @param {(inputs: unknown, extras: Extras) => void} showCode */
export function tryForm({ model, reference, signal, carried }, showCode) {
  const { schema } = model;
  if (schema.columns.length > MOST_FIELDS)
    return empty(`${counted(schema.columns.length, "column")} are too many for a form`, "Drop a file below.");
  const entries = schema.columns.length
    ? schema.columns.map((column) => entryOf(column, schema.notation?.decimal))
    : [rowEntry(schema.features)];
  const answer = answerCard(schema);
  /** @type {Extras} */
  const extras = { explain: true, interval: schema.task === "regression" ? 0.9 : undefined };

  let edits = 0;

  function readInputs() {
    const values = entries.map((entry) => entry.read());
    const inputs = schema.columns.length
      ? Object.fromEntries(schema.columns.map(({ name }, place) => [name, values[place]]))
      : values;
    showCode(inputs, extras);
    return inputs;
  }

  /** @returns {Promise<Predictions>} */
  async function predict() {
    const inputs = readInputs();
    const body = new Blob([JSON.stringify(inputs)], { type: "application/json" });
    try {
      return await call("POST", ofModel(reference, "predict"), { body, signal, query: { ...extras, is_test: true } });
    } catch (error) {
      if (!(error instanceof Problem && error.reason === "INVALID_SETTING" && extras.interval)) throw error;
      extras.interval = undefined; // it has no validation rows to make one from
      return predict();
    }
  }

  const update = latest(async () => {
    const asked = edits;
    try {
      const found = await predict();
      if (asked === edits) answer.show(found, extras.interval);
    } catch (error) {
      if (signal.aborted || asked !== edits) return;
      answer.clear();
      fill(answer.status, problem(error));
    }
  });

  function edit() {
    edits += 1;
    answer.expire();
    readInputs();
    update();
  }

  connection.addEventListener("online", update, { signal });
  const form = h(
    "form",
    { class: "fields", oninput: edit, onsubmit: (event) => event.preventDefault() },
    entries.map((entry) => entry.element),
  );
  for (const { element } of entries) carry(element, carried.values);
  update();
  return h(
    "div",
    "halves",
    card(
      "Change any value",
      form,
      answer.glance,
      h("small", {}, schema.columns.length > 0 && "An empty field is a missing value, which the model can take."),
    ),
    answer.element,
  );
}

/** Fills a field as it was in the version before, and remembers it for the next. @param {HTMLElement} element @param {Map<string, string>} values */
function carry(element, values) {
  const control = /** @type {HTMLInputElement | HTMLSelectElement} */ (
    element.querySelector("input, select, textarea")
  );
  const name = element.querySelector("label")?.textContent ?? "";
  const value = values.get(name);
  if (control instanceof HTMLSelectElement && value && ![...control.options].some((each) => each.value === value))
    control.add(new Option(value));
  control.value = value ?? control.value;
  control.addEventListener("input", () => values.set(name, control.value));
}

/**
 * What was typed goes as it is, for the model to read: 80,5 or 22% or $1,200. It goes as a JSON number only where
 * the model would read the text as that number.
 * @param {string} typed @param {string} typical @param {string} decimal
 */
function numberCell(typed, typical, decimal) {
  if (typical && typed === typical.replace(".", decimal)) return Number(typical);
  const isPlain = (decimal === "," ? /^-?\d+$/ : /^-?\d+(\.\d+)?$/).test(typed) && Number.isFinite(Number(typed));
  return isPlain ? Number(typed) : typed || null;
}

/** @param {ColumnSchema} column @param {string} [mark] The model's decimal mark. @returns {Entry} */
function entryOf({ name, kind, common_values: common, typical_value: typical }, mark) {
  if (kind === "number") {
    const decimal = mark || ".";
    const input = h("input", { value: typical.replace(".", decimal), autocomplete: "off", spellcheck: "false" });
    return { element: field(name, input), read: () => numberCell(input.value.trim(), typical, decimal) };
  }
  const choices =
    kind === "boolean" ? ["true", "false"] : kind === "category" && common.length < MOST_COMMON ? common : [];
  const suggestions = h(
    "datalist",
    { id: newId() },
    common.map((value) => h("option", { value })),
  );
  const control = choices.length
    ? select([...choices, ["", "(missing)"]], typical || choices[0])
    : kind === "text"
      ? h("textarea", { rows: 3 })
      : h("input", { value: typical || common[0], list: suggestions.id, placeholder: kind === "date" && "2025-04-03" });
  const element = field(name, control);
  element.append(suggestions);
  element.classList.toggle("wide", kind === "text");
  return { element, read: () => control.value || null };
}

/** @param {number} features @returns {Entry} */
function rowEntry(features) {
  const input = h("textarea", { rows: 4 }, Array(features).fill(0).join(", "));
  const element = field(`${counted(features, "number")}, with commas or spaces between`, input);
  element.classList.add("wide");
  // What is no number goes as text, for the server to name.
  const read = () =>
    input.value
      .split(/[\s,]+/)
      .filter(Boolean)
      .map((word) => (Number.isFinite(Number(word)) ? Number(word) : word));
  return { element, read };
}
