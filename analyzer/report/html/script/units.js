// What the views can measure in this recording, and how its amounts and messages are worded.
import { formatMoment } from "./clock.js";
import { data, hasScan, isDiff, summary } from "./data.js";
import { formatBytes, formatCount } from "./figures.js";

/** @import { Cost } from "./data.js" */

/**
 * What the views measure: a cost, or the bytes that were live at a moment.
 * @typedef {object} Measure
 * @property {string} id In the address.
 * @property {Cost} cost
 * @property {number} [moment]
 * @property {string} label
 * @property {string} meaning
 * @property {boolean} isBytes
 * @property {boolean} isChange It is a difference between two recordings.
 */

export const MEASURED = summary.pages_as_heap ? "mapped" : "heap";
const BLOCKS = summary.pages_as_heap ? "mappings" : "allocations";
const endsEarly = data.endsEarly || summary.pages_as_heap;

/** @type {Measure[]} */
export const COSTS = /** @type {[Cost, string, string][]} */ ([
  [
    "peak_bytes",
    "Peak",
    summary.pages_as_heap
      ? "bytes mapped when most was mapped"
      : "bytes live when the heap was largest",
  ],
  ["allocations", "Calls", `${BLOCKS} made`],
  ["allocated_bytes", "Allocated", "bytes asked for in all"],
  ["temporary", "Temporary", `${BLOCKS} released at once`],
  ["temporary_bytes", "Temporary bytes", "bytes released at once"],
  endsEarly
    ? ["leaked_bytes", "Live", "bytes not released by the end"]
    : ["leaked_bytes", "Leaked", "bytes never released"],
  ...(hasScan ? [["unreachable_bytes", "Unreachable", "bytes with no pointer"]] : []),
]).map(([cost, label, meaning]) => ({
  id: cost,
  cost,
  label,
  meaning,
  isBytes: cost.endsWith("_bytes"),
  isChange: isDiff,
}));

/** @param {Cost} cost */
export function measureOf(cost) {
  return COSTS.find((measure) => measure.cost === cost) ?? COSTS[0];
}

/** @type {Measure[]} */
export const MOMENTS = data.moments.map(({ ms }, moment) => ({
  // Several moments can fall in one millisecond.
  id: `${ms}ms${"_".repeat(data.moments.slice(0, moment).filter((other) => other.ms === ms).length)}`,
  cost: "leaked_bytes",
  moment,
  label: `Live at ${formatMoment(ms)}`,
  meaning: isDiff ? "bytes live then, in the newer recording" : "bytes live at that moment",
  isBytes: true,
  isChange: false,
}));

/** For bytes that are never a change, even in a diff. */
export const HEAP_BYTES = { ...COSTS[0], isChange: false };

/**
 * What every share is a share of. As in the text reports, a filter on stacks leaves it as it was.
 * @param {Measure} measure
 */
export function wholeOf({ cost, moment }) {
  return moment === undefined ? data.totals[cost] : data.moments[moment].live;
}

/**
 * Marks an estimate with ~, and growth with +.
 * @param {Measure} measure
 * @param {number} amount
 */
export function formatAmount(measure, amount) {
  const prefix =
    (summary.estimated && amount ? "~" : "") + (measure.isChange && amount > 0 ? "+" : "");
  return prefix + (measure.isBytes ? formatBytes(amount) : formatCount(amount));
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} text */
export function asSentence(text) {
  return text
    .replace(
      /^[a-z]+(?=[ ,'-]|: )(?<!heaptrac[ek]|glibc|alloc)/,
      (word) => word[0].toUpperCase() + word.slice(1),
    )
    .replace(/\.?$/, ".");
}
