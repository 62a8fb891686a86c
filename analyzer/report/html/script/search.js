// The search box, and the line that says what it found, or why it found nothing.
import { data } from "./data.js";
import { button, byId, html, onKeys } from "./dom.js";
import { countOf, formatCount } from "./figures.js";
import { cratesHiding } from "./fold/folding.js";
import { matchingFrames } from "./fold/matches.js";
import { STACKS } from "./fold/stacks.js";
import { crateAt } from "./frames.js";
import { figure, shareOf } from "./names.js";
import { choose, foldCrates, state, watch } from "./state.js";
import { COSTS } from "./units.js";

/** @import { Child } from "./dom.js" */
/** @import { Matches } from "./fold/matches.js" */
/** @import { Measure } from "./units.js" */

const CRATES_NAMED = 3;

/** @param {(goesBack: boolean) => void} stepToMatch */
export function startSearch(stepToMatch) {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  input.addEventListener("input", () => choose({ search: input.value }, "typing"));
  watch(["search"], () => {
    if (input.value !== state.search) input.value = state.search;
  });
  onKeys(input, { Enter: ({ shiftKey }) => stepToMatch(shiftKey) });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (input.hidden) choose({ tab: "flame" });
    input.focus();
    input.select();
  });
}

/**
 * The matching frames in stacks that have some of the measure, before any folding.
 * @param {Measure} measure
 */
function matchesWith(measure) {
  const { frames, parentDistances } = data.stacks;
  const verdicts = matchingFrames();
  const isUsed = new Uint8Array(frames.length);
  STACKS.amounts(measure).forEach(
    (amount, stack) => (isUsed[STACKS.ends[stack]] = Number(amount !== 0)),
  );
  const found = new Set();
  for (let node = frames.length - 1; node > 0; node--) {
    isUsed[node - parentDistances[node]] |= isUsed[node];
    if (isUsed[node] && verdicts[frames[node]]) found.add(data.frames[frames[node]]);
  }
  return [...found];
}

/**
 * @param {string} title
 * @param {() => void} act
 */
function remedy(title, act) {
  return button({ class: "link" }, act, title);
}

/** @param {number[]} crates */
function expansion(crates) {
  const names = crates.slice(0, CRATES_NAMED).map((crate) => crateAt(crate).name);
  const more = crates.length > CRATES_NAMED ? ` and ${crates.length - CRATES_NAMED} more` : "";
  return remedy(`Expand ${names.join(", ")}${more}`, () => foldCrates(crates, false));
}

/** The collapsed crates that hide a match. */
function cratesHidingMatches() {
  return state.collapsed.size ? [...new Set(matchesWith(state.measure).flatMap(cratesHiding))] : [];
}

/**
 * Why a view shows no match, with a button that leads to one.
 * @param {boolean} isPartial Some of what the view stands for is pooled.
 * @returns {Child[]}
 */
export function explainNoMatch(isPartial) {
  const { measure, isBottomUp, tab } = state;
  const hiding = cratesHidingMatches();
  if (hiding.length) return ["Found only in collapsed crates. ", expansion(hiding)];
  const isInStacks = matchesWith(measure).length > 0;
  if (isInStacks && isBottomUp && tab !== "calls")
    return [
      `Found only below the sites${isPartial ? ", or in [other]" : ""}. `,
      remedy("Show top-down", () => choose({ isBottomUp: false, zoom: [] })),
    ];
  const isKnown = matchingFrames().includes(true);
  if (isPartial && isKnown && tab !== "calls")
    return [
      "It is too small for this tree, and may be in [other]. ",
      remedy("Show its figures", () => choose({ tab: "calls", chosenFunction: -1 })),
    ];
  if (isInStacks)
    return [
      measure.isChange ? "Found, but its changes cancel out" : "Found only inside collapsed runs",
    ];
  const other = isKnown && COSTS.find((cost) => matchesWith(cost).length);
  if (other)
    return [
      `Found, but with nothing under “${measure.label}”. `,
      remedy(`Show ${other.label}`, () => choose({ measure: other })),
    ];
  return [
    STACKS.pooled.length
      ? "Nothing found; the smallest stacks are pooled, and cannot be searched"
      : "Nothing found in any stack that allocates",
  ];
}

/** @param {Child[]} content */
export function searchStatus(content) {
  return html("span", { id: "found", role: "status" }, content);
}

/** @param {Matches} matches */
export function describeSearch({ spots, sum, isPartial, index, measure }) {
  if (!state.search.trim()) return null;
  if (!spots.length) return searchStatus(explainNoMatch(isPartial));
  const share = shareOf(measure, sum, isPartial);
  const hiding = cratesHidingMatches();
  return searchStatus([
    index >= 0 && `Match ${formatCount(index + 1)}. `,
    `Found on ${countOf(spots.length, "path")}: `,
    figure(measure, sum, isPartial),
    share && ` (${share})`,
    ...(hiding.length ? [". More is collapsed. ", expansion(hiding)] : []),
  ]);
}
