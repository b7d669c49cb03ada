// Every setting of a job, made from the server's own description of them.

import { h } from "../lib/dom.js";
import { label, setting } from "../lib/format.js";
import { field, select } from "./controls.js";
import { folded } from "./figures.js";
import { message } from "./states.js";

/** @import {Draft} from "../lib/draft.js" */

const [OF_FILE, OF_SWEEP, OF_NAME] = ["Reading the data", "Try many settings", "The name's other versions"];
/** @type {Record<string, string>} */
const GROUPS = { trials: OF_SWEEP, seconds: OF_SWEEP, space: OF_SWEEP, from_model: OF_NAME, new_schema: OF_NAME };

/** @param {Parameter[]} parameters @param {Draft} draft @param {(isOfFile: boolean) => unknown} changed */
export function settingsForm(parameters, draft, changed) {
  /** @type {Map<string, HTMLInputElement | HTMLSelectElement>} */
  const controls = new Map();
  const groups = Map.groupBy(parameters, (each) => GROUPS[each.name] ?? each["x-group"]);

  /** @param {Parameter} parameter @param {string} group */
  function fieldOf({ name, schema, description }, group) {
    const chosen = group === OF_FILE ? draft.ofFile : group === OF_SWEEP ? draft.ofSweep : draft.settings;
    const value = String(chosen[name] ?? "");
    const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
    const control = choices
      ? select([["", "automatic"], ...choices], value)
      : h("input", { value, autocapitalize: "off" });
    control.addEventListener("change", () => {
      if (control.value) chosen[name] = control.value;
      else delete chosen[name];
      changed(group === OF_FILE);
    });
    controls.set(name, control);
    return field(label(name), control, message(description));
  }

  const sets = [...groups]
    .sort(([a], [b]) => Number(a === OF_NAME) - Number(b === OF_NAME))
    .flatMap(([group, own]) =>
      group && group !== "Columns"
        ? h(
            "fieldset",
            {},
            h("legend", {}, group),
            h(
              "div",
              "fields roomy",
              own.map((each) => fieldOf(each, group)),
            ),
          )
        : [],
    );
  return {
    element: folded("Settings", h("p", "soft", "What you leave empty is chosen from the data."), sets),
    /** @param {string} name @param {string} value */
    set(name, value) {
      const control = controls.get(name);
      if (control) control.value = value;
      control?.dispatchEvent(new Event("change"));
    },
    /** @param {Settings} planned */
    showDefaults(planned) {
      for (const [name, value] of Object.entries(planned)) {
        const control = controls.get(name);
        if (control instanceof HTMLInputElement) control.placeholder = setting(value);
        else if (control && !control.value) control.options[0].text = `automatic (${setting(value)})`;
      }
    },
  };
}
