// Numbers as people read them, spelled exactly as in the text reports (report/units.c and
// common/base/figure.c). Units are decimal. This module imports nothing, so a test can run it alone.

/**
 * As C's `%.Nf`. It rounds an exact tie to the even digit, where toFixed rounds away from zero.
 * @param {number} value
 * @param {number} digits
 */
function fixed(value, digits) {
  const size = Math.abs(value);
  // In binary, only odd multiples of 2^-(digits + 1) lie exactly halfway.
  const isTie = (size * 2 ** (digits + 1)) % 2 === 1;
  const below = Math.floor(size * 10 ** digits);
  const rounded = isTie ? (below + (below % 2)) / 10 ** digits : size;
  return (value < 0 || Object.is(value, -0) ? "-" : "") + rounded.toFixed(digits);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  let size = Math.abs(bytes);
  let power = 0;
  for (; size >= 999.5; power++) size /= 1000;
  if (!power) return `${Math.round(bytes)} B`;
  const digits = size < 9.995 ? 2 : size < 99.95 ? 1 : 0;
  return `${bytes < 0 ? "-" : ""}${fixed(size, digits)} ${" kMGTPE"[power]}B`;
}

/** @param {number} count */
export function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function countOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1000, "s"],
  [60e3, "min"],
  [3600e3, "h"],
  [86400e3, "d"],
];

/** @param {number} ms */
export function formatTime(ms) {
  const size = Math.abs(ms);
  if (size < 1000) return `${ms} ms`;
  if (size < 600e3) return `${fixed(ms / 1000, 2)} s`;
  const larger = size < 3600e3 ? 1 : size < 86400e3 ? 2 : 3;
  const [[smallMs, smallUnit], [largeMs, largeUnit]] = TIME_UNITS.slice(larger - 1);
  const rest = Math.floor((size % largeMs) / smallMs);
  const whole = `${ms < 0 ? "-" : ""}${Math.floor(size / largeMs)} ${largeUnit}`;
  return rest ? `${whole} ${rest} ${smallUnit}` : whole;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  if (!whole) return "";
  const percent = (100 * part) / whole;
  if (percent > 0 && percent < 1) return "<1%";
  return `${part < whole && percent > 99 ? 99 : fixed(percent, 0)}%`;
}
