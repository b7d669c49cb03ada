// Jobs, a page at a time, kept up to date.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, counted, headline } from "../lib/format.js";
import { jobAt } from "../lib/places.js";
import { pause } from "../lib/timing.js";
import { chip, table } from "../parts/display.js";
import { empty } from "../parts/states.js";

const PAGE_SIZE = 50;
const REFRESH_SECONDS = 2;

/** @type {View} */
export async function jobsView({ signal, query }) {
  const page_token = query.get("before") ?? undefined;
  const list = h("div", "stack");
  let shown = "";

  async function refresh() {
    /** @type {Answer<"/v1/jobs">} */
    const { jobs, next_page_token } = await call("GET", "v1/jobs", {
      query: { page_size: PAGE_SIZE, page_token },
      signal,
    });
    const state = JSON.stringify(jobs.map((job) => [job.id, job.sequence, ago(job.created)]));
    if (state === shown) return;
    shown = state;
    const focused = list.contains(document.activeElement) ? document.activeElement?.getAttribute("href") : undefined;
    const scrolled = list.querySelector(".scroll")?.scrollLeft ?? 0;
    fill(
      list,
      jobs.length
        ? h("div", "card", table("Jobs", ["Model", "State", "Result", "Started"], jobs.map(row), "flowing"))
        : empty(
            "No jobs yet",
            "A job trains a model, and goes on when you close this page.",
            h("a", { class: "button primary", href: "#/train" }, "Train a model"),
          ),
      h(
        "div",
        "row",
        page_token && h("a", { class: "button", href: "#/jobs" }, "Newest"),
        next_page_token && h("a", { class: "button", href: `#/jobs?before=${next_page_token}` }, "Older"),
      ),
    );
    list.querySelector(".scroll")?.scrollTo(scrolled, 0);
    if (focused !== undefined)
      /** @type {HTMLElement | null} */ (list.querySelector(focused ? `[href="${focused}"]` : ".scroll"))?.focus({
        preventScroll: true,
      });
  }

  async function keepFresh() {
    for (await pause(REFRESH_SECONDS); !signal.aborted; await pause(REFRESH_SECONDS)) {
      if (!document.hidden) await refresh().catch(() => {}); // the frame says when the server is gone
    }
  }

  await refresh();
  keepFresh();
  return [h("h1", {}, "Jobs"), list];
}

/** @param {Job} job */
function row(job) {
  const name = job.succeeded ? `${job.name}:${job.succeeded.version}` : job.name;
  return [
    h("a", { href: jobAt(job.id) }, name),
    chip(job.state),
    result(job),
    h("span", "soft whole", ago(job.created)),
  ];
}

/** @param {Job} job */
function result({ state, succeeded, failed, latest_epoch: epoch, ended_trials, waiting_because }) {
  if (succeeded) return headline(succeeded.metrics)?.join(" ");
  if (failed) return failed.reason.toLowerCase().replaceAll("_", " ");
  if (state === "running" && epoch)
    return h("progress", { value: epoch.number, max: epoch.epochs, "aria-label": "Epochs" });
  return ended_trials ? counted(ended_trials, "trial") : waiting_because;
}
