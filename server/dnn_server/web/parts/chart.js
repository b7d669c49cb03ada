// Lines and dots, drawn for the width that they have.

import { fill, h, svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { scaleOf, thinned } from "../lib/scales.js";

/** @typedef {[x: number, y: number]} Point */
/**
 * @typedef {object} Plot
 * @property {{name: string, points: Point[], asDots?: boolean}[]} series
 * @property {{name: string, x?: number, y?: number}[]} [marks] Dashed lines.
 * @property {{name: string, points: Point[]}} [band] The outline of an area behind the first series.
 * @property {string} [xName]
 * @property {(value: number) => string} [writeX]
 * @property {(value: number) => string} [writeY]
 * @property {boolean} [mayBeLog]
 * @property {boolean} [isWhole] Whether x counts something.
 */

const TOP = 12;
const RIGHT = 14;
const LETTER_WIDTH = 7;
const FEW_POINTS = 12; // which are marked one by one

/** A tick is a round number, however many digits it has. @param {number} tick */
const exact = (tick) => number(tick, 12);

/** @param {string} name What it shows, for those who cannot see it. @param {Plot} [first] */
export function chart(name, first, height = 260) {
  const picture = svg("svg", { role: "img", "aria-label": name, height });
  const keys = h("div", "row");
  const element = h("div", "chart stack tight", keys, picture);
  let plot = first;

  /** @param {Plot | undefined} next */
  function show(next = plot) {
    plot = next;
    if (!plot || !element.clientWidth) return;
    const lines = plot.series.map((each, place) => h("span", `key c${place % 4}`, each.name));
    fill(keys, (lines.length > 1 || plot.band) && lines, plot.band && h("span", "key band c0", plot.band.name));
    fill(picture, drawn(plot, element.clientWidth, height));
  }

  new ResizeObserver(() => requestAnimationFrame(() => show())).observe(element);
  return { element, show };
}

/** @param {Plot} plot @param {number} width @param {number} height */
function drawn({ series, band, marks = [], xName, writeX = exact, writeY = exact, mayBeLog, isWhole }, width, height) {
  const points = [...series.flatMap((each) => each.points), ...(band?.points ?? [])];
  if (!points.length) return [];
  const bottom = height - (xName ? 40 : 24);
  const ys = [...points.map(([, y]) => y), ...marks.flatMap((mark) => mark.y ?? [])];
  const y = scaleOf(ys, bottom, TOP, { spacing: 45, mayBeLog });
  const left = 12 + LETTER_WIDTH * Math.max(...y.ticks.map((tick) => writeY(tick).length));
  const xs = [...points.map(([x]) => x), ...marks.flatMap((mark) => mark.x ?? [])];
  const widest = Math.max(...scaleOf(xs, 0, 1, { spacing: 1, isWhole }).ticks.map((tick) => writeX(tick).length), 0);
  const x = scaleOf(xs, left, width - RIGHT, { spacing: Math.max(80, 2 * LETTER_WIDTH * widest), isWhole });
  const middle = (left + width) / 2;
  return [
    y.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: width - RIGHT, y1: y.of(tick), y2: y.of(tick) }),
      svg("text", { x: left - 8, y: y.of(tick) + 4, "text-anchor": "end" }, writeY(tick)),
    ]),
    x.ticks.map((tick) =>
      svg(
        "text",
        { x: x.of(tick), y: bottom + 18, "text-anchor": x.of(tick) > width - 40 ? "end" : "middle" },
        writeX(tick),
      ),
    ),
    xName && svg("text", { x: middle, y: height - 4, "text-anchor": "middle" }, xName),
    band && svg("path", { class: "band c0", d: `M${band.points.map(([a, b]) => [x.of(a), y.of(b)]).join("L")}z` }),
    series.flatMap(({ points, asDots }, place) => {
      const pixels = points.map(([a, b]) => /** @type {Point} */ ([x.of(a), y.of(b)]));
      const style = `series c${place % 4}`;
      const dots = () =>
        svg("path", { class: `${style} dots ${asDots ? "cloud" : ""}`, d: pixels.map((at) => `M${at}h0`).join("") });
      if (asDots || !pixels.length) return [dots()];
      return [svg("path", { class: style, d: `M${thinned(pixels).join("L")}` }), pixels.length <= FEW_POINTS && dots()];
    }),
    marks.flatMap((mark) => {
      const [across, down] = [
        mark.x === undefined ? undefined : x.of(mark.x),
        mark.y === undefined ? undefined : y.of(mark.y),
      ];
      const isRight = across === undefined || across > middle;
      const label = {
        x: (across ?? width - RIGHT) + (isRight ? -6 : 6),
        y: down === undefined ? (TOP + bottom) / 2 : down + 15,
      };
      return [
        svg("line", {
          class: "mark",
          x1: across ?? left,
          x2: across ?? width - RIGHT,
          y1: down ?? TOP,
          y2: down ?? bottom,
        }),
        svg("text", { class: "marked", ...label, "text-anchor": isRight ? "end" : "start" }, mark.name),
      ];
    }),
  ];
}
