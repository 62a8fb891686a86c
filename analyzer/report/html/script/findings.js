// The warnings, and below them the main findings in a few sentences.
import { isDiff, summary } from "./data.js";
import { button, byId, html, refill, span } from "./dom.js";
import { formatShare } from "./figures.js";
import { figure, frameName, frameOfPlace } from "./frames.js";
import { choose } from "./state.js";
import { asSentence, measureOf } from "./units.js";

/** @import { Cost, Place } from "./data.js" */
/** @import { Child } from "./dom.js" */

/** Growth and leaks are mentioned from this share of the peak, and temporaries from this share of calls. */
const NOTABLE_SHARE = 0.1;
const MENTION_CHARACTERS = 36;

/** @param {Place} place */
function mention(place) {
  return frameName(frameOfPlace(place), { mark: false, room: MENTION_CHARACTERS });
}

/**
 * @param {Cost} cost
 * @param {string} verb
 * @param {string} whole
 * @returns {Child[]}
 */
function topSiteFinding(cost, verb, whole) {
  const site = summary.sites[cost][0];
  if (!site) return [];
  const amount = figure(measureOf(cost), site[cost]);
  return isDiff
    ? [`The largest change in ${whole} is `, amount, ", at ", mention(site)]
    : [
        mention(site),
        ` ${verb} ${formatShare(site[cost], summary.totals[cost])} of ${whole} (`,
        amount,
        ")",
      ];
}

/** @returns {Child[]} */
function growthFinding() {
  const site = summary.growth?.[0];
  if (!site || isDiff) return [];
  const [first, last] = [site.live_bytes[0], site.live_bytes[site.live_bytes.length - 1]];
  if (last - first < summary.totals.peak_bytes * NOTABLE_SHARE) return [];
  const bytes = measureOf("peak_bytes");
  return [
    mention(site),
    site.trend === "growing" ? " keeps growing, from " : " grew from ",
    figure(bytes, first),
    " to ",
    figure(bytes, last),
  ];
}

/**
 * A finding's first sentence, with a link to the memory table, which has the rest.
 * @param {string} text
 * @returns {Child[]}
 */
function memoryFinding(text) {
  const showMemory = () => {
    choose({ tab: "memory" });
    byId("explorer").scrollIntoView();
  };
  return [asSentence(text.split(". ")[0]), " ", button({ class: "link" }, showMemory, "More")];
}

/** @returns {Child[][]} */
function findings() {
  const { totals } = summary;
  if (!isDiff && !totals.allocations) return [["No allocations were recorded."]];
  const isNotable = (/** @type {number} */ part, /** @type {number} */ whole) =>
    isDiff || part >= whole * NOTABLE_SHARE;
  const leaks = `the ${measureOf("leaked_bytes").label.toLowerCase()} bytes`;
  const sentences = [
    topSiteFinding("peak_bytes", "holds", "the peak"),
    topSiteFinding("allocations", "makes", "the calls"),
    isNotable(totals.leaked_bytes, totals.peak_bytes)
      ? topSiteFinding("leaked_bytes", "holds", leaks)
      : [],
    isNotable(totals.temporary, totals.allocations)
      ? topSiteFinding("temporary", "makes", "the temporary allocations")
      : [],
    growthFinding(),
    ...(summary.memory?.findings ?? []).slice(0, 1).map(memoryFinding),
  ].filter((sentence) => sentence.length);
  return sentences.length
    ? sentences
    : [[isDiff ? "No site changed." : "No site is left to show."]];
}

/**
 * @param {string} kind
 * @param {string} label
 * @param {string} text In which `backquotes` mark code.
 */
export function message(kind, label, text) {
  const parts = text.split("`");
  const content =
    parts.length % 2 ? parts.map((part, i) => (i % 2 ? html("code", {}, part) : part)) : text;
  return html("p", { class: `message ${kind}` }, html("strong", {}, label), span("", content));
}

export function drawFindings() {
  refill(
    byId("findings"),
    summary.warnings.map((text) => message("warning", "Warning", asSentence(text))),
    summary.scope.map((text) => message("scope", "Showing", asSentence(text))),
    html(
      "ul",
      {},
      findings().map((sentence) => html("li", {}, sentence)),
    ),
    summary.notes.map((text) => message("note", "Note", asSentence(text))),
  );
}
