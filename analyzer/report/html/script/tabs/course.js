// Small charts of bytes over time. All of them span the whole run, so they can share one axis.
import { END_MS, shareOfRun, timeTicks } from "../clock.js";
import { html, svg } from "../dom.js";

/** @import { Point } from "../data.js" */

const COURSE_SIZE = 1000;

/**
 * A level holds until shortly before the next point, since a quiet program records few points.
 * @param {Point[]} points
 * @param {{startMs?: number, endMs?: number, style?: string}} looks `startMs` is the points' time 0.
 */
export function courseChart(points, { startMs = 0, endMs = END_MS, style } = {}) {
  const highest = points.reduce((most, { heap }) => Math.max(most, heap), 1);
  const x = (/** @type {number} */ ms) => shareOfRun(ms) * COURSE_SIZE;
  const y = (/** @type {number} */ bytes) => COURSE_SIZE * (1 - bytes / highest);
  const corners = [[x(startMs), y(0)]];
  for (const { ms, heap, live } of points) {
    const [left, level] = corners[corners.length - 1];
    const right = x(startMs + ms);
    corners.push(
      [Math.max(left, right - COURSE_SIZE / 50), level],
      [right, y(heap)],
      [right, y(live)],
    );
  }
  corners.push([x(endMs), corners[corners.length - 1][1]], [x(endMs), y(0)]);
  return svg(
    "svg",
    {
      class: "course",
      style,
      viewBox: `0 0 ${COURSE_SIZE} ${COURSE_SIZE}`,
      preserveAspectRatio: "none",
      "aria-hidden": true,
      "data-most": highest,
    },
    svg("polygon", {
      points: corners.map((corner) => corner.map((at) => at.toFixed(1))).join(" "),
    }),
  );
}

/** @param {number} most How many labels there is room for. */
export function timeAxis(most) {
  const labels = timeTicks(most).map(({ ms, label }) => {
    const share = 100 * shareOfRun(ms);
    const shift = share < 8 ? 0 : share > 92 ? -100 : -50;
    return html("span", { style: `left:${share}%;translate:${shift}%` }, label);
  });
  return html("div", { class: "axis" }, labels);
}
