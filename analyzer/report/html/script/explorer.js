// The tabs of the lower half, and the controls that their views share.
import { drawCrates } from "./crates.js";
import { data, hasScan, isDiff } from "./data.js";
import { button, byId, html, onKeys, refill } from "./dom.js";
import { startSearch } from "./search.js";
import { choose, state, watch } from "./state.js";
import { drawCalls, stepInCalls } from "./tabs/calls.js";
import { drawFlame, stepInFlame } from "./tabs/flame.js";
import { drawGrowth } from "./tabs/growth.js";
import { drawHolders } from "./tabs/holders.js";
import { drawMemory } from "./tabs/memory.js";
import { drawProcesses } from "./tabs/processes.js";
import { drawSite } from "./tabs/site.js";
import { drawSizes } from "./tabs/sizes.js";
import { drawThreads } from "./tabs/threads.js";
import { drawTreeTable, stepInTree } from "./tabs/tree_table.js";
import { hideTooltip } from "./tooltip.js";
import { COSTS } from "./units.js";

/** @import { State } from "./state.js" */

/** A tab with `step` shows stacks, so it has the search and the crates. That goes to the next match. */
const TABS = [
  { id: "flame", title: "Flame graph", draw: drawFlame, step: stepInFlame, hasDirection: true },
  { id: "tree", title: "Tree", draw: drawTreeTable, step: stepInTree, hasDirection: true },
  { id: "calls", title: "Callers and callees", draw: drawCalls, step: stepInCalls },
  { id: "site", title: "Site", draw: drawSite, hasCosts: true },
  { id: "growth", title: "Growth", draw: drawGrowth, isAbsent: isDiff },
  { id: "holders", title: "Holders", draw: drawHolders, isAbsent: !hasScan },
  {
    id: "processes",
    title: "Processes",
    draw: drawProcesses,
    hasCosts: true,
    isAbsent: isDiff || !data.processes.length,
  },
  { id: "threads", title: "Threads", draw: drawThreads, hasCosts: true },
  { id: "memory", title: "Memory", draw: drawMemory },
  { id: "sizes", title: "Sizes", draw: drawSizes },
].filter(({ isAbsent }) => !isAbsent);

function currentTab() {
  return TABS.find(({ id }) => id === state.tab) ?? TABS[0];
}

/** @param {number} step */
function stepTab(step) {
  const { id } = TABS[(TABS.indexOf(currentTab()) + step + TABS.length) % TABS.length];
  choose({ tab: id }, "tabbing");
  byId(`tab-${id}`).focus();
}

function drawTabs() {
  const tabs = TABS.map(({ id, title }) => {
    const isChosen = id === currentTab().id;
    const attributes = { id: `tab-${id}`, role: "tab", "aria-selected": isChosen, "data-key": id };
    return button({ ...attributes, tabindex: isChosen ? 0 : -1 }, () => choose({ tab: id }), title);
  });
  refill(byId("tabs"), tabs);
  byId("panel").setAttribute("aria-labelledby", `tab-${currentTab().id}`);
  for (const id of ["search", "crates"]) byId(id).hidden = !currentTab().step;
  byId("controls").hidden = !currentTab().step && !currentTab().hasCosts;
}

/**
 * Buttons of which one is pressed.
 * @template {keyof State} Key
 * @param {Key} key
 * @param {string} label
 * @param {[string, State[Key]][]} choices
 */
function switcher(key, label, choices) {
  const buttons = choices.map(([title, value]) =>
    button(
      { "aria-pressed": state[key] === value, "data-key": title },
      // A zoom is a path in one direction, and means nothing in the other.
      () =>
        state[key] !== value && choose({ [key]: value, ...(key === "isBottomUp" && { zoom: [] }) }),
      title,
    ),
  );
  return html("div", { class: "switcher", role: "group", "aria-label": label }, buttons);
}

function drawControls() {
  const measures = COSTS.includes(state.measure) ? COSTS : [...COSTS, state.measure];
  refill(
    byId("controls"),
    switcher(
      "measure",
      "Cost",
      measures.map((measure) => [measure.label, measure]),
    ),
    currentTab().hasDirection &&
      switcher("isBottomUp", "Direction", [
        ["Top-down", false],
        ["Bottom-up", true],
      ]),
    currentTab().id === "flame" &&
      switcher("splitsLines", "A box for each", [
        ["Functions", false],
        ["Lines", true],
      ]),
  );
}

export function startExplorer() {
  onKeys(byId("tabs"), { ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1) });
  startSearch((goesBack) => currentTab().step?.(goesBack));
  watch(["tab"], drawTabs);
  watch(["tab", "measure", "isBottomUp", "splitsLines"], drawControls);
  watch(["collapsed"], drawCrates);
  watch(
    [
      "tab",
      "measure",
      "isBottomUp",
      "splitsLines",
      "collapsed",
      "search",
      "zoom",
      "chosenFunction",
      "chosenSite",
      "width",
    ],
    () => {
      hideTooltip();
      currentTab().draw();
    },
  );
}
