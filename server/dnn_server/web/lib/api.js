// Calls to the server. The token travels in a header, and is forgotten with the tab.

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */
/** @typedef {{query?: Query, body?: Blob, signal?: AbortSignal, headers?: Record<string, string>}} Options */

const TOKEN = "dnn.token";

/** Tells of "offline" and "online", and of "refused" for a token that does not hold. */
export const connection = new EventTarget();

export class Problem extends Error {
  /** @param {string} detail @param {string} reason @param {string[]} options Those that the detail names. */
  constructor(detail, reason, options = []) {
    super(detail);
    this.reason = reason;
    this.options = options;
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN) ?? "",
  /** @param {string} text */
  set: (text) => (text ? sessionStorage.setItem(TOKEN, text) : sessionStorage.removeItem(TOKEN)),
};

/** @param {string} model @param {string[]} rest */
export function ofModel(model, ...rest) {
  return ["v1/models", ...[model, ...rest].map(segment)].join("/");
}

/** @param {string} job @param {string[]} rest */
export function ofJob(job, ...rest) {
  return ["v1/jobs", segment(job), ...rest].join("/");
}

/** @param {string} text */
export function segment(text) {
  return encodeURIComponent(text).replaceAll("%3A", ":").replaceAll("%40", "@");
}

/** Paths are relative, so that a proxy may serve all under a prefix. @param {string} path @param {Query} query */
export function url(path, query = {}) {
  const address = new URL(path, location.href);
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) address.searchParams.append(name, String(each));
  }
  return address.href;
}

/** @param {string} method @param {string} path @param {Options} options */
export async function request(method, path, { query, body, signal, headers = {} } = {}) {
  const own = token.get() ? { ...headers, Authorization: `Bearer ${token.get()}` } : headers;
  // The browser would report a file that has changed as it does a server that is gone.
  await body
    ?.slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Problem("the file was changed or moved after you chose it: choose it again", "INVALID_INPUT");
    });
  const response = await fetch(url(path, query), { method, body, signal, headers: own }).catch((error) => {
    throw signal?.aborted ? error : unreachable();
  });
  if (response.ok) return response;
  const found = await response.json().catch(() => undefined);
  if (!found?.reason) {
    throw response.status >= 502 ? unreachable() : new Problem(`the server answered ${response.status}`, "INTERNAL");
  }
  if (response.status === 401) connection.dispatchEvent(new Event("refused"));
  throw new Problem(found.detail, found.reason, found.options);
}

/** @param {string} method @param {string} path @param {Options} [options] @returns {Promise<any>} */
export async function call(method, path, options) {
  return (await request(method, path, options)).json();
}

/** A file's content tells its format, whatever the browser takes it for. @param {string} path @param {File} file @param {Options} options */
export function send(path, file, { query, signal, headers = { "Content-Type": "application/octet-stream" } } = {}) {
  return request("POST", path, { query: { filename: file.name, ...query }, body: file, signal, headers });
}

/** @param {string} path @param {File} file @param {Options} [options] @returns {Promise<any>} */
export async function ask(path, file, options) {
  return (await send(path, file, options)).json();
}

/** Every page of a list. @param {string} path @param {string} key @param {AbortSignal} signal @returns {Promise<any[]>} */
export async function all(path, key, signal) {
  const items = [];
  let page_token;
  do {
    const page = await call("GET", path, { query: { page_size: 1000, page_token }, signal });
    items.push(...page[key]);
    page_token = page.next_page_token;
  } while (page_token);
  return items;
}

export function unreachable() {
  connection.dispatchEvent(new Event("offline"));
  return new Problem("the server does not answer: check that `dnn serve` is running", "UNAVAILABLE");
}
