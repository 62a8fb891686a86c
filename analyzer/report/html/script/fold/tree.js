// The tree of the folded stacks. A whole one could have millions of nodes, so a node is only the
// list of the stacks that reach it, and gets its children when a view asks for them.
import { data } from "../data.js";
import { REMAINDER, ROOT } from "../frames.js";
import { state } from "../state.js";
import { innermostOf } from "./blame.js";
import { collapser, isRun, levelsOf, preparedFor } from "./folding.js";
import { Paths, STACKS, Stacks } from "./stacks.js";

/** @import { Frame } from "../data.js" */
/** @import { Measure } from "../units.js" */

/**
 * In a diff, the width is growth plus shrinkage; otherwise it is the total.
 * @typedef {{total: number, self: number, width: number}} Amounts
 */

/**
 * @typedef {object} TreeNode
 * @property {Frame} frame
 * @property {TreeNode | null} parent
 * @property {number} depth
 * @property {number[]} stacks
 * @property {TreeNode[]} [children]
 * @property {Map<Measure, Amounts>} measured
 */

/**
 * A node that may not have been made yet: that of the stack at the depth.
 * @typedef {{stack: number, depth: number, amount: number}} Spot
 */

/** @param {number[]} shown */
function pathFromOutermost(shown) {
  const isPooled = shown.at(-1) === REMAINDER.id;
  const levels = levelsOf(isPooled ? shown.slice(0, -1) : shown);
  if (!isPooled)
    return levels.length > 1 && isRun(levels[levels.length - 1]) ? levels.slice(0, -1) : levels;
  // The unknown frames could have joined these, or bridged them.
  const isUncertain = (/** @type {number} */ frame) =>
    isRun(frame) || data.frames[frame].lacksEvidence;
  while (levels.length && isUncertain(levels[levels.length - 1])) levels.pop();
  return [...levels, REMAINDER.id];
}

/** @param {number[]} shown */
function pathFromSite(shown) {
  if (shown.at(-1) === REMAINDER.id) return [REMAINDER.id];
  return levelsOf(shown.slice(0, innermostOf(shown) + 1).reverse());
}

/** The stacks, folded by some crates and in one direction. */
class FoldedStacks {
  /**
   * @param {Set<number>} collapsed
   * @param {boolean} isBottomUp
   */
  constructor(collapsed, isBottomUp) {
    this.collapsed = collapsed;
    this.isBottomUp = isBottomUp;
    const prepared = preparedFor(collapsed)?.[isBottomUp ? "bottomUp" : "topDown"];
    const collapse = collapser(collapsed);
    const pathOf = isBottomUp ? pathFromSite : pathFromOutermost;
    this.isPrepared = prepared !== undefined;
    this.stacks = prepared ? new Stacks(prepared) : STACKS;
    this.paths = new Paths(this.stacks, (frames) => (prepared ? frames : pathOf(collapse(frames))));
    /** @type {Map<boolean, Tree>} By whether they split lines. */
    this.trees = new Map();
  }
}

export class Tree {
  /**
   * @param {FoldedStacks} folded
   * @param {boolean} splitsLines
   */
  constructor({ stacks, paths, isPrepared }, splitsLines) {
    this.stacks = stacks;
    this.paths = paths;
    this.isPrepared = isPrepared;
    this.splitsLines = splitsLines;
    /** @type {TreeNode} */
    this.root = {
      frame: ROOT,
      parent: null,
      depth: 0,
      stacks: [...stacks.ends.keys()],
      measured: new Map(),
    };
    /** @type {Uint32Array | undefined} For each stack, the first that ends at the same node. */
    this.twins = undefined;
    /** @type {Map<Measure, Float64Array>} */
    this.netChanges = new Map();
  }

  /** @param {number} frame */
  shownAs(frame) {
    return this.splitsLines ? frame : data.frames[frame].function;
  }

  /**
   * A hash of 53 bits, which stands for the node of the stack at the depth.
   * @param {number} stack
   * @param {number} depth
   */
  hashOf(stack, depth) {
    let [low, high] = [0x6a09e667, 0x3c6ef372];
    for (let i = 0, frame; i < depth && (frame = this.paths.at(stack, i)) >= 0; i++) {
      low = Math.imul(low ^ (low >>> 15) ^ this.shownAs(frame), 0x9e3779b1) + 1;
      high = Math.imul(high ^ (high >>> 13) ^ this.shownAs(frame), 0x85ebca6b) + 1;
    }
    return (low >>> 0) * 2 ** 21 + (high >>> 11);
  }

  /**
   * What each stack adds to the width of its nodes, apart from its sign. Changes that end at one
   * node cancel, so the first of their stacks has their sum.
   * @param {Measure} measure
   */
  widths(measure) {
    const amounts = this.stacks.amounts(measure);
    if (!measure.isChange) return amounts;
    const known = this.netChanges.get(measure);
    if (known) return known;
    const firsts = new Map();
    this.twins ??= Uint32Array.from(this.root.stacks, (stack) => {
      const hash = this.hashOf(stack, Infinity);
      if (!firsts.has(hash)) firsts.set(hash, stack);
      return firsts.get(hash);
    });
    const net = new Float64Array(this.stacks.count);
    this.twins.forEach((twin, stack) => (net[twin] += amounts[stack]));
    this.netChanges.set(measure, net);
    return net;
  }

