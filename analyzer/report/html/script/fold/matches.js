// What a search finds among the frames, and in a tree.
import { data } from "../data.js";
import { state } from "../state.js";

/** @import { Measure } from "../units.js" */
/** @import { Spot, Tree, TreeNode } from "./tree.js" */

/** @type {{search: string, verdicts: boolean[]}} */
let latestSearch = { search: "", verdicts: [] };

/** For each frame, whether the search is a part of its name or file, or is its FILE:LINE. */
export function matchingFrames() {
  if (latestSearch.search !== state.search) {
    const text = state.search.trim().toLowerCase();
    const [, file = text, line] = /^(.*?)(?::(\d*)|\?)$/.exec(text) ?? [];
    const verdicts = data.frames.map(
      (frame) =>
        text !== "" &&
        frame.kind === "frame" &&
        ([frame.name, frame.fullName].some((name) => name.toLowerCase().includes(text)) ||
          (line
            ? frame.line === Number(line) &&
              [frame.file, frame.name].some((part) => part.toLowerCase().includes(file))
            : file !== "" && frame.file.toLowerCase().includes(file))),
    );
    latestSearch = { search: state.search, verdicts };
  }
  return latestSearch.verdicts;
}

export class Matches {
  /**
   * @param {Tree} tree
   * @param {Measure} measure
   */
  constructor(tree, measure) {
    this.tree = tree;
    this.measure = measure;
    this.verdicts = matchingFrames();
    /** For each stack, the depth of its last match, or 0. */
    this.lastDepths = new Uint32Array(tree.stacks.count);
    /** @type {[number, number][]} */
    const firstDepths = [];
    const stacks = this.verdicts.includes(true)
      ? tree.root.stacks.filter(tree.weighs(measure))
      : [];
    for (const stack of stacks) {
      for (let i = 0, frame; (frame = tree.paths.at(stack, i)) >= 0; i++) {
        if (!this.verdicts[frame]) continue;
        if (!this.lastDepths[stack]) firstDepths.push([stack, i + 1]);
        this.lastDepths[stack] = i + 1;
      }
    }
    /** @type {Spot[]} The matches that are below no other, largest first. */
    this.spots = tree.gather(firstDepths, measure);
    this.sum = this.spots.reduce((sum, { amount }) => sum + amount, 0);
    const amounts = tree.stacks.amounts(measure);
    this.isPartial = tree.stacks.pooled.some((stack) => amounts[stack] && !this.lastDepths[stack]);
    /** The spot that the reader has stepped to, or -1. */
    this.index = -1;
  }

  /** @param {TreeNode} node */
  has({ stacks, depth }) {
    return (
      this.spots.length > 0 &&
      depth > 0 &&
      stacks.some(
        (stack) => this.lastDepths[stack] && this.verdicts[this.tree.paths.at(stack, depth - 1)],
      )
    );
  }

  /** @param {TreeNode} node */
  hasAtOrBelow({ stacks, depth }) {
    return this.spots.length > 0 && stacks.some((stack) => this.lastDepths[stack] >= depth);
  }

  /**
   * Goes on to the next match, or back to the previous one, and round at the ends.
   * @param {boolean} goesBack
   */
  step(goesBack) {
    const count = this.spots.length;
    if (!count) return undefined;
    this.index = (goesBack ? Math.max(this.index, 0) + count - 1 : this.index + 1) % count;
    return this.tree.nodeAt(this.spots[this.index]);
  }
}

/** @type {Matches | undefined} */
let latestMatches;

/**
 * The same object for as long as the tree, the search and the measure stay.
 * @param {Tree} tree
 */
export function currentMatches(tree) {
  if (
    latestMatches?.tree !== tree ||
    latestMatches.measure !== state.measure ||
    latestMatches.verdicts !== matchingFrames()
  )
    latestMatches = new Matches(tree, state.measure);
  return latestMatches;
}
