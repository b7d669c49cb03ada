// Every element is made here, and a string is only ever text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Nested} Content */
/** @typedef {{[place: number]: Content, length: number}} Nested A list of any depth. */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class. Those that start with "on" are listeners.
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return made(document.createElement(tag), attributes, content);
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export function svg(tag, attributes, ...content) {
  return made(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {Element} element @param {Content[]} content */
export function fill(element, ...content) {
  const present = /** @type {Leaf[]} */ (content.flat(Infinity)).filter((each) => each || each === 0);
  element.replaceChildren(...present.map((each) => (each instanceof Node ? each : String(each))));
}

/**
 * The content security policy forbids the style attribute, and not this.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Record<string, string | number>} styles
 */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, String(value));
  return element;
}

let ids = 0;

export function newId() {
  return `id${++ids}`;
}

/** @template {Element} T @param {T} element @param {Attributes | string} attributes @param {Content[]} content */
function made(element, attributes, content) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...content);
  return element;
}
