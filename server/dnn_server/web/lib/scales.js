// From values to pixels.

const LOG_FROM = 30; // the largest value over the smallest

/**
 * @param {number[]} values
 * @param {number} from The pixel of the smallest.
 * @param {number} to
 * @param {{spacing: number, mayBeLog?: boolean, isWhole?: boolean}} options `spacing` is the least between ticks.
 */
export function scaleOf(values, from, to, { spacing, mayBeLog, isWhole }) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  if (low === high)
    [low, high] = [low - (isWhole ? 1 : Math.abs(low) / 10 || 1), high + (isWhole ? 1 : Math.abs(high) / 10 || 1)];
  const most = Math.max(2, Math.abs(to - from) / spacing);
  const isLog = mayBeLog && low > 0 && high / low > LOG_FROM;
  const warp = isLog ? Math.log : (/** @type {number} */ value) => value;
  return {
    ticks: isLog ? powers(low, high, most) : multiples(low, high, most, isWhole ? 1 : 0),
    /** @param {number} value */
    of: (value) => Math.round(10 * (from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low)))) / 10,
  };
}

/** Only the lowest and the highest point in each column of pixels. @param {[number, number][]} pixels */
export function thinned(pixels) {
  const columns = Map.groupBy(pixels, ([x]) => Math.round(x));
  return [...columns.values()].flatMap((column) => {
    const low = column.reduce((a, b) => (b[1] < a[1] ? b : a));
    const high = column.reduce((a, b) => (b[1] > a[1] ? b : a));
    return column.filter((point) => point === low || point === high);
  });
}

/** @param {number} low @param {number} high @param {number} most @param {number} least Step. */
function multiples(low, high, most, least) {
  const rough = Math.max(least, (high - low) / (most + 1));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, place) => (first + place) * step || 0);
}

/** @param {number} low @param {number} high @param {number} most */
function powers(low, high, most) {
  const tens = multiples(Math.log10(low), Math.log10(high), most, 1).map((power) => 10 ** power);
  const threes = tens.length > most / 2 ? [] : [tens[0] * 0.3, ...tens.map((ten) => 3 * ten)];
  return [...tens, ...threes.filter((tick) => low <= tick && tick <= high)];
}
