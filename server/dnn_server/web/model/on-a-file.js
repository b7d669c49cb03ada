// A report that a dropped file replaces.

import { h } from "../lib/dom.js";
import { turns } from "../lib/timing.js";
import { dropZone } from "../parts/drop.js";
import { load } from "../parts/states.js";

/** @import {Content} from "../lib/dom.js" */

/**
 * @param {ModelContext} context
 * @param {{title: string, hint: string}} about
 * @param {(file: File | undefined, signal: AbortSignal) => Promise<Content>} report
 */
export function onAFile({ model, signal, carried }, about, report) {
  const result = h("div", "stack");
  const nextTurn = turns(signal);

  function show(file = carried.file) {
    const turn = nextTurn();
    carried.file = file;
    load(result, turn, () => report(file, turn), file && `Reading ${file.name}…`);
  }

  show();
  return { result, zone: dropZone({ ...about, folders: Boolean(model.schema.image) }, show), again: () => show() };
}
