// Folds one stack by the crates that the reader has collapsed, as fold/folding.c and views/tree.c
// do. Which crates go together, and every limit, is data from the analyzer. A stack is a list of
// indices of frames.
import { data } from "../data.js";
import { RECURSION, ROOT, crateAt, labelled } from "../frames.js";
import { state } from "../state.js";

/** @import { Frame } from "../data.js" */

const MORE_CRATES = "...";

/**
 * The names in the label of a collapsed run.
 * @param {string} label
 */
export function cratesInLabel(label) {
  return label.slice(1, -1).split(", ");
}

/** @param {number} frame */
export function isRun(frame) {
  return data.frames[frame].kind === "collapsed";
}

/** @type {Map<number, number>} */
const joinedRuns = new Map();

/**
 * The run that has the crates of both. Its label lists the first few in alphabetical order.
 * @param {number} a
 * @param {number} b
 */
export function joinRuns(a, b) {
  const key = a * 2 ** 24 + b;
  let joined = a === b ? a : joinedRuns.get(key);
  if (joined === undefined) {
    const { mostLabelCrates } = data.rules;
    const names = new Set([a, b].flatMap((run) => cratesInLabel(data.frames[run].name)));
    const hasMore = names.delete(MORE_CRATES) || names.size > mostLabelCrates;
    const listed = [...names].sort().slice(0, mostLabelCrates);
    if (hasMore) listed.push(MORE_CRATES);
    joined = labelled("collapsed", `[${listed.join(", ")}]`).id;
    joinedRuns.set(key, joined);
  }
  return joined;
}

/** @param {number} crate */
function runOfCrate(crate) {
  const { name, isRuntime } = crateAt(crate);
  const run = labelled("collapsed", `[${name.slice(0, data.rules.mostCrateCharacters)}]`);
  run.isRuntime = isRuntime;
  return run.id;
}

/**
 * Frames without evidence are left out between two frames of one collapsed crate.
 * @param {number[]} shown The stack so far, which `run` is about to follow.
 * @param {number} run
 * @param {number} most How many frames to look back.
 */
function bridgeToSameRun(shown, run, most) {
  let hasPassedUnknown = false;
  for (let i = shown.length - 1; i >= shown.length - most; i--) {
    if (shown[i] === run) {
      if (hasPassedUnknown) shown.length = i + 1;
      return;
    }
    const { lacksEvidence, isRuntime } = data.frames[shown[i]];
    if (lacksEvidence) hasPassedUnknown = true;
    else if (!isRun(shown[i]) || !isRuntime) return;
  }
}

/**
 * Returns a function that replaces each frame of these crates by a run. It joins no runs.
 * @param {Set<number>} collapsed
 */
export function collapser(collapsed) {
  // The loop below runs for millions of frames, so it reads flat tables, by frame and context.
  const contexts = ROOT.nextContexts.length;
  const known = data.frames.slice();
  const shownAs = new Uint32Array(known.length * contexts);
  const nextContexts = new Uint8Array(shownAs.length);
  const sharesAddress = Uint8Array.from(known, (frame) => Number(frame.sharesAddress));
  const canBridge = known.some(({ lacksEvidence }) => lacksEvidence);
  for (const { id, collapsesWith, nextContexts: next } of known) {
    collapsesWith.forEach((crates, context) => {
      const crate = crates.find((candidate) => collapsed.has(candidate));
      shownAs[id * contexts + context] = crate === undefined ? id : runOfCrate(crate);
      nextContexts[id * contexts + context] = next[context];
    });
  }
  return (/** @type {number[]} */ frames) => {
    /** @type {number[]} */
    const shown = [];
    let context = 0;
    let barrier = 0; // No bridge reaches back to a frame before this index.
    for (const id of frames) {
      const next = shownAs[id * contexts + context];
      if (sharesAddress[id]) barrier = shown.length + 1;
      else if (canBridge && next !== id)
        bridgeToSameRun(shown, next, Math.min(shown.length - barrier, data.rules.mostPassedFrames));
      shown.push(next);
      context = nextContexts[id * contexts + context];
    }
    return shown;
  };
}

/** @type {number[]} For each frame, the number of the last path that had it. */
const lastPaths = data.frames.map(() => 0);
let pathNumber = 0;

/**
 * The levels of a tree for these frames, in their order: runs are joined, and recursion is folded.
 * @param {number[]} frames
 */
export function levelsOf(frames) {
  /** @type {number[]} */
  const levels = [];
  pathNumber++;
  for (const frame of frames) {
    const top = levels.length - 1;
    const isInRun = top >= 0 && isRun(levels[top]);
    if (isRun(frame)) {
      if (isInRun) levels[top] = joinRuns(levels[top], frame);
      else levels.push(frame);
    } else if (lastPaths[frame] !== pathNumber || !data.rules.foldsRecursion) {
      lastPaths[frame] = pathNumber;
      levels.push(frame);
    } else if (isInRun && levels[top - 1] === RECURSION.id) {
      levels.pop();
    } else if (levels[top] !== frame && levels[top] !== RECURSION.id) {
      levels.push(RECURSION.id);
    }
  }
  return levels;
}

/**
 * The collapsed crates that may hide the frame.
 * @param {Frame} frame
 */
export function cratesHiding({ collapsesWith }) {
  return [...new Set(collapsesWith.flat())].filter((crate) => state.collapsed.has(crate));
}

/**
 * The collapsed crates that a run's label names.
 * @param {Frame} run
 */
export function cratesOfRun(run) {
  const names = run.kind === "collapsed" ? cratesInLabel(run.name) : [];
  return [...state.collapsed].filter((crate) => names.includes(crateAt(crate).name));
}

/**
 * The views that the analyzer has prepared for exactly these crates, if any.
 * @param {Set<number>} crates
 */
export function preparedFor(crates) {
  return data.prepared.find(
    ({ collapsed }) =>
      collapsed.length === crates.size && collapsed.every((crate) => crates.has(crate)),
  );
}
