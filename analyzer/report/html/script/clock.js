// The run's clock: where it begins and ends, and how its moments and axes are labelled. A rotated
// run shows times of day, in the analyzer's time zone, as its messages do. Any other shows the time
// since its start.
import { data, isDiff, summary } from "./data.js";
import { formatTime } from "./figures.js";

const MINUTE_MS = 60e3;
const DAY_MS = 86400e3;
const TICK_STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * 1000, count * MINUTE_MS]),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 60 * MINUTE_MS),
  ...[1, 2, 5, 10, 20, 50, 100].map((days) => days * DAY_MS),
].sort((a, b) => a - b);

const [firstMs, lastMs] = [
  data.points[0]?.ms ?? 0,
  data.points.at(-1)?.ms ?? summary.totals.runtime_ms,
];
/** A diff draws all that was read of the newer recording, which may have begun long after 0. */
export const START_MS = !isDiff ? data.startMs : firstMs > lastMs / 20 ? firstMs : 0;
export const END_MS = Math.max(lastMs, START_MS + 1);

/**
 * @param {number} ms
 * @returns {string[]} Such as 2026-03-01 and 14:05:09.250.
 */
function dateAndTime(ms) {
  const local = new Date(data.wallMs + ms + data.zoneMs).toJSON() ?? "?T?Z";
  return local.slice(0, -1).split("T");
}

const spansDays = dateAndTime(START_MS)[0] !== dateAndTime(END_MS)[0];

/**
 * A point in time. For a length of time, see formatTime.
 * @param {number} ms
 */
export function formatMoment(ms) {
  if (!data.wallMs) return formatTime(ms);
  const [date, time] = dateAndTime(ms);
  const shown = END_MS - START_MS < 10 * MINUTE_MS ? time : time.slice(0, 8);
  return spansDays ? `${date} ${shown}` : shown;
}

/** The date and zone that times of day leave out; empty if the run shows none. */
export function describeClock() {
  if (!data.wallMs) return "";
  const [date, time] = dateAndTime(START_MS);
  const offset = data.zoneMs;
  const hours = new Date(Math.abs(offset)).toJSON().slice(11, 16);
  return `from ${date} ${time.slice(0, 8)} UTC${offset ? (offset < 0 ? "-" : "+") + hours : ""}`;
}

/** @param {string} figure */
export function withoutZeros(figure) {
  return figure.replace(/(\.\d*?[1-9])0+ |\.0+ /, "$1 ");
}

/**
 * @param {number} ms
 * @param {number} step
 */
function tickLabel(ms, step) {
  if (!data.wallMs) return ms ? withoutZeros(formatTime(ms)) : "0";
  const [date, time] = dateAndTime(ms);
  if (step >= DAY_MS || (spansDays && time === "00:00:00.000")) return date;
  return time.slice(0, step >= MINUTE_MS ? 5 : step >= 1000 ? 8 : step >= 100 ? 10 : 12);
}

/**
 * Round times along the run.
 * @param {number} most How many there is room for.
 */
export function timeTicks(most) {
  const finest = (END_MS - START_MS) / Math.max(most, 2);
  const step = TICK_STEPS_MS.find((ms) => ms >= finest) ?? Math.ceil(finest / DAY_MS) * DAY_MS;
  const origin = data.wallMs && (data.wallMs + data.zoneMs) % step;
  /** @type {{ms: number, label: string}[]} */
  const ticks = [];
  for (let ms = Math.ceil((START_MS + origin) / step) * step - origin; ms <= END_MS; ms += step) {
    const label = tickLabel(ms, step);
    if (label !== ticks.at(-1)?.label) ticks.push({ ms, label });
  }
  return ticks;
}

/**
 * How far through the run a time is, from 0 to 1.
 * @param {number} ms
 */
export function shareOfRun(ms) {
  return Math.min(Math.max((ms - START_MS) / (END_MS - START_MS), 0), 1);
}
