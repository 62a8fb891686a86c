// The warnings, and below them the main findings in a few sentences.
import { formatMoment } from "./clock.js";
import { data, hasScan, isDiff, summary } from "./data.js";
import { button, byId, html, refill, span } from "./dom.js";
import { countOf } from "./figures.js";
import { frameOfPlace } from "./frames.js";
import { figure, frameName, shareOf, showTab } from "./names.js";
import { HEAP_BYTES, asSentence, measureOf } from "./units.js";

/** @import { Cost, Frame } from "./data.js" */
/** @import { Child } from "./dom.js" */

/** Leaks are mentioned from this share of the peak, and temporaries from this share of calls. */
const NOTABLE_SHARE = 0.1;
const MESSAGES_SHOWN = 2;
const MOST_FINDINGS = 6;
const MENTION_CHARACTERS = 36;
/** @type {Record<string, string>} */
const WASTES = { regrowth: " regrows a buffer", "short-lived": " makes many short-lived blocks" };

/** @param {Frame} frame */
function mention(frame) {
  return frameName(frame, { mark: false, isSite: true, room: MENTION_CHARACTERS });
}

/** @param {string} tab */
function moreIn(tab) {
  return button({ class: "link" }, () => showTab({ tab }), "More");
}

/**
 * @param {Cost} cost
 * @param {string} verb
 * @param {string} whole
 * @returns {Child[]}
 */
function topSiteFinding(cost, verb, whole) {
  const site = data.rankings[cost][0];
  if (!site) return [];
  const measure = measureOf(cost);
  const [name, amount] = [mention(data.frames[site.frame]), figure(measure, site.amount)];
  return isDiff
    ? [`The largest change in ${whole} is `, amount, ", at ", name]
    : [name, ` ${verb} ${shareOf(measure, site.amount)} of ${whole} (`, amount, ")"];
}

/** @returns {Child[]} */
function growthFinding() {
  const site = data.growth?.sites.find(({ isFinding }) => isFinding);
  if (!site) return [];
  return [
    mention(data.frames[site.frame]),
    site.trend === "growing" ? " keeps growing, by " : " grew by ",
    figure(HEAP_BYTES, site.amount),
    ` from ${formatMoment(site.fromMs)} to ${formatMoment(site.untilMs)}. `,
    moreIn("growth"),
  ];
}

/**
 * Only the first, in a few words. The site's details have the rest.
 * @returns {Child[]}
 */
function wasteFinding() {
  const finding = summary.findings.find(({ kind }) => kind in WASTES);
  return finding ? [mention(frameOfPlace(finding)), WASTES[finding.kind]] : [];
}

/**
 * A finding's first sentence, with a link to the memory table, which has the rest.
 * @param {string} text
 * @returns {Child[]}
 */
function memoryFinding(text) {
  return [asSentence(text.split(". ")[0]), " ", moreIn("memory")];
}

/** @returns {Child[][]} */
function findings() {
  const { totals } = summary;
  if (!isDiff && !totals.allocations) return [["No allocations were recorded."]];
  const isNotable = (/** @type {number} */ part, /** @type {number} */ whole) =>
    isDiff || part >= whole * NOTABLE_SHARE;
  const leaks = `the ${measureOf("leaked_bytes").label.toLowerCase()} bytes`;
  // What is certainly lost says more than what is merely live at the end.
  const losses = hasScan
    ? topSiteFinding("unreachable_bytes", "has lost", "the unreachable bytes")
    : [];
  const sentences = [
    topSiteFinding("peak_bytes", "holds", "the peak"),
    topSiteFinding("allocations", "makes", "the calls"),
    !losses.length && isNotable(totals.leaked_bytes, totals.peak_bytes)
      ? topSiteFinding("leaked_bytes", "holds", leaks)
      : losses,
    isNotable(totals.temporary, totals.allocations)
      ? topSiteFinding("temporary", "makes", "the temporary allocations")
      : [],
    growthFinding(),
    ...(summary.memory?.findings ?? []).slice(0, 1).map(memoryFinding),
    wasteFinding(),
  ].filter((sentence) => sentence.length);
  return sentences.length
    ? sentences.slice(0, MOST_FINDINGS)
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

/**
 * Each process of a run may have its own, so all but the first few are folded away.
 * @param {string} kind
 * @param {string} label
 * @param {string[]} texts
 */
function messages(kind, label, texts) {
  const all = texts.map((text) => message(kind, label, asSentence(text)));
  if (all.length <= MESSAGES_SHOWN + 1) return all;
  const rest = all.splice(MESSAGES_SHOWN);
  return [
    ...all,
    html(
      "details",
      { class: kind },
      html("summary", {}, countOf(rest.length, `more ${kind}`)),
      rest,
    ),
  ];
}

export function drawFindings() {
  refill(
    byId("findings"),
    messages("warning", "Warning", summary.warnings),
    summary.scope.map((text) => message("scope", "Showing", asSentence(text))),
    html(
      "ul",
      {},
      findings().map((sentence) => html("li", {}, sentence)),
    ),
    messages("note", "Note", summary.notes),
  );
}
