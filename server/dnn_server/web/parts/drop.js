// A place to drop a file or a folder, with buttons that do the same.

import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { zip } from "../lib/zip.js";
import { loading, problem } from "./states.js";

/** @typedef {[path: string, file: File][]} Entries */

/**
 * A folder or several files come as one ZIP.
 * @param {{title: string, hint?: string, folders?: boolean, large?: boolean, accept?: string}} about
 * @param {(file: File) => unknown} take
 */
export function dropZone({ title, hint, folders, large, accept }, take) {
  const status = h("div", "stack");

  /** @param {Promise<Entries> | Entries} found */
  async function receive(found) {
    fill(status, loading("Gathering the files…"));
    try {
      const entries = await found;
      if (!entries.length) throw new Problem("there is no file in that: choose another", "INVALID_INPUT");
      const [[path, file]] = entries;
      const whole =
        entries.length === 1 ? file : await zip(entries, `${path.includes("/") ? path.split("/")[0] : "files"}.zip`);
      fill(status);
      take(whole);
    } catch (error) {
      fill(status, problem(error));
    }
  }

  /** @param {string} text @param {boolean} isFolder */
  function chooser(text, isFolder) {
    const input = h("input", { type: "file", hidden: true, accept, webkitdirectory: isFolder });
    input.addEventListener("change", () => {
      receive([...(input.files ?? [])].map((file) => [file.webkitRelativePath || file.name, file]));
      input.value = ""; // so that the same file can be chosen again
    });
    return [
      input,
      h("button", { type: "button", class: large && !isFolder && "primary", onclick: () => input.click() }, text),
    ];
  }

  const buttons = h("div", "row", chooser("Choose a file", false), folders && chooser("Choose a folder", true));
  const zone = h(
    "div",
    large ? "drop large" : "drop",
    h("strong", {}, title),
    hint && h("p", "soft", hint),
    buttons,
    status,
  );
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    const items = [...(event.dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    receive(Promise.all(items.map(within)).then((lists) => lists.flat()));
  });
  return zone;
}

/** @param {FileSystemEntry | File | null} entry @returns {Promise<Entries>} */
async function within(entry) {
  if (!entry || entry instanceof File) return entry ? [[entry.name, entry]] : [];
  if (entry.isFile) {
    const own = /** @type {FileSystemFileEntry} */ (entry);
    return [[entry.fullPath.slice(1), await new Promise((resolve, reject) => own.file(resolve, reject))]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return found.flat();
    found.push(...(await Promise.all(some.map(within))));
  }
}
