// A photograph or the camera, for a model with a pretrained encoder.

import { ask, ofModel } from "../lib/api.js";
import { fill, h, styled } from "../lib/dom.js";
import { pause, turns } from "../lib/timing.js";
import { hasCamera, openCamera } from "../parts/camera.js";
import { action } from "../parts/controls.js";
import { dropZone } from "../parts/drop.js";
import { problem } from "../parts/states.js";
import { answerCard } from "./answer.js";

const FRAME_SECONDS = 0.2; // between an answer and the next frame

/** @param {ModelContext} context */
export function tryPhotograph({ model, reference, signal }) {
  const answer = answerCard(model.schema);
  const [view, buttons] = [h("figure", "stack tight"), h("div", "row")];
  const nextTurn = turns(signal);
  const button = (/** @type {string} */ text, /** @type {() => unknown} */ onclick) => h("button", { onclick }, text);
  const offerCamera = () => hasCamera && button("Use the camera", () => attempt(film));

  /** @param {File} file @param {AbortSignal} turn @returns {Promise<Predictions>} */
  function predict(file, turn, explain = false) {
    const query = { seen: true, is_test: true, explain };
    return ask(ofModel(reference, "predict"), file, { query, signal: turn, headers: { "Content-Type": "image/*" } });
  }

  /** It ends what came before, the camera too. @param {(turn: AbortSignal) => Promise<void>} step */
  async function attempt(step) {
    const turn = nextTurn();
    fill(view);
    fill(buttons, offerCamera());
    answer.clear();
    answer.expire();
    await step(turn).catch((error) => {
      if (turn.aborted) return;
      nextTurn();
      fill(view);
      fill(buttons, offerCamera());
      answer.clear();
      fill(answer.status, problem(error));
    });
  }

  /** @param {File} file */
  function take(file) {
    attempt(async (turn) => {
      const found = await predict(file, turn);
      const picture = h("img", { class: "photograph", src: found.seen, alt: "The photograph as the network saw it" });
      const why = action("Show where it looked", "", answer.status, async () => {
        const [row] = (await predict(file, turn, true)).predictions;
        fill(view, occlusionMap(picture, row, model.schema));
        fill(buttons, offerCamera());
      });
      answer.show(found);
      fill(view, picture);
      fill(buttons, why, offerCamera());
    });
  }

  /** @param {AbortSignal} turn */
  async function film(turn) {
    const camera = await openCamera(turn);
    fill(view, camera.video);
    fill(
      buttons,
      button("Take this picture", async () => take(await camera.frame())),
    );
    for (;;) {
      answer.show(await predict(await camera.frame(), turn));
      await pause(FRAME_SECONDS, turn);
    }
  }

  fill(buttons, offerCamera());
  fill(answer.headline, h("p", "soft", "Drop a photograph, and its answer appears here."));
  const zone = dropZone({ title: "Drop a photograph", accept: "image/*" }, take);
  const card = h("section", "card", h("h2", {}, "Try a photograph"), view, answer.glance, buttons, zone);
  return h("div", "halves", card, answer.element);
}

/** @param {HTMLElement} picture @param {Predictions["predictions"][0]} row @param {Schema} schema */
function occlusionMap(picture, row, { targets }) {
  const first = (/** @type {any} */ value) => (targets.length > 1 ? value[targets[0]] : value);
  /** @type {number[]} Row after row. */
  const shares = Object.values(first(row.contributions));
  const sum = shares.reduce((total, share) => total + share);
  const largest = Math.max(...shares.map(Math.abs)) || 1;
  const cells = shares.map((share) => styled(h("span"), { opacity: 0.8 * (1 - Math.abs(share) / largest) }));
  const mask = styled(h("div", "mask", cells), { "--side": Math.sqrt(shares.length) });
  return [
    h("div", "masked", picture, mask),
    h(
      "figcaption",
      {},
      h("small", {}, `The brighter a region, the more it ${sum < 0 ? "lowers" : "raises"} ${first(row.explained)}.`),
    ),
  ];
}