  /** @param {TreeNode} node */
  childrenOf(node) {
    if (node.children) return node.children;
    /** @type {Map<number, TreeNode>} */
    const children = new Map();
    for (const stack of node.stacks) {
      const next = this.paths.at(stack, node.depth);
      if (next < 0) continue;
      const frame = data.frames[this.shownAs(next)];
      let child = children.get(frame.id);
      if (!child) {
        child = { frame, parent: node, depth: node.depth + 1, stacks: [], measured: new Map() };
        children.set(frame.id, child);
      }
      child.stacks.push(stack);
    }
    return (node.children = [...children.values()]);
  }

  /**
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  amounts(node, measure) {
    let sums = node.measured.get(measure);
    if (sums) return sums;
    const [amounts, widths] = [this.stacks.amounts(measure), this.widths(measure)];
    sums = { total: 0, self: 0, width: 0 };
    for (const stack of node.stacks) {
      sums.total += amounts[stack];
      sums.width += Math.abs(widths[stack]);
      if (this.paths.at(stack, node.depth) < 0) sums.self += amounts[stack];
    }
    node.measured.set(measure, sums);
    return sums;
  }

  /**
   * Whether stacks that are pooled just below the node may belong to it or to its other children.
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  hasPool(node, measure) {
    const pool = this.childrenOf(node).find(({ frame }) => frame === REMAINDER);
    return pool !== undefined && this.amounts(pool, measure).width > 0;
  }

  /**
   * Whether the node may lack a part of some pooled stacks. A prepared tree pools only whole
   * nodes, but those may be further lines of a function.
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  isPartial(node, measure) {
    if (!this.stacks.pooled.length || node.frame === REMAINDER) return false;
    for (let at = node; at.parent; at = at.parent) {
      const joinsLines = this.paths.at(at.stacks[0], at.depth - 1) !== at.frame.id;
      if ((joinsLines || !this.isPrepared) && this.hasPool(at.parent, measure)) return true;
    }
    return false;
  }

  /**
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  isSelfPartial(node, measure) {
    return this.isPartial(node, measure) || (!this.isPrepared && this.hasPool(node, measure));
  }

  /**
   * The lines of its function that a node joins, with their totals, largest first.
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  linesOf(node, measure) {
    const amounts = this.stacks.amounts(measure);
    /** @type {Map<Frame, number>} */
    const lines = new Map();
    for (const stack of node.stacks) {
      const frame = data.frames[this.paths.at(stack, node.depth - 1)];
      lines.set(frame, (lines.get(frame) ?? 0) + amounts[stack]);
    }
    return [...lines].filter(([, total]) => total).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  }

  /**
   * Whether --threshold and --depth let a node be shown by itself.
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  isListed(node, measure) {
    const { depth, thresholdPpm } = data.options;
    const least = (this.amounts(this.root, measure).width * thresholdPpm) / 1e6;
    return (
      node.frame !== REMAINDER &&
      (!depth || node.depth <= depth) &&
      this.amounts(node, measure).width >= least
    );
  }

  /**
   * Whether the stack is in a node that has some width.
   * @param {Measure} measure
   */
  weighs(measure) {
    const [amounts, widths] = [this.stacks.amounts(measure), this.widths(measure)];
    const twins = measure.isChange ? this.twins : undefined;
    return (/** @type {number} */ stack) =>
      amounts[stack] !== 0 && widths[twins?.[stack] ?? stack] !== 0;
  }

  /**
   * The nodes at which these stacks have these depths, each with its stacks' sum, largest first.
   * @param {[number, number][]} depthsOfStacks
   * @param {Measure} measure
   */
  gather(depthsOfStacks, measure) {
    const amounts = this.stacks.amounts(measure);
    /** @type {Map<number, Spot>} */
    const spots = new Map();
    for (const [stack, depth] of depthsOfStacks) {
      const hash = this.hashOf(stack, depth);
      const spot = spots.get(hash) ?? { stack, depth, amount: 0 };
      spot.amount += amounts[stack];
      spots.set(hash, spot);
    }
    return [...spots.values()].sort((a, b) => Math.abs(b.amount) - Math.abs(a.amount));
  }

  /** @param {Spot} spot */
  nodeAt({ stack, depth }) {
    let node = this.root;
    while (node.depth < depth) {
      const next = this.shownAs(this.paths.at(stack, node.depth));
      [node] = this.childrenOf(node).filter(({ frame }) => frame.id === next);
    }
    return node;
  }
}

/** @type {FoldedStacks | undefined} */
let latestFolded;

/**
 * The same object for as long as the choices that shape it stay.
 * @param {boolean} splitsLines
 */
export function currentTree(splitsLines) {
  const { isBottomUp, collapsed } = state;
  if (latestFolded?.isBottomUp !== isBottomUp || latestFolded.collapsed !== collapsed)
    latestFolded = new FoldedStacks(collapsed, isBottomUp);
  const tree = latestFolded.trees.get(splitsLines) ?? new Tree(latestFolded, splitsLines);
  latestFolded.trees.set(splitsLines, tree);
  return tree;
}

/**
 * The nodes from the root to this one.
 * @param {TreeNode} node
 */
export function lineageOf(node) {
  const lineage = [node];
  for (let at = node.parent; at; at = at.parent) lineage.push(at);
  return lineage.reverse();
}
