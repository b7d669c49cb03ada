// The page's own addresses.

import { segment } from "./api.js";

/** @param {string} model */
export const modelAt = (model, tab = "try") => `#/models/${segment(model)}/${tab}`;

/** @param {string} job */
export const jobAt = (job) => `#/jobs/${segment(job)}`;

/** Shows an address anew, even if it is the current one. */
export function go(address = location.hash) {
  if (address === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}

/** After an action, unless the user has left its view meanwhile. @param {AbortSignal} signal @param {string} address */
export function goOn(signal, address) {
  if (!signal.aborted) go(address);
}
