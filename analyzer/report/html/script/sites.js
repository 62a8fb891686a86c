// The top sites for the chosen cost, or at the chosen moment.
import { data, summary } from "./data.js";
import { button, byId, html, refill, span } from "./dom.js";
import { formatShare } from "./figures.js";
import { emptyHint } from "./flame.js";
import { CHARACTER_PIXELS, REMAINDER, figure, frameName, frameOfPlace, swatch } from "./frames.js";
import { choose, state } from "./state.js";
import { STOPS, seriesStyle } from "./timeline.js";
import { COSTS, baseName } from "./units.js";

/** @import { Frame } from "./data.js" */
/** @import { Measure } from "./units.js" */
/** @typedef {{frame: Frame, amount: number, caller?: Frame}} SiteRow */

const SITES_LISTED = 20;
const FIGURES_PIXELS = 190;

/**
 * @param {Measure} measure
 * @returns {{rows: SiteRow[], total: number}}
 */
function rankSites(measure) {
  const stop =
    measure.moment === undefined ? undefined : STOPS.find((other) => other.measure === measure);
  if (stop) {
    const rows = data.series
      .slice(0, -1)
      .map(({ frame }, i) => ({ frame: data.frames[frame], amount: stop.live[i] }))
      .filter(({ amount }) => amount)
      .sort((a, b) => b.amount - a.amount);
    return { rows: rows.slice(0, data.options.top || SITES_LISTED), total: stop.total };
  }
  const rows = summary.sites[measure.cost].map((site) => ({
    frame: frameOfPlace(site),
    amount: site[measure.cost],
    caller: site.callers[0] && frameOfPlace(site.callers[0]),
  }));
  // Not the summary's total, which a filter on stacks leaves as it was.
  const total = data.foldings[0].topDown.self[measure.cost].reduce(
    (sum, amount) => sum + amount,
    0,
  );
  return { rows, total };
}

/**
 * @param {SiteRow} row
 * @param {number} total
 * @param {number} largest
 */
function siteItem({ frame, amount, caller }, total, largest) {
  const { measure } = state;
  const isOnTimeline = STOPS.some((stop) => stop.measure === measure);
  const room = (/** @type {Frame} */ { file }) =>
    (byId("sites").clientWidth - FIGURES_PIXELS) / CHARACTER_PIXELS -
    baseName(file).length -
    (file ? 5 : 0);
  const from = caller && frameName(caller, { mark: false, isTabStop: false, room: room(caller) });
  return html(
    "li",
    { style: `--share:${Math.min(Math.abs(amount / largest), 1) * 100}%` },
    figure(measure, amount),
    span("faint percent", !measure.isChange && formatShare(amount, total)),
    html(
      "div",
      {},
      frameName(frame, {
        mark: isOnTimeline ? swatch(seriesStyle(frame)) : undefined,
        room: room(frame),
      }),
      from && html("div", { class: "callers" }, "from", from),
    ),
  );
}

export function drawSites() {
  const { measure } = state;
  const { rows: ranked, total } = rankSites(measure);
  const least = (Math.abs(total) * data.options.thresholdPpm) / 1e6;
  const rows = ranked.filter(({ amount }) => Math.abs(amount) >= least);
  const rest = rows.reduce((left, { amount }) => left - amount, total);
  if (rest) rows.push({ frame: REMAINDER, amount: rest });
  const largest = Math.max(...rows.map(({ amount }) => Math.abs(amount)));
  refill(
    byId("sites"),
    html(
      "div",
      { class: "heading" },
      html("h2", {}, `${measure.label}: top sites`),
      measure.moment === undefined
        ? span("faint", measure.isChange ? `change in ${measure.meaning}` : measure.meaning)
        : span(
            "",
            figure(measure, total),
            " in all ",
            button(
              { id: "back", class: "link" },
              () => choose({ measure: COSTS[0] }),
              "Back to the peak",
            ),
          ),
    ),
    rows.length
      ? html(
          "ol",
          {},
          rows.map((row) => siteItem(row, total, largest)),
        )
      : emptyHint(),
  );
}
