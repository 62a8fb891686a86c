// The legend of colours, whose crates collapse and expand with a click.
import { data } from "./data.js";
import { button, byId, html, refill, span } from "./dom.js";
import { crateAt, crateStyle, swatch } from "./frames.js";
import { foldCrates, state } from "./state.js";
import { COSTS } from "./units.js";

const CRATES_SHOWN = 6;
const COLLAPSED_SHOWN = 4;
let showsAllCrates = false;

/** The crates, ordered by the largest share of any cost that passes through one of their functions. */
function rankCrates() {
  /** @type {Map<number, number>} */
  const weights = new Map([...state.collapsed].map((crate) => [crate, 0]));
  const { calls, topDown } = data.foldings[0];
  const scales = COSTS.map(({ cost }) =>
    topDown.self[cost].reduce((sum, amount) => sum + Math.abs(amount), 1),
  );
  for (const frame of topDown.frames) weights.set(data.frames[frame].crate, 0);
  for (const { callee, costs } of calls) {
    const { crate } = data.frames[callee];
    const weight = COSTS.reduce((sum, { cost }, i) => sum + Math.abs(costs[cost]) / scales[i], 0);
    weights.set(crate, Math.max(weights.get(crate) ?? 0, weight));
  }
  weights.delete(0);
  return [...weights].sort((a, b) => b[1] - a[1]).map(([crate]) => crate);
}

const rankedCrates = rankCrates();
/** The crates listed at first: the heaviest, and the heaviest that start out collapsed. */
const firstCrates = new Set([
  ...rankedCrates.slice(0, CRATES_SHOWN),
  ...rankedCrates.filter((crate) => state.collapsed.has(crate)).slice(0, COLLAPSED_SHOWN),
]);

/** @param {number} index */
function crateChip(index) {
  const crate = crateAt(index);
  const content = [swatch(crateStyle(crate)), span("name", crate.name)];
  if (!crate.isCrate)
    return html(
      "span",
      { class: "chip", title: "Code of this file that has no crate or namespace" },
      content,
    );
  const isCollapsed = state.collapsed.has(index);
  return button(
    {
      class: "chip",
      title: `${isCollapsed ? "Expand" : "Collapse"} ${crate.name}`,
      "aria-expanded": !isCollapsed,
      "data-key": `crate ${crate.name}`,
    },
    () => foldCrates([index], !isCollapsed),
    content,
    span("faint", isCollapsed ? "+" : "−"),
  );
}

export function drawCrates() {
  const shown = rankedCrates.filter((crate) => showsAllCrates || firstCrates.has(crate));
  const toggleAll = () => {
    showsAllCrates = !showsAllCrates;
    drawCrates();
  };
  refill(
    byId("crates"),
    shown.some((crate) => crateAt(crate).isCrate) && span("label", "Click to collapse"),
    shown.map(crateChip),
    rankedCrates.length > firstCrates.size &&
      button(
        { class: "link", "data-key": "more crates" },
        toggleAll,
        showsAllCrates ? "fewer" : `${rankedCrates.length - firstCrates.size} more`,
      ),
    state.collapsed.size > 0 &&
      button(
        { id: "expand-all", class: "link" },
        () => foldCrates([...state.collapsed], false),
        "Expand all",
      ),
  );
}
