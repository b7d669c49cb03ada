// Numbers, names and times as a person reads them.

export const HEADLINES = ["accuracy", "mase", "rmse"];
const CAPITALS = ["rmse", "mae", "mase", "auc", "r2", "f1"];
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} value */
export function number(value, digits = 4) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(Math.min(2, digits - 1));
  return value.toLocaleString(
    "en",
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

/** With the digits that show a tenth of its doubt. @param {number} value @param {number} doubt */
export function precise(value, doubt) {
  const digits = Math.ceil(Math.log10(Math.abs(value) / doubt)) + 2;
  return number(value, Number.isFinite(digits) ? Math.min(12, Math.max(4, digits)) : 7);
}

/** @param {number} value @param {(value: number) => string} write */
export function signed(value, write) {
  const size = write(Math.abs(value));
  return (/[1-9]/.test(size) ? (value < 0 ? "−" : "+") : "") + size;
}

/** Only a certainty reads as 0% or 100%. @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share < 1 && share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** For an axis. @param {number} share */
export function roundPercent(share) {
  return `${number(100 * share)}%`;
}

/** @param {string} name @param {number} value */
export function formatMetric(name, value) {
  const isShare = /(accuracy|precision|recall|f1|chosen)$/.test(name) && !name.endsWith("average_precision");
  return isShare ? percent(value) : number(value);
}

/** @param {string} name */
export function label(name) {
  const words = name.split("_").map((word) => (CAPITALS.includes(word) ? word.toUpperCase() : word));
  return sentence(words.join(" "));
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 1.5 * size) ?? ["second", 1];
  return counted(Math.max(1, Math.round(seconds / size)), unit);
}

/** @param {string | undefined} time */
export function ago(time) {
  if (!time) return "";
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(Math.max(90, seconds))} ago`;
}

/** @param {Record<string, number>} metrics */
export function constantGuess(metrics) {
  const name = HEADLINES.find((each) => `baseline_${each}` in metrics);
  return name && formatMetric(name, metrics[`baseline_${name}`]);
}

/** The metric that says most about a model. @param {Record<string, number>} metrics @returns {[string, string] | undefined} */
export function headline(metrics) {
  const name = HEADLINES.find((each) => `validation_${each}` in metrics);
  return name
    ? [formatMetric(name, metrics[`validation_${name}`]), CAPITALS.includes(name) ? name.toUpperCase() : name]
    : undefined;
}

/** @param {unknown} value */
export function setting(value) {
  return Array.isArray(value)
    ? value.join(",")
    : typeof value === "number"
      ? String(Number(value.toPrecision(4)))
      : String(value);
}
