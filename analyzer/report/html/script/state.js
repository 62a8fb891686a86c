// What the reader has chosen. Views redraw when a choice that they depend on changes.
import { data } from "./data.js";
import { measureOf } from "./units.js";

export const state = {
  measure: measureOf(data.options.cost),
  tab: data.options.tab,
  isBottomUp: data.options.bottomUp,
  splitsLines: data.options.lines,
  collapsed: new Set(data.foldings[data.foldings.length - 1].collapsed),
  /** In lower case. */
  search: "",
  /** The frame whose callers and callees are shown, or -1. */
  chosenFunction: -1,
  width: window.innerWidth,
};

/** @typedef {typeof state} State */

/** @type {{keys: (keyof State)[], draw: () => void}[]} */
const watchers = [];

/**
 * Draws now, and whenever one of these is set.
 * @param {(keyof State)[]} keys
 * @param {() => void} draw
 */
export function watch(keys, draw) {
  watchers.push({ keys, draw });
  draw();
}

/** @param {Partial<State>} choices */
export function choose(choices) {
  Object.assign(state, choices);
  for (const { keys, draw } of watchers) if (keys.some((key) => key in choices)) draw();
}

/** The last of the packed foldings in which every collapsed crate is one that the reader collapses. */
export function currentFolding() {
  const fitting = data.foldings.filter(({ collapsed }) =>
    collapsed.every((crate) => state.collapsed.has(crate)),
  );
  return fitting[fitting.length - 1];
}

/**
 * @param {number[]} crates
 * @param {boolean} collapses
 */
export function foldCrates(crates, collapses) {
  const others = [...state.collapsed].filter((crate) => !crates.includes(crate));
  choose({ collapsed: new Set(collapses ? [...others, ...crates] : others) });
}
