// A drawing or a photograph, beside what the network saw of it.

import { ask, connection, ofModel } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { latest } from "../lib/timing.js";
import { dropZone } from "../parts/drop.js";

import { drawingPad } from "../parts/pad.js";
import { problem } from "../parts/states.js";
import { answerCard } from "./answer.js";

/** @param {ModelContext} context @param {ImageSchema} image */
export function tryPicture({ model, reference, signal }, image) {
  const seen = h("figure", "stack tight");
  const answer = answerCard(model.schema, seen);
  /** @type {(() => Promise<File>) | undefined} */
  let picture;
  let isDrawing = false;
  let strokes = 0;

  const update = latest(async () => {
    const [asked, drawn] = [picture, strokes];
    if (!asked) return;
    try {
      /** @type {Predictions} */
      const found = await ask(ofModel(reference, "predict"), await asked(), {
        query: { seen: true, is_test: true },
        signal,
        headers: { "Content-Type": "image/*" },
      });
      if (asked !== picture) return;
      answer.show(found);
      fill(
        seen,
        h("img", { class: "seen pixels", src: found.seen, alt: "The picture as the network saw it" }),
        h("figcaption", {}, h("small", {}, "What it saw")),
      );
      if (drawn !== strokes) answer.expire(); // the drawing has gone on
    } catch (error) {
      if (signal.aborted || asked !== picture) return;
      reset();
      fill(answer.status, problem(error));
    }
  });

  function reset() {
    answer.clear();
    fill(answer.headline, h("p", "soft", "Draw something, and it appears here."));
  }

  // The server finds ink on any paper. Other models take a picture as it is, and mostly learned light on dark.
  const pad = drawingPad(image.ink_box > 0 || image.colour || image.dark_ink, () => {
    // A function of its own for each drawing, by which a late answer to a cleared one is known.
    if (!isDrawing) begin(() => pad.toFile());
    isDrawing = true;
    strokes += 1;
    answer.expire();
    update();
  });

  /** @param {() => Promise<File>} next */
  function begin(next) {
    picture = next;
    answer.clear();
    answer.expire();
  }

  /** @param {File} file */
  function takePhotograph(file) {
    begin(async () => file);
    isDrawing = false;
    pad.showInstead(file);
    update();
  }

  function clear() {
    picture = undefined;
    isDrawing = false;
    pad.clear();
    reset();
  }

  connection.addEventListener("online", update, { signal });
  reset();
  return h(
    "div",
    "halves",
    h(
      "section",
      "card",
      h("div", "row spread", h("h2", {}, "Draw here"), h("button", { class: "small", onclick: clear }, "Clear")),
      h("div", "row centred", pad.element),
      answer.glance,
      dropZone({ title: "Or drop a photograph", accept: "image/*" }, takePhotograph),
    ),
    answer.element,
  );
}
