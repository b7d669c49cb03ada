// A file's columns: what each was taken for, or why it is left out, and a way to correct that.

import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { select } from "./controls.js";
import { card, chip, table } from "./display.js";
import { message } from "./states.js";

/** @import {Draft} from "../lib/draft.js" */

const MOST_ROWS = 300;

/** @param {Draft} draft @param {string[]} kinds The parameters that name a column. @param {() => unknown} changed */
export function columnsCard(draft, kinds, changed) {
  const all = draft.outline?.columns ?? [];
  const rows = all.slice(0, MOST_ROWS).map((column) => {
    /** @type {[string, string][]} */
    const options = kinds.map((kind) => [kind, kind === "ignore" ? "leave out" : kind]);
    const kind = select([["", "automatic"], ...options], draft.kinds.get(column.name) ?? "", {
      "aria-label": `Type of ${column.name}`,
    });
    kind.addEventListener("change", () => {
      draft.kinds.set(column.name, kind.value);
      changed();
    });
    return { column, kind, remark: h("span") };
  });

  /** @param {Summary} [understood] */
  function show(understood) {
    const [used, leftOut] = [understood?.kinds, understood?.left_out].map(
      (each) => new Map(Object.entries(each ?? {})),
    );
    for (const { column, kind, remark } of rows) {
      const why = leftOut.get(column.name);
      kind.hidden = column.name === draft.target;
      if (kind.hidden) fill(remark, chip("to predict", "alias"));
      else if (why) fill(remark, chip("left out", "failed"), " ", message(why));
      else fill(remark, used.get(column.name) ?? h("span", "soft", column.kind));
    }
  }

  const cells = rows.map(({ column, kind, remark }) => [
    column.name,
    kind,
    remark,
    h("small", {}, column.examples.join(" · ")),
  ]);
  const element = card(
    counted(all.length, "column"),
    table("Columns", ["Column", "Type", "Understood as", "Examples"], cells, "flowing"),
    all.length > MOST_ROWS &&
      h("small", {}, `These are the first ${MOST_ROWS}. The others are used as the server finds best.`),
  );
  return { element, show };
}
