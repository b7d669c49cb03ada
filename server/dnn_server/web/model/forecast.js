// The next periods of a series, after its latest ones and within their interval.

import { ask, call, ofModel } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { chart } from "../parts/chart.js";
import { field, select } from "../parts/controls.js";
import { card, table } from "../parts/display.js";
import { notices } from "../parts/states.js";
import { onAFile } from "./on-a-file.js";

const INTERVAL = 0.9;

/** @type {Tab} */
export function forecastTab(context) {
  const path = ofModel(context.reference, "forecast");
  const about = { title: "Forecast from newer rows", hint: "The model is not changed." };
  const { result, zone } = onAFile(context, about, async (file, signal) => {
    /** @param {{interval?: number}} query @returns {Promise<Forecast>} */
    const get = (query) => (file ? ask(path, file, { signal, query }) : call("GET", path, { signal, query }));
    // A short series has no interval.
    const found = await get({ interval: INTERVAL }).catch(() => get({}));
    const shown = h("div", "stack");
    const names = found.series.map(({ key }, place) => /** @type {[string, string]} */ ([`${place}`, key.join(", ")]));
    const chooser = select(names, "0");
    const show = () => fill(shown, ofSeries(found, found.series[Number(chooser.value)]));
    chooser.addEventListener("change", show);
    show();
    return card(
      `${found.target}, ${counted(found.series[0].times.length, "period")} ahead`,
      found.series_columns.length > 0 && field(found.series_columns.join(", "), chooser),
      notices(found.notices),
      shown,
    );
  });
  return [result, zone];
}

/** @param {Forecast} forecast @param {Forecast["series"][0]} series */
function ofSeries({ target, time, interval }, { times, values, lower, upper, past_times, past_values }) {
  // Periods are drawn evenly, by their place among these.
  const labels = [...past_times, ...times].map((each) => each.replace("T", " ").replace(/(:\d\d):00$/, "$1"));
  const from = (/** @type {number} */ start, /** @type {number[]} */ ys) =>
    ys.map((y, place) => /** @type {[number, number]} */ ([start + place, y]));
  const [now, bounds] = [past_times.length, interval ? ["Lower", "Upper"] : []];
  const picture = chart(`The forecast of ${target}`, {
    series: [
      { name: "Forecast", points: from(now, values) },
      ...(now ? [{ name: "History", points: from(0, past_values) }] : []),
    ],
    band: interval
      ? { name: `${100 * interval}% interval`, points: [...from(now, lower), ...from(now, upper).reverse()] }
      : undefined,
    writeX: (place) => labels[place] ?? "",
    isWhole: true,
  });
  const columns = interval ? [values, lower, upper] : [values];
  const rows = times.map((_, place) => [labels[now + place], ...columns.map((column) => number(column[place]))]);
  return [picture.element, table("The forecast", [time, "Forecast", ...bounds], rows)];
}
