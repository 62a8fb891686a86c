// The bands of the timeline, and the moments at which they are known. A band is one of the largest
// sites, or in a run of several processes one of the largest of those.
import { data, isDiff, summary } from "./data.js";
import { COSTS, MOMENTS, wholeOf } from "./units.js";

/** @import { Frame, Process } from "./data.js" */
/** @import { Measure } from "./units.js" */

/**
 * A moment, with the live bytes of each band. It can be chosen if it has a measure.
 * @typedef {{ms: number, measure?: Measure, live: number[], total: number}} Stop
 */

const BAND_HUES = [212, 28, 152, 278, 48, 338, 184];

export const isByProcess = data.processes.length > 0;
/** A band that could not be seen would only lengthen the legend. */
const LEAST_BAND_BYTES = Math.max(...data.points.map(({ heap }) => heap / 200), 1);
const STACKED_SERIES = data.series
  .slice(0, -1)
  .map((series) => ({ ...series, most: Math.max(isDiff ? 0 : series.atPeak, ...series.live) }))
  .filter(({ most }) => most >= LEAST_BAND_BYTES)
  .sort((a, b) => b.most - a.most)
  .slice(0, BAND_HUES.length);
const STACKED_PROCESSES = data.processes
  .filter(({ costs }) => data.hasOneClock && costs.peak_bytes >= LEAST_BAND_BYTES)
  .slice(0, BAND_HUES.length);

/** @type {(Frame | Process)[]} */
export const BANDS = isByProcess
  ? STACKED_PROCESSES
  : STACKED_SERIES.map(({ frame }) => data.frames[frame]);

/**
 * The colour of a band; grey for whatever has none of its own.
 * @param {Frame | Process | undefined} band
 */
export function bandStyle(band) {
  const hue = band && BAND_HUES[BANDS.indexOf(band)];
  return `--band:${hue === undefined ? "var(--rest)" : `hsl(${hue} 70% var(--mark-lightness))`}`;
}

/**
 * The colour of a site's own chart: that of its band, or else a grey that shows on any card.
 * @param {number} frame
 */
export function siteStyle(frame) {
  return BANDS.includes(data.frames[frame]) ? bandStyle(data.frames[frame]) : "--band:var(--faint)";
}

/** The peak sorts before a moment at the same time. A diff has no stop for it: its peaks are changes. */
function stopsOfSites() {
  const peak = {
    ms: summary.peak_ms,
    measure: COSTS[0],
    live: STACKED_SERIES.map(({ atPeak }) => atPeak),
    total: wholeOf(COSTS[0]),
  };
  const moments = MOMENTS.map((measure, i) => ({
    ms: data.moments[i].ms,
    measure,
    live: STACKED_SERIES.map(({ live }) => live[i]),
    total: wholeOf(measure),
  }));
  return [...(isDiff || !moments.length ? [] : [peak]), ...moments].sort((a, b) => a.ms - b.ms);
}

/** Between two of its points, a process counts with what it had at the first. */
function stopsOfProcesses() {
  const passed = STACKED_PROCESSES.map(() => 0);
  return data.points.map(({ ms, live: total }) => {
    let left = total;
    const live = STACKED_PROCESSES.map(({ startMs, runtimeMs, goesOn, points }, i) => {
      while (passed[i] < points.length && startMs + points[passed[i]].ms <= ms) passed[i]++;
      const isRunning = ms >= startMs && (goesOn || ms < startMs + runtimeMs);
      const bytes = isRunning ? Math.min(points[passed[i] - 1]?.live ?? 0, left) : 0;
      left -= bytes;
      return bytes;
    });
    return { ms, live, total };
  });
}

/** @type {Stop[]} */
export const STOPS = isByProcess ? stopsOfProcesses() : stopsOfSites();
