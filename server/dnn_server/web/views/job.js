// One job, as it learns.

import { call, ofJob, Problem } from "../lib/api.js";
import { Course } from "../lib/course.js";
import { fill, h } from "../lib/dom.js";
import { watch } from "../lib/events.js";
import { counted, duration, number, roundPercent } from "../lib/format.js";
import { modelAt } from "../lib/places.js";
import { latest, pause } from "../lib/timing.js";
import { chart } from "../parts/chart.js";
import { action, confirm } from "../parts/controls.js";
import { card, chip, figures, folded, settingsList, validationScores } from "../parts/figures.js";
import { leaderboard } from "../parts/leaderboard.js";
import { loading, notices, problem } from "../parts/states.js";

const REDRAW_SECONDS = 0.1;

/** @type {View} */
export async function jobView({ id, signal }) {
  /** @type {Job} */
  const job = await call("GET", ofJob(id), { signal });
  const course = new Course(job);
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

  let showsEnd = false; // whose links must stay put while the earlier events are still coming
  const redraw = latest(async () => {
    if (state.textContent !== course.state) fill(state, chip(course.state));
    if (course.hasEnded) cancel.remove();
    if (!showsEnd) fill(standing, standingOf(course));
    showsEnd = course.hasEnded;
    fill(said, notices(course.notices));
    fill(
      trials,
      course.trials.size > 0 && leaderboard(course.trials, course.ranking, course.succeeded?.trial, job.settings?.metric),
    );
    const last = course.epochs.at(-1);
    if (last && !curves.childElementCount) {
      fill(scoreTitle, last.validation_rmse === undefined ? "Validation accuracy" : "Validation RMSE");
      fill(curves, cards.slice(0, last.validation_loss === undefined ? 1 : 2));
    }
    if (last) {
      fill(lossTitle, `Loss over ${counted(course.epochs.length, "epoch")}`);
      losses.show(lossPlot(course));
      scores.show(scorePlot(course, last.validation_rmse === undefined ? "accuracy" : "rmse"));
    }
    await pause(REDRAW_SECONDS);
  });

  watch(id, signal, (events) => {
    for (const event of events) course.add(event);
    redraw();
  }).catch((error) => signal.aborted || fill(status, problem(error)));
  redraw();
  return [
    h("div", "row spread", h("div", "row", h("h1", {}, `Training ${job.name}`), state), !course.hasEnded && cancel),
    status,
    standing,
    curves,
    trials,
    said,
    folded("Settings", settingsList(job.settings), h("small", {}, `Job ${job.id}`)),
  ];
}

/** @param {Course} course */
function standingOf(course) {
  const { succeeded, failed, started, epochs } = course;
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
  if (course.state === "cancelled")
    return h("div", "card", h("div", "row spread", "It was cancelled, and published nothing.", again));
  if (course.state === "queued")
    return h("div", "card", loading(`Waiting: ${course.waitingBecause || "it starts when a CPU is free"}`));
  const last = epochs.at(-1);
  if (!last) return h("div", "card", loading(course.trials.size ? "Trying settings…" : "Learning the first epoch…"));
  const left = course.secondsLeft();
  const bound = course.job.settings?.schedule === "adaptive" ? "at most" : "roughly";
  const networks =
    started &&
    `${counted(started.members, "network")} of ${started.layers.join("–")}, on ${counted(started.rows, "row")}`;
  return h(
    "section",
    "card",
    figures([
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

/** @param {Course} course @param {number | undefined} guess */
function marksOf(course, guess) {
  const kept = course.keptEpoch;
  return [
    ...(guess === undefined ? [] : [{ name: "constant guess", y: guess }]),
    ...(kept ? [{ name: `kept epoch ${number(kept)}`, x: kept }] : []),
  ];
}

/** @param {Course} course */
function lossPlot(course) {
  const series = [
    { name: "validation", points: course.points("validation_loss") },
    { name: "training", points: course.points("loss") },
  ];
  const guess = course.started?.baseline_loss ?? course.succeeded?.metrics.baseline_loss;
  return {
    series: series.filter((each) => each.points.length),
    marks: marksOf(course, guess),
    xName: "epoch",
    isWhole: true,
    mayBeLog: true,
  };
}

/** @param {Course} course @param {"accuracy" | "rmse"} name */
function scorePlot(course, name) {
  const series = [{ name, points: course.points(`validation_${name}`) }];
  return {
    series,
    marks: marksOf(course, undefined),
    xName: "epoch",
    isWhole: true,
    writeY: name === "rmse" ? undefined : roundPercent,
  };
}
