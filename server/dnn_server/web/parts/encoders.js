// The pretrained encoders, and a way to fetch one ahead of training.

import { call, segment } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { action } from "./controls.js";
import { folded, table } from "./display.js";
import { load } from "./states.js";

/** @param {AbortSignal} signal */
export function encodersCard(signal) {
  const [list, status] = [h("div", "stack"), h("div", "stack")];

  async function rows() {
    /** @type {Answer<"/v1/encoders">} */
    const { encoders } = await call("GET", "v1/encoders", { signal });
    const cells = encoders.map(({ name, modality, size, licence, stored }) => [
      name,
      modality,
      `${Math.round(size / 1e6)} MB`,
      licence,
      stored ? "yes" : action("Download", "small", status, () => pull(name)),
    ]);
    return table("Pretrained encoders", ["Encoder", "For", "Size", "Licence", "Stored"], cells);
  }

  /** @param {string} name */
  async function pull(name) {
    await call("POST", `v1/encoders/${segment(name)}/pull`, { signal });
    load(list, signal, rows);
  }

  const about = h("p", "soft", "Photographs and text may get one. A job downloads it when it is first needed.");
  const element = folded("Pretrained encoders", about, list, status);
  element.addEventListener("toggle", () => element.open && load(list, signal, rows));
  return element;
}
