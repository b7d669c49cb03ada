// Asks for a token.

import { Problem, token } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/places.js";
import { field } from "../parts/controls.js";
import { message, problem } from "../parts/states.js";

/** @param {boolean} wasRefused */
export function tokenView(wasRefused) {
  token.set("");
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    go();
  }

  return h(
    "form",
    { class: "card narrow", onsubmit },
    h("h1", {}, "This server needs a token"),
    h(
      "p",
      "soft",
      message(
        "On its machine, `dnn token` prints the one that may do everything, and `dnn token --role predict` the one that may only predict.",
      ),
    ),
    wasRefused &&
      problem(new Problem("the server does not know that token: check that all of it was copied", "UNAUTHENTICATED")),
    field("Token", input, "This tab keeps it until you close it."),
    h("button", "primary", "Go on"),
  );
}
