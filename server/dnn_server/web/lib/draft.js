// What has been chosen for a job that has not started.

/** @import {Query} from "./api.js" */

export class Draft {
  /** @type {File | undefined} */
  file;
  /** @type {Outline | undefined} */
  outline;
  asImages = true; // if the rows look like them
  /** The parameter that names a column: a type, or "ignore". @type {Map<string, string>} */
  kinds = new Map();
  /** @type {Query} */
  settings = {};
  /** @type {Query} */
  ofFile = {};
  /** @type {Query} */
  ofSweep = {};
  #name = ""; // that the user gave
  #target = "";
  #hasStarted = false;

  /** A file that replaces a bad one keeps every choice. One that follows a job begins afresh. @param {File} file */
  choose(file) {
    if (this.#hasStarted) {
      this.resetSettings();
      this.kinds.clear();
      [this.#name, this.#target, this.#hasStarted] = ["", "", false];
    }
    [this.file, this.outline] = [file, undefined];
    this.#withdrawConsent();
  }

  started() {
    this.#hasStarted = true;
    this.#withdrawConsent();
  }

  resetSettings() {
    [this.settings, this.ofFile, this.ofSweep] = [{}, {}, {}];
  }

  get name() {
    const words = this.file?.name.split(".")[0].match(/[A-Za-z0-9]+/g);
    return this.#name || words?.join("-").slice(0, 64) || "model";
  }

  set name(name) {
    this.#name = name;
    this.#withdrawConsent();
  }

  /** A choice waits for a file that has its column. */
  get target() {
    return this.#has(this.#target) ? this.#target : "";
  }

  set target(column) {
    this.#target = column;
    this.#withdrawConsent();
  }

  get needsTarget() {
    return Boolean(this.outline?.needs_target) && !this.#image;
  }

  get route() {
    return Object.values(this.ofSweep).some((value) => value !== "0") ? "sweep" : "train";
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
      ...(this.route === "sweep" && this.ofSweep),
    };
  }

  get #image() {
    return (this.asImages && this.outline?.image.join("x")) || undefined;
  }

  /** @param {string} name */
  #has(name) {
    return Boolean(this.outline?.columns.some((column) => column.name === name));
  }

  /** Leave to break a name's callers is for one name, file and target. */
  #withdrawConsent() {
    delete this.settings.new_schema;
  }
}
