// The legend of colours, whose crates collapse and expand with a click.
import { data } from "./data.js";
import { button, byId, hint, html, refill, span } from "./dom.js";
import { preparedFor } from "./fold/folding.js";
import { STACKS } from "./fold/stacks.js";
import { crateAt } from "./frames.js";
import { crateStyle, swatch } from "./names.js";
import { foldCrates, state } from "./state.js";
import { COSTS } from "./units.js";

const CRATES_SHOWN = 6;
const COLLAPSED_SHOWN = 4;
let showsAllCrates = false;

/** The crates, ordered by the share of all costs that passes through them. */
function rankCrates() {
  const { frames, parentDistances } = data.stacks;
  const shares = new Float64Array(STACKS.count);
  for (const amounts of COSTS.map((measure) => STACKS.amounts(measure))) {
    let scale = 1;
    for (const amount of amounts) scale += Math.abs(amount);
    amounts.forEach((amount, stack) => (shares[stack] += Math.abs(amount) / scale));
  }
  const crateOf = Uint32Array.from(data.frames, ({ crate }) => crate);
  const weights = new Float64Array(data.crates.length);
  const lastStacks = new Int32Array(data.crates.length).fill(-1);
  STACKS.ends.forEach((end, stack) => {
    for (let node = end; node; node -= parentDistances[node]) {
      const crate = crateOf[frames[node]];
      if (lastStacks[crate] !== stack) weights[crate] += shares[stack];
      lastStacks[crate] = stack;
    }
  });
  return [...data.crates.keys()]
    .filter((crate) => crate && (lastStacks[crate] >= 0 || data.collapsed.includes(crate)))
    .sort((a, b) => weights[b] - weights[a]);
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
  // A program is often named as its main namespace is.
  const isNameOfCrate = data.crates.some((other) => other?.isCrate && other.name === crate.name);
  const name = isNameOfCrate && !crate.isCrate ? `rest of ${crate.name}` : crate.name;
  const content = [swatch(crateStyle(crate)), span("name", name)];
  if (!crate.isCrate)
    return html(
      "span",
      { class: "chip", title: `Code in the file ${crate.name} that has no crate or namespace` },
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

function poolingHint() {
  const names = [...state.collapsed].map((crate) => crateAt(crate).name);
  return hint(
    "This recording's smallest stacks are pooled, so ≥ marks a lower bound, and ≈ a change that is not exact. For exact figures, make the report ",
    names.length
      ? ["with ", html("code", {}, `--collapse-crates=${names.sort().join(",")}`)]
      : "without options on crates",
    ".",
  );
}

export function drawCrates() {
  // A crate that the reader has collapsed, perhaps through the address, must not be out of sight.
  for (const crate of state.collapsed) if (!data.collapsed.includes(crate)) firstCrates.add(crate);
  const shown = rankedCrates.filter((crate) => showsAllCrates || firstCrates.has(crate));
  const toggleAll = () => {
    showsAllCrates = !showsAllCrates;
    drawCrates();
  };
  refill(
    byId("crates"),
    shown.some((crate) => crateAt(crate).isCrate) && span("label", "Click to collapse"),
    shown.map(crateChip),
    (showsAllCrates || shown.length < rankedCrates.length) &&
      button(
        { class: "link", "data-key": "more crates" },
        toggleAll,
        showsAllCrates ? "fewer" : `${rankedCrates.length - shown.length} more`,
      ),
    state.collapsed.size > 0 &&
      button(
        { id: "expand-all", class: "link" },
        () => foldCrates([...state.collapsed], false),
        "Expand all",
      ),
    STACKS.pooled.length > 0 && !preparedFor(state.collapsed) && poolingHint(),
  );
}
