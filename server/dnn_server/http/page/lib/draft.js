// What has been chosen for a job that has not started.

/** @import {Query} from "./api.js" */

export class Draft {
  /** @type {File | undefined} */
  file;
  /** @type {Outline | undefined} */
  outline;
  name = "";
  asImages = true; // if the rows look like them
  /** The parameter that names a column: a kind, or "ignore". @type {Map<string, string>} */
  kinds = new Map();
  /** @type {Query} */
  settings = {};
  /** @type {Query} */
  ofFile = {};
  /** @type {Query} */
  ofSweep = {};
  #target = "";
  #isNamed = false; // by the user

  /** @param {File} file */
  choose(file) {
    this.file = file;
    if (!this.#isNamed)
      this.name =
        file.name
          .split(".")[0]
          .replace(/[^A-Za-z0-9]+/g, "-")
          .replace(/^-|-$/g, "")
          .slice(0, 64) || "model";
  }

  /** @param {string} name */
  rename(name) {
    this.name = name;
    this.#isNamed = Boolean(name);
  }

  /** A choice waits for a file that has its column. */
  get target() {
    return this.#has(this.#target) ? this.#target : "";
  }

  set target(column) {
    this.#target = column;
  }

  get needsTarget() {
    return Boolean(this.outline?.needs_target) && !this.#image;
  }

  get isSweep() {
    return Object.values(this.ofSweep).some(Boolean);
  }

  /** @returns {Query} */
  get query() {
    const named = [...this.kinds].filter(
      ([column, kind]) => kind && this.needsTarget && this.#has(column) && column !== this.target,
    );
    const byKind = [...Map.groupBy(named, ([, kind]) => kind)].map(([kind, pairs]) => [
      kind,
      pairs.map(([column]) => column),
    ]);
    return {
      target: this.needsTarget ? this.target : undefined,
      image: this.#image,
      ...Object.fromEntries(byKind),
      ...this.ofFile,
      ...this.settings,
    };
  }

  get #image() {
    return (this.asImages && this.outline?.image.join("x")) || undefined;
  }

  /** @param {string} name */
  #has(name) {
    return Boolean(this.outline?.columns.some((column) => column.name === name));
  }
}
