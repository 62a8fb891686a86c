// Keeps the reader's choices in the address, after its #, so that Reload, Back and a copied address
// show the same view. Only what differs from the opening view is written. Whatever is read is looked
// up among the things that the page has, and is ignored if it is not there.
import { data } from "./data.js";
import { crateAt, frameWithKey, keyOfFrame } from "./frames.js";
import { OPENING_CHOICES, choose, state, watch } from "./state.js";
import { COSTS, MOMENTS } from "./units.js";

/** @import { State } from "./state.js" */

/** @typedef {keyof typeof OPENING_CHOICES} Choice */
/**
 * @template Value
 * @typedef {{name: string, spell(value: Value): string, read(text: string): Value | undefined}} Parameter
 */

/** Browsers refuse a page that changes its address very often, as a held key would. */
const RETRY_MS = 1000;

/**
 * @param {string} name
 * @param {string[]} words For false and for true.
 * @returns {Parameter<boolean>}
 */
function switchParameter(name, words) {
  return {
    name,
    spell: (value) => words[Number(value)],
    read: (text) => (words.includes(text) ? text === words[1] : undefined),
  };
}

/**
 * @param {string} name
 * @returns {Parameter<number>}
 */
function frameParameter(name) {
  return {
    name,
    spell: (frame) => (frame < 0 ? "" : keyOfFrame(data.frames[frame])),
    read: (text) => frameWithKey(text)?.id,
  };
}

/** @type {{[Key in Choice]: Parameter<State[Key]>}} */
const PARAMETERS = {
  tab: { name: "tab", spell: (tab) => tab, read: (text) => text },
  measure: {
    name: "cost",
    spell: ({ id }) => id,
    read: (text) => [...COSTS, ...MOMENTS].find(({ id }) => id === text),
  },
  isBottomUp: switchParameter("direction", ["top-down", "bottom-up"]),
  splitsLines: switchParameter("boxes", ["functions", "lines"]),
  collapsed: {
    name: "collapse",
    spell: (crates) =>
      [...crates]
        .map((crate) => crateAt(crate).name)
        .sort()
        .join(" "),
    read(text) {
      const isNamed = (/** @type {number} */ crate) =>
        crateAt(crate).isCrate && ` ${text} `.includes(` ${crateAt(crate).name} `);
      return new Set([...data.crates.keys()].filter(isNamed));
    },
  },
  search: { name: "search", spell: (text) => text, read: (text) => text },
  chosenFunction: frameParameter("function"),
  chosenSite: frameParameter("site"),
  zoom: {
    name: "zoom",
    spell: (keys) => keys.join("-"),
    read: (text) => text.split("-").filter(Boolean),
  },
};
const CHOICES = /** @type {Choice[]} */ (Object.keys(PARAMETERS));

/**
 * @param {Choice} choice
 * @param {Partial<State>} choices
 */
function spellChoice(choice, choices) {
  return /** @type {Parameter<unknown>} */ (PARAMETERS[choice]).spell(choices[choice]);
}

function spellAddress() {
  const changed = CHOICES.filter(
    (choice) => spellChoice(choice, state) !== spellChoice(choice, OPENING_CHOICES),
  );
  const pairs = changed.map((choice) => [PARAMETERS[choice].name, spellChoice(choice, state)]);
  return new URLSearchParams(pairs).toString();
}

/** The address of the view that the current entry of the history shows. */
let keptAddress = "";
/** @type {string | undefined} */
let lastGesture;
let retry = 0;

function followAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const wanted = Object.fromEntries(
    CHOICES.map((choice) => {
      const text = given.get(PARAMETERS[choice].name);
      const value = text === null ? undefined : PARAMETERS[choice].read(text);
      return [choice, value ?? OPENING_CHOICES[choice]];
    }),
  );
  const changed = CHOICES.filter(
    (choice) => spellChoice(choice, wanted) !== spellChoice(choice, state),
  );
  choose(Object.fromEntries(changed.map((choice) => [choice, wanted[choice]])), "following");
  keptAddress = spellAddress();
  lastGesture = undefined;
}

/** @param {string} [gesture] */
function keepAddress(gesture) {
  const address = spellAddress();
  clearTimeout(retry);
  if (gesture === "following" || address === keptAddress) return;
  const url = new URL(location.href);
  url.hash = address;
  try {
    history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", url);
  } catch {
    // Some refuse with an error, and others in silence.
  }
  if (location.href === url.href) [keptAddress, lastGesture] = [address, gesture];
  else retry = setTimeout(keepAddress, RETRY_MS, gesture);
}

export function startAddress() {
  followAddress();
  watch(CHOICES, keepAddress);
  window.addEventListener("hashchange", followAddress);
}
