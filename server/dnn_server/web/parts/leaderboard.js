// A sweep's trials, as the server ranks them.

import { h } from "../lib/dom.js";
import { counted, label, number, setting } from "../lib/format.js";
import { card, chip, table } from "./display.js";

const MOST_ROWS = 50;

/** @param {Map<number, Trial>} byNumber @param {number[]} ranking @param {number | undefined} winner */
export function leaderboard(byNumber, ranking, winner, metric = "") {
  const trials = [...byNumber.values()];
  const hasScores = trials.some((trial) => trial.score !== undefined);
  const ranked = [
    ...ranking.flatMap((number) => byNumber.get(number) ?? []),
    ...trials.filter(({ state }) => state === "running"),
    ...trials.filter(({ state }) => state !== "running" && state !== "finished"),
  ];
  const shown = ranked.filter(
    (trial, rank) => rank < MOST_ROWS || [1, winner].includes(trial.number) || trial.state === "running",
  );
  const rows = shown.map((trial) => {
    const isDone = trial.state === "finished";
    const varied = Object.entries(trial.settings ?? {}).filter(([, value]) => setting(value));
    return [
      h("span", "whole", `Trial ${trial.number}`),
      trial.number === winner ? chip("published", "alias") : chip(trial.state),
      ...(hasScores ? [trial.score !== undefined && number(trial.score)] : []),
      isDone &&
        h(
          "span",
          "whole",
          number(trial.validation_loss),
          h("small", {}, ` ± ${number(trial.validation_loss_standard_error, 2)}`),
        ),
      h("small", {}, varied.map(([name, value]) => `${name}=${setting(value)}`).join("  ") || "the defaults"),
    ];
  });
  return card(
    `Leaderboard of ${counted(trials.length, "trial")}`,
    winner === 1 && h("p", "soft", "The defaults win: no trial beat their score by more than its standard error."),
    table(
      "Trials",
      ["Trial", "State", ...(hasScores ? [label(metric)] : []), "Validation loss", "Settings"],
      rows,
      "flowing",
    ),
  );
}
