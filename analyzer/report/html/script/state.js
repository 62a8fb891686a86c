// What the reader has chosen. Views redraw when a choice that they depend on changes.
import { data } from "./data.js";
import { measureOf } from "./units.js";

export const OPENING_CHOICES = {
  measure: measureOf(data.options.cost),
  tab: data.chosenFunction === undefined ? data.options.tab : "calls",
  isBottomUp: data.options.bottomUp,
  splitsLines: data.options.lines,
  collapsed: new Set(data.collapsed),
  search: "",
  /** @type {string[]} The keys of the frames that lead to the flame graph's zoomed box. */
  zoom: [],
  /** The frame whose callers and callees are shown, or -1. */
  chosenFunction: data.frames[data.chosenFunction ?? -1]?.function ?? -1,
  /** The frame of the site whose details are shown, or -1. */
  chosenSite: data.chosenSite ?? -1,
};

export const state = { ...OPENING_CHOICES, width: window.innerWidth };

/** @typedef {typeof state} State */

/** @type {{keys: (keyof State)[], draw: (gesture?: string) => void}[]} */
const watchers = [];

/**
 * Draws now, and whenever one of these is set.
 * @param {(keyof State)[]} keys
 * @param {(gesture?: string) => void} draw
 */
export function watch(keys, draw) {
  watchers.push({ keys, draw });
  draw();
}

/**
 * @param {Partial<State>} choices
 * @param {string} [gesture] Choices in a row with one gesture, such as typing, are one step for Back.
 */
export function choose(choices, gesture) {
  Object.assign(state, choices);
  for (const { keys, draw } of watchers) if (keys.some((key) => key in choices)) draw(gesture);
}

/**
 * @param {number[]} crates
 * @param {boolean} collapses
 */
export function foldCrates(crates, collapses) {
  const others = [...state.collapsed].filter((crate) => !crates.includes(crate));
  choose({ collapsed: new Set(collapses ? [...others, ...crates] : others) });
}
