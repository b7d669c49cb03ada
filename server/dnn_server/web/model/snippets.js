// The page's call, as a program would make it.

import { ofModel, url } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { card } from "../parts/display.js";

const PICTURE = "picture.png";

/** @param {ModelContext} context */
export function snippets({ session, model, reference }) {
  const code = h("code");
  const copied = h("small", { role: "status" });
  const grpc = `${location.hostname}:${session.grpc_port}`;
  const isPlain = location.protocol === "http:";
  const header = session.needsToken ? ' -H "authorization: Bearer $DNN_TOKEN"' : "";
  /** Undefined for a picture. @type {unknown} */
  let inputs;
  /** @type {Extras} */
  let extras = {};

  /** @type {Record<string, () => string>} */
  const writers = {
    curl() {
      const body = inputs ? `--json ${quoted(JSON.stringify(inputs))}` : `--data-binary @${PICTURE}`;
      return `curl${header} ${quoted(url(ofModel(reference, "predict"), extras))} \\\n  ${body}`;
    },
    Python() {
      const options = Object.entries(extras)
        .flatMap(([name, value]) => (value ? `, ${name}=${python(value)}` : []))
        .join("");
      const rows = inputs && !Array.isArray(inputs) ? [inputs] : (inputs ?? PICTURE);
      const client = `Client(${python(`${isPlain ? "grpc" : "grpcs"}://${grpc}`)})`;
      const remark = session.needsToken ? "  # it takes the token from DNN_TOKEN" : "";
      return `from dnn_client import Client\n\nwith ${client} as client:${remark}\n    print(client.predict(${python(reference)}, ${python(rows)}${options}))`;
    },
    grpcurl() {
      const data = inputs ? (Array.isArray(inputs) ? { rows: inputs } : { records: [inputs] }) : { pictures: ["\0"] };
      const request = quoted(JSON.stringify({ model: reference, inputs: data, ...extras }));
      const whole = inputs ? request : request.replace("\\u0000", () => `'"$(base64 < ${PICTURE} | tr -d '\\n')"'`);
      return `grpcurl${isPlain ? " -plaintext" : ""}${header} -d ${whole} \\\n  ${grpc} dnn.v1.DnnService/Predict`;
    },
  };
  let chosen = "curl";
  const buttons = Object.keys(writers).map((name) => h("button", { class: "small", onclick: () => draw(name) }, name));

  function draw(name = chosen) {
    chosen = name;
    for (const button of buttons) button.ariaPressed = String(button.textContent === name);
    fill(code, writers[name]());
    fill(copied);
  }

  async function copy() {
    getSelection()?.selectAllChildren(code);
    // Browsers have a clipboard only for pages on localhost or with TLS.
    const isCopied = await navigator.clipboard?.writeText(code.textContent ?? "").then(
      () => true,
      () => false,
    );
    fill(copied, isCopied ? "Copied" : "Selected: now copy it");
  }

  draw();
  const bar = h(
    "div",
    "row spread",
    h("div", "row", buttons),
    h("div", "row", copied, h("button", { class: "small", onclick: copy }, "Copy")),
  );
  return {
    element: card(
      "The same call, from a program",
      bar,
      h("pre", { tabindex: 0 }, code),
      h("small", {}, `It names this version. To follow promotions, call ${model.name}@prod.`),
    ),
    /** @param {unknown} newInputs @param {Extras} newExtras */
    show(newInputs, newExtras) {
      [inputs, extras] = [newInputs, newExtras];
      draw();
    },
  };
}

/** For a shell. @param {string} text */
function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {unknown} value @returns {string} */
function python(value) {
  if (value === null || typeof value === "boolean") return value === null ? "None" : value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([name, each]) => `${python(name)}: ${python(each)}`)
    .join(", ")}}`;
}
