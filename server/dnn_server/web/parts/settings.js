// Every setting of a job, made from the server's own description of them.

import { fill, h } from "../lib/dom.js";
import { label, setting } from "../lib/format.js";
import { afterTyping } from "../lib/timing.js";
import { field, select } from "./controls.js";
import { chip, folded } from "./display.js";
import { message } from "./states.js";

/** @import {Draft} from "../lib/draft.js" */

const [OF_FILE, OF_SWEEP, OF_NAME] = ["Reading the data", "Try many settings", "The name's other versions"];
/** @type {Record<string, string>} */
const GROUPS = { trials: OF_SWEEP, seconds: OF_SWEEP, space: OF_SWEEP, from_model: OF_NAME, new_schema: OF_NAME };

/** @param {Parameter[]} parameters @param {Draft} draft @param {(isOfFile: boolean) => unknown} changed */
export function settingsForm(parameters, draft, changed) {
  /** @type {Map<string, HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement>} */
  const controls = new Map();
  const inForce = h("span");

  /** @param {Parameter} parameter @param {string} group */
  function fieldOf({ name, schema, description }, group) {
    const isList = schema.type === "array";
    const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
    const control = choices
      ? select([["", "automatic"], ...choices], "")
      : h(isList ? "textarea" : "input", { autocapitalize: "off" });
    const settle = afterTyping(() => changed(group === OF_FILE));
    control.addEventListener("input", () => {
      const chosen = group === OF_FILE ? draft.ofFile : group === OF_SWEEP ? draft.ofSweep : draft.settings;
      if (control.value) chosen[name] = isList ? control.value.split("\n").filter(Boolean) : control.value;
      else delete chosen[name];
      settle();
    });
    controls.set(name, control);
    return field(
      label(name),
      control,
      message(isList ? description.replace("May be repeated.", "One on each line.") : description),
    );
  }

  function reset() {
    draft.resetSettings();
    changed(true);
  }

  const groups = [...Map.groupBy(parameters, (each) => GROUPS[each.name] ?? each["x-group"] ?? "")]
    .filter(([group]) => group && group !== "Columns")
    .sort(([a], [b]) => Number(a === OF_NAME) - Number(b === OF_NAME));
  const sets = groups.map(([group, own]) =>
    h(
      "fieldset",
      {},
      h("legend", {}, group),
      h(
        "div",
        "fields roomy",
        own.map((each) => fieldOf(each, group)),
      ),
    ),
  );
  const about = h(
    "div",
    "row spread",
    h("p", "soft", "What you leave empty is chosen from the data."),
    h("button", { class: "small", onclick: reset }, "Reset all"),
  );
  return {
    element: folded([h("span", {}, "Settings"), inForce], about, sets),
    /** Shows the draft's, also while they are folded away. */
    refresh() {
      const chosen = { ...draft.settings, ...draft.ofSweep, ...draft.ofFile };
      for (const [name, control] of controls) {
        if (control !== document.activeElement) control.value = [chosen[name] ?? []].flat().join("\n");
      }
      fill(
        inForce,
        Object.entries(chosen).map(([name, value]) => [" ", chip(`${name}=${setting(value)}`, "alias")]),
      );
    },
    /** @param {Settings} planned */
    showDefaults(planned) {
      for (const [name, value] of Object.entries(planned)) {
        const control = controls.get(name);
        if (control instanceof HTMLInputElement) control.placeholder = setting(value);
        else if (control instanceof HTMLSelectElement && !control.value)
          control.options[0].text = `automatic (${setting(value)})`;
      }
    },
  };
}
