// The top sites for the chosen cost, or at the chosen moment. Each has the colour of its band in
// the timeline beside it.
import { STOPS, bandStyle, isByProcess } from "./bands.js";
import { data } from "./data.js";
import { button, byId, html, refill, span } from "./dom.js";
import { STACKS } from "./fold/stacks.js";
import { REMAINDER } from "./frames.js";
import {
  DETAILS_OF_SITES,
  callerLine,
  figure,
  fitNames,
  frameName,
  shareOf,
  swatch,
} from "./names.js";
import { choose, state } from "./state.js";
import { emptyHint } from "./table.js";
import { COSTS, formatAmount } from "./units.js";

/** @import { RankedSite } from "./data.js" */
/** @import { Measure } from "./units.js" */

const SITES_LISTED = 20;

/**
 * @param {Measure} measure
 * @returns {RankedSite[]}
 */
export function rankSites({ cost, moment }) {
  if (moment === undefined) return data.rankings[cost];
  return data.series
    .slice(0, -1)
    .map(({ frame, live }) => ({ frame, amount: live[moment] }))
    .filter(({ amount }) => amount)
    .sort((a, b) => b.amount - a.amount)
    .slice(0, data.options.top || SITES_LISTED);
}

/**
 * Indirect blocks go when the direct ones that point to them are released.
 * @param {RankedSite} site
 */
function indirectPart({ frame, amount }) {
  const indirect = DETAILS_OF_SITES.get(frame)?.indirect_bytes;
  if (state.measure.cost !== "unreachable_bytes" || !indirect) return null;
  const direct = formatAmount(state.measure, amount - indirect);
  return html(
    "div",
    { class: "callers", title: "Only other unreachable blocks point to an indirect one" },
    indirect === amount ? "all indirect" : `${direct} direct; the rest indirect`,
  );
}

/**
 * @param {RankedSite} site
 * @param {number} largest
 */
function siteItem(site, largest) {
  const { measure } = state;
  const frame = data.frames[site.frame];
  const mark = !isByProcess && STOPS.length > 0 && swatch(bandStyle(frame));
  const name = frameName(frame, { mark, isSite: true });
  const item = html(
    "li",
    { style: `--share:${Math.min(Math.abs(site.amount / largest), 1) * 100}%` },
    figure(measure, site.amount),
    span("faint percent", shareOf(measure, site.amount)),
    html("div", {}, name, indirectPart(site), callerLine(measure, site)),
  );
  item.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) name.querySelector("button")?.click();
  });
  return item;
}

export function drawSites() {
  const { measure } = state;
  const total = STACKS.total(measure);
  const least = (Math.abs(total) * data.options.thresholdPpm) / 1e6;
  const rows = rankSites(measure).filter(({ amount }) => Math.abs(amount) >= least);
  const rest = rows.reduce((left, { amount }) => left - amount, total);
  if (rest) rows.push({ frame: REMAINDER.id, amount: rest });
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
          rows.map((row) => siteItem(row, largest)),
        )
      : emptyHint(),
  );
  fitNames(byId("sites"));
}
