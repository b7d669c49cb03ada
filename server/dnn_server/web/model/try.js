// Asking a model: by a form or a picture, by a whole file, and from a program.

import { ofModel, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { turns } from "../lib/timing.js";
import { save } from "../parts/controls.js";
import { card } from "../parts/display.js";
import { dropZone } from "../parts/drop.js";
import { load, notices } from "../parts/states.js";
import { firstLayer } from "./first-layer.js";
import { snippets } from "./snippets.js";
import { tryForm } from "./try-form.js";
import { tryPhotograph } from "./try-photograph.js";
import { tryPicture } from "./try-picture.js";

const BINARY_ENDINGS = [
  ["parquet", "parquet"],
  ["spreadsheetml", "xlsx"],
];

/** @type {Tab} */
export function tryTab(context) {
  const code = snippets(context);
  const { image, encoder } = context.model.schema;
  return [
    !image
      ? tryForm(context, code.show)
      : encoder && !image.ink_box
        ? tryPhotograph(context)
        : tryPicture(context, image),
    image && !encoder && context.session.isAdmin && firstLayer(context, image),
    h("div", "halves", wholeFile(context), code.element),
  ];
}

/** @param {ModelContext} context */
function wholeFile({ model, reference, signal }) {
  const result = h("div", "stack");
  const nextTurn = turns(signal);
  const { image, columns, encoder } = model.schema;

  /** @param {File} file */
  function answer(file) {
    const turn = nextTurn();
    const query = { format: "input", keep: columns.length ? "*" : undefined };
    load(
      result,
      turn,
      async () => {
        const response = await send(ofModel(reference, "predict"), file, { query, signal: turn });
        const content = await response.blob();
        const binary = BINARY_ENDINGS.find(([media]) => content.type.includes(media))?.[1];
        const name = `${file.name.split(".")[0]}-answers.${binary ?? (/\.tsv$/i.test(file.name) ? "tsv" : "csv")}`;
        const lines = (await content.slice(0, 2000).text()).split("\n").slice(0, 4);
        save(content, name);
        return [
          h(
            "div",
            "row spread done",
            `Saved as ${name}`,
            h("button", { class: "small", onclick: () => save(content, name) }, "Save again"),
          ),
          !binary && h("pre", { tabindex: 0 }, lines.join("\n")),
          notices(JSON.parse(response.headers.get("Dnn-Notices") ?? "[]")),
        ];
      },
      `Answering ${file.name}…`,
    );
  }

  const ofPictures = encoder ? "Drop a folder of pictures" : "Drop a table of pixels, or a folder of pictures";
  const title = image ? ofPictures : "Drop a table";
  return card(
    "Answer a whole file",
    dropZone(
      { title, hint: "It comes back in its own form, with an answer in each row.", folders: Boolean(image) },
      answer,
    ),
    result,
  );
}
