// A square to draw on, with a mouse, a pen or a finger.

import { h } from "../lib/dom.js";

const SIDE = 320;
const PEN = 20;

/** @param {boolean} isDarkOnLight @param {() => unknown} changed */
export function drawingPad(isDarkOnLight, changed) {
  const element = h("canvas", {
    class: "pad",
    width: SIDE,
    height: SIDE,
    role: "img",
    "aria-label": "A pad to draw on",
  });
  const pen = /** @type {CanvasRenderingContext2D} */ (element.getContext("2d"));
  const [ink, paper] = isDarkOnLight ? ["#000", "#fff"] : ["#fff", "#000"];
  Object.assign(pen, { lineWidth: PEN, lineCap: "round", strokeStyle: ink, fillStyle: paper });
  /** @type {[number, number] | undefined} */
  let last;
  let showsPhotograph = false;

  function clear() {
    pen.fillRect(0, 0, SIDE, SIDE);
    showsPhotograph = false;
  }

  /** @param {PointerEvent} event */
  function drawTo(event) {
    /** @type {[number, number]} */
    const here = [(event.offsetX * SIDE) / element.clientWidth, (event.offsetY * SIDE) / element.clientHeight];
    pen.beginPath();
    pen.moveTo(...(last ?? here));
    pen.lineTo(here[0] + 0.01, here[1]); // a line of no length is not drawn
    pen.stroke();
    if (last) changed();
    last = here;
  }

  element.addEventListener("pointerdown", (event) => {
    if (showsPhotograph) clear();
    element.setPointerCapture(event.pointerId);
    drawTo(event);
  });
  element.addEventListener("pointermove", (event) => last && drawTo(event));
  element.addEventListener("lostpointercapture", () => {
    last = undefined;
    changed();
  });
  clear();
  return {
    element,
    clear,
    /** @returns {Promise<File>} */
    toFile: () => new Promise((resolve) => element.toBlob((blob) => resolve(new File([blob ?? ""], "the drawing")))),
    /** @param {File} file The server may read a format that the browser cannot show. */
    async showInstead(file) {
      const photograph = await createImageBitmap(file).catch(() => undefined);
      clear();
      if (!photograph) return;
      const [width, height] = [photograph.width, photograph.height].map(
        (side) => (side * SIDE) / Math.max(photograph.width, photograph.height),
      );
      pen.drawImage(photograph, (SIDE - width) / 2, (SIDE - height) / 2, width, height);
      showsPhotograph = true;
    },
  };
}
