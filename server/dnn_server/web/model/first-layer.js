// What each unit of an image model's first layer looks for.

import { call, ofModel } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { card } from "../parts/display.js";
import { load } from "../parts/states.js";

const MOST_UNITS = 48;
const UNASKED_WEIGHTS = 1_000_000; // more are fetched only on request
const [POSITIVE, NEGATIVE, NONE] = [
  [194, 65, 12],
  [67, 56, 202],
  [247, 247, 250],
];

/** @param {ModelContext} context @param {ImageSchema} image */
export function firstLayer({ model, reference, signal }, image) {
  const place = h("div", "stack");
  const array = `${(model.settings?.members ?? 1) > 1 ? "members.0." : ""}layers.0.weight`;

  async function units() {
    /** @type {{shape: number[], values: number[]}} */
    const { shape, values } = (await call("GET", ofModel(reference, "weights"), { query: { array }, signal }))[array];
    const all = Array.from({ length: shape[0] }, (_, unit) => values.slice(unit * shape[1], (unit + 1) * shape[1]));
    const strengths = new Map(all.map((weights) => [weights, weights.reduce((sum, weight) => sum + weight ** 2, 0)]));
    const shown = all.sort((a, b) => (strengths.get(b) ?? 0) - (strengths.get(a) ?? 0)).slice(0, MOST_UNITS);
    const key = image.colour ? "Grey is no weight." : "Ink on orange excites a unit, and ink on blue calms it.";
    return [
      h(
        "p",
        "soft",
        `${shown.length < all.length ? `The ${shown.length} strongest of its ` : "Its "}${counted(all.length, "unit")}. ${key}`,
      ),
      h(
        "div",
        { class: "units", role: "img", "aria-label": "The weights of each unit, as a picture" },
        shown.map((weights) => tile(weights, image)),
      ),
    ];
  }

  const show = () => load(place, signal, units);
  if (model.layers[0] * model.layers[1] <= UNASKED_WEIGHTS) show();
  else place.append(h("div", {}, h("button", { onclick: show }, "Fetch the weights")));
  return card("What its first layer learned", place);
}

/** @param {number[]} weights @param {ImageSchema} image */
function tile(weights, { width, height, colour }) {
  const largest = weights.reduce((most, weight) => Math.max(most, Math.abs(weight)), 1e-30);
  const pixels = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) {
    const share = weights[at] / largest;
    const channels = NONE.map((none, channel) =>
      colour
        ? 128 + (127 * weights[3 * at + channel]) / largest
        : none + Math.abs(share) * ((share > 0 ? POSITIVE : NEGATIVE)[channel] - none),
    );
    pixels.data.set([...channels, 255], 4 * at);
  }
  const canvas = h("canvas", { class: "pixels", width, height });
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
  return canvas;
}
