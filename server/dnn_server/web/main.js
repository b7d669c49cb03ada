// The frame: who is calling, which view the address names, and whether the server is there.

import { call, connection, Problem, token } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { go } from "./lib/places.js";
import { latest, pause, turns } from "./lib/timing.js";
import { chip } from "./parts/display.js";
import { empty, load, message } from "./parts/states.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { modelView } from "./views/model.js";
import { modelsView } from "./views/models.js";
import { tokenView } from "./views/token.js";
import { trainView } from "./views/train.js";

/** @type {Record<string, {title: string, view: View, ofOne?: View, writes?: boolean}>} */
const SECTIONS = {
  models: { title: "Models", view: modelsView, ofOne: modelView },
  train: { title: "Train", view: trainView, writes: true },
  jobs: { title: "Jobs", view: jobsView, ofOne: jobView, writes: true },
};
const [main, nav, about, offline] = ["main", "header nav", "#session", "#offline"].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)),
);
const nextTurn = turns(new AbortController().signal);
/** @type {Session | undefined} */
let session;
let isShown = false; // whether the current view has loaded

async function findSession() {
  const { needs_token } = await call("GET", "health");
  if (needs_token && !token.get()) return undefined;
  /** @type {Answer<"/v1/server">} */
  const server = await call("GET", "v1/server");
  const isAdmin = server.role === "admin";
  return { ...server, needsToken: needs_token, isAdmin, mayWrite: isAdmin && !server.read_only };
}

/** @param {string} current */
function showFrame(current) {
  const offered = Object.entries(SECTIONS).filter(([, section]) => session && (session.mayWrite || !section.writes));
  fill(
    nav,
    offered.map(([name, { title }]) =>
      h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title),
    ),
  );
  fill(
    about,
    session?.read_only && chip("read-only"),
    session && !session.isAdmin && chip("predict only"),
    session?.needsToken && h("button", { class: "small", onclick: forget }, "Forget token"),
  );
}

function forget() {
  token.set("");
  session = undefined;
  go();
}

/** @param {AbortSignal} signal */
async function viewHere(signal) {
  const address = new URL(location.hash.slice(1) || "/", "http://page");
  const [name, id, tab] = address.pathname
    .slice(1)
    .split("/")
    .map((part) => part.replaceAll("%3A", ":").replaceAll("%40", "@"));
  let wasRefused = false;
  session ??= await findSession().catch((error) => {
    if (!(error instanceof Problem && error.reason === "UNAUTHENTICATED")) throw error;
    wasRefused = true;
    return undefined;
  });
  showFrame(name || "models");
  if (!session) return tokenView(wasRefused);
  const section = Object.hasOwn(SECTIONS, name || "models") ? SECTIONS[name || "models"] : undefined;
  const home = h("a", { class: "button", href: "#/models" }, "Go to the models");
  if (!section) return [h("h1", {}, "Not found"), empty("There is no such page", "The address may be mistyped.", home)];
  if (section.writes && !session.mayWrite) {
    const why = session.read_only
      ? "This server is a replica: use the one that writes its models."
      : "It needs the admin token.";
    return [h("h1", {}, section.title), empty("Not on offer here", why, home)];
  }
  return ((id && section.ofOne) || section.view)({ session, signal, id, tab, query: address.searchParams });
}

/** @param {boolean} movesFocus */
async function show(movesFocus) {
  const signal = nextTurn();
  isShown = false;
  await load(main, signal, async () => {
    const content = await viewHere(signal);
    isShown = true;
    return content;
  });
  if (signal.aborted) return;
  if (!main.querySelector("h1")) main.prepend(h("h1", {}, "That did not load"));
  document.title = `${main.querySelector("h1")?.textContent} · dnn`;
  const first = /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"));
  if (first || movesFocus) (first ?? main).focus({ preventScroll: true });
}

const awaitServer = latest(async () => {
  const isBack = () =>
    fetch("health").then(
      (response) => response.ok,
      () => false,
    );
  if (await isBack()) return;
  fill(offline, message("The server does not answer. This page goes on by itself once `dnn serve` is running again."));
  while (!(await isBack())) await pause(1);
  fill(offline);
  if (!isShown) show(false);
  connection.dispatchEvent(new Event("online"));
});

connection.addEventListener("offline", awaitServer);
connection.addEventListener("refused", () => {
  if (!session) return;
  session = undefined;
  show(true);
});
addEventListener("hashchange", () => show(true));
// A file that misses its place must not replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(
    type,
    (event) => /** @type {DragEvent} */ (event).dataTransfer?.types.includes("Files") && event.preventDefault(),
  );
}
show(false);
