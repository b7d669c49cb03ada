// One job, as it learns.

import { call, ofJob, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { watch } from "../lib/events.js";
import { counted, duration, number, roundPercent } from "../lib/format.js";
import { modelAt } from "../lib/places.js";
import { JobProgress } from "../lib/progress.js";
import { latest, pause } from "../lib/timing.js";
import { chart } from "../parts/chart.js";
import { action, confirm } from "../parts/controls.js";
import { card, chip, folded, metricList, settingsList, validationScores } from "../parts/display.js";
import { leaderboard } from "../parts/leaderboard.js";
import { loading, message, notices, problem } from "../parts/states.js";

const REDRAW_SECONDS = 0.1;

/** @type {View} */
export async function jobView({ id, signal }) {
  /** @type {Job} */
  const job = await call("GET", ofJob(id), { signal });
  const progress = new JobProgress(job);
  const [state, status, standing, said, trials] = [
    h("span", { role: "status" }),
    ...[1, 2, 3, 4].map(() => h("div", "stack")),
  ];
  const [losses, scores] = [chart("The loss in each epoch"), chart("The validation score in each epoch")];
  const [lossTitle, scoreTitle] = [h("span"), h("span")];
  const cards = [card(lossTitle, losses.element), card(scoreTitle, scores.element)];
  const curves = h("div", "halves even");
  const cancel = action("Cancel", "danger", status, async () => {
    if (await confirm("Cancel this job?", "What it has learned so far is lost.", "Cancel the job"))
      await call("POST", ofJob(id, "cancel"));
  });

  const settings = h("div");
  let shownSettings = job.settings;

  /** @param {Settings | undefined} chosen */
  function showSettings(chosen) {
    shownSettings = chosen;
    fill(settings, settingsList(chosen));
  }

  let showsEnd = false; // whose links must stay put while the earlier events are still coming
  const redraw = latest(async () => {
    if (state.textContent !== progress.state) fill(state, chip(progress.state));
    if (progress.hasEnded) cancel.remove();
    if (!showsEnd) fill(standing, standingOf(progress));
    showsEnd = progress.hasEnded;
    const { encoder } = progress;
    fill(said, notices(progress.notices), encoder && !encoder.is_fallback && h("p", "soft", message(encoder.reason)));
    if (encoder && encoder.settings !== shownSettings) showSettings(encoder.settings);
    fill(
      trials,
      progress.trials.size > 0 &&
        leaderboard(progress.trials, progress.ranking, progress.succeeded?.trial, job.settings?.metric),
    );
    const last = progress.epochs.at(-1);
    if (last && !curves.childElementCount) {
      fill(scoreTitle, last.validation_rmse === undefined ? "Validation accuracy" : "Validation RMSE");
      fill(curves, cards.slice(0, last.validation_loss === undefined ? 1 : 2));
    }
    if (last) {
      fill(lossTitle, `Loss over ${counted(progress.epochs.length, "epoch")}`);
      losses.show(lossPlot(progress));
      scores.show(scorePlot(progress, last.validation_rmse === undefined ? "accuracy" : "rmse"));
    }
    await pause(REDRAW_SECONDS);
  });

  watch(id, signal, (events) => {
    for (const event of events) progress.add(event);
    redraw();
  }).catch((error) => signal.aborted || fill(status, problem(error)));
  showSettings(job.settings);
  redraw();
  return [
    h("div", "row spread", h("div", "row", h("h1", {}, `Training ${job.name}`), state), !progress.hasEnded && cancel),
    status,
    standing,
    curves,
    trials,
    said,
    folded("Settings", settings, h("small", {}, `Job ${job.id}`)),
  ];
}

/** @param {JobProgress} progress */
function standingOf(progress) {
  const { succeeded, failed, started, epochs } = progress;
  const again = h("a", { class: "button", href: "#/train" }, "Back to training");
  if (succeeded) {
    const model = `${succeeded.name}:${succeeded.version}`;
    const fix = succeeded.can_have_thresholds ? "set a threshold on the model" : "train with a weight column";
    return h(
      "section",
      "card",
      h(
        "div",
        "row spread",
        h("h2", {}, `${model} is ready to be called`),
        h("a", { class: "button primary", href: modelAt(model) }, "Try it"),
      ),
      validationScores(succeeded.metrics),
      notices(
        succeeded.neglected.length
          ? [`it hardly ever answers ${succeeded.neglected.join(", ")}: to change that, ${fix}`]
          : [],
      ),
    );
  }
  if (failed) return problem(new Problem(failed.message, failed.reason), again);
  if (progress.state === "cancelled")
    return h("div", "card", h("div", "row spread", "It was cancelled, and published nothing.", again));
  if (progress.state === "queued")
    return h("div", "card", loading(`Waiting: ${progress.waitingBecause || "it starts when a CPU is free"}`));
  if (progress.step) {
    const { stage, done, total } = progress.step;
    const bar = h("progress", { value: done, max: total, "aria-label": stage });
    return h("div", "card", h("p", {}, message(`${stage}: ${roundPercent(done / total)}`)), bar);
  }
  const last = epochs.at(-1);
  if (!last) return h("div", "card", loading(progress.trials.size ? "Trying settings…" : "Learning the first epoch…"));
  const left = progress.secondsLeft();
  const bound = progress.job.settings?.schedule === "adaptive" ? "at most" : "roughly";
  const networks =
    started &&
    `${counted(started.members, "network")} of ${started.layers.join("–")}, on ${counted(started.rows, "row")}`;
  return h(
    "section",
    "card",
    metricList([
      ["Epoch", number(last.number), `of ${number(last.epochs)}`],
      ["Time left", left === undefined ? "…" : duration(left), bound],
      last.validation_loss === undefined
        ? ["Loss", number(last.loss)]
        : ["Validation loss", number(last.validation_loss)],
    ]),
    h("progress", { value: last.number, max: last.epochs, "aria-label": "Epochs" }),
    h("small", {}, networks),
  );
}

/** @param {JobProgress} progress @param {number | undefined} guess */
function marksOf(progress, guess) {
  const kept = progress.keptEpoch;
  return [
    ...(guess === undefined ? [] : [{ name: "constant guess", y: guess }]),
    ...(kept ? [{ name: `kept epoch ${number(kept)}`, x: kept }] : []),
  ];
}

/** @param {JobProgress} progress */
function lossPlot(progress) {
  const series = [
    { name: "validation", points: progress.points("validation_loss") },
    { name: "training", points: progress.points("loss") },
  ];
  const guess = progress.started?.baseline_loss ?? progress.succeeded?.metrics.baseline_loss;
  return {
    series: series.filter((each) => each.points.length),
    marks: marksOf(progress, guess),
    xName: "epoch",
    isWhole: true,
    mayBeLog: true,
  };
}

/** @param {JobProgress} progress @param {"accuracy" | "rmse"} name */
function scorePlot(progress, name) {
  const series = [{ name, points: progress.points(`validation_${name}`) }];
  return {
    series,
    marks: marksOf(progress, undefined),
    xName: "epoch",
    isWhole: true,
    writeY: name === "rmse" ? undefined : roundPercent,
  };
}
