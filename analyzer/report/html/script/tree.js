// Folds one of the analyzer's packed trees by the crates that the reader has collapsed. The rules
// follow fold/crates.c, fold/folding.c and views/tree.c, but apply to a finished tree, not to stacks.
import { data } from "./data.js";
import { crateAt, labelFrame, matchesSearch } from "./frames.js";
import { currentFolding, state } from "./state.js";

/** @import { Frame, PackedTree } from "./data.js" */
/** @import { Measure } from "./units.js" */

/**
 * @typedef {object} TreeNode
 * @property {number} id A parent's is below its children's.
 * @property {Frame} frame
 * @property {TreeNode | null} parent
 * @property {Map<Frame, TreeNode>} children
 * @property {number} depth
 * @property {number[]} sources The packed nodes that it joins.
 */

/**
 * By node. In a diff, a width is growth plus shrinkage; otherwise it is the total.
 * @typedef {{total: Float64Array, self: Float64Array, width: Float64Array}} Amounts
 */

const LABEL_CRATES = 8;
const LABEL_CRATE_CHARACTERS = 100;
const MORE_CRATES = "...";

/** @type {Map<string, Frame>} */
const runLabels = new Map();

/**
 * The frame for a run of collapsed crates. Its label lists the first few in alphabetical order.
 * @param {string[]} crates May include the MORE_CRATES of another label.
 */
function runLabel(crates) {
  const names = new Set(crates.map((crate) => crate.slice(0, LABEL_CRATE_CHARACTERS)));
  const hasMore = names.delete(MORE_CRATES) || names.size > LABEL_CRATES;
  const listed = [...names].sort().slice(0, LABEL_CRATES);
  const name = `[${[...listed, ...(hasMore ? [MORE_CRATES] : [])].join(", ")}]`;
  const frame = runLabels.get(name) ?? labelFrame("collapsed", name);
  runLabels.set(name, frame);
  return frame;
}

/**
 * The names in a collapsed frame's label; none for any other frame.
 * @param {Frame} frame
 */
export function cratesOfRun(frame) {
  return frame.kind === "collapsed" ? frame.name.slice(1, -1).split(", ") : [];
}

/**
 * Whether the callees of a frame count as called by rayon: it is rayon's, or is std's or
 * crossbeam's and was called by rayon itself.
 * @param {Frame} frame
 * @param {boolean} isCalledByRayon
 */
function passesRayonOn(frame, isCalledByRayon) {
  const names = frame.kind === "collapsed" ? cratesOfRun(frame) : [crateAt(frame.crate).name];
  if (frame.kind === "frame" && ["rayon", "rayon_core"].includes(names[0])) return true;
  const isGoBetween = (/** @type {string} */ name) =>
    name === "std" || name.startsWith("crossbeam");
  return isCalledByRayon && (frame.kind === "recursion" || names.every(isGoBetween));
}

/**
 * For each packed node, whether rayon called it. Bottom-up, a node's callers are its children, and
 * it counts only if all of them agree.
 * @param {PackedTree} packed
 * @param {boolean} isBottomUp
 */
function findCalledByRayon({ frames, parentDistances }, isBottomUp) {
  /** @type {(boolean | undefined)[]} */
  const isCalled = new Array(frames.length);
  const passesOn = (/** @type {number} */ i) =>
    passesRayonOn(data.frames[frames[i]], isCalled[i] ?? false);
  if (isBottomUp) {
    for (let i = frames.length - 1; i > 0; i--) {
      const callee = i - parentDistances[i];
      const isKnown = !["remainder", "recursion"].includes(data.frames[frames[i]].kind);
      if (isKnown) isCalled[callee] = (isCalled[callee] ?? true) && passesOn(i);
    }
  } else {
    for (let i = 1; i < frames.length; i++) isCalled[i] = passesOn(i - parentDistances[i]);
  }
  return isCalled;
}

export class Tree {
  /**
   * @param {PackedTree} packed
   * @param {{isBottomUp: boolean, splitsLines: boolean, collapsed: Set<number>}} rules
   */
  constructor(packed, rules) {
    this.packed = packed;
    this.rules = rules;
    /** @type {TreeNode[]} */
    this.nodes = [];
    this.root = this.addNode(null, data.frames[packed.frames[0]]);
    /** For each packed node, the node that has its self costs. */
    this.owners = new Uint32Array(packed.frames.length);
    /** @type {Map<Measure, Amounts>} */
    this.measured = new Map();
    /** @type {Map<number, number[]>} The crates in each packed node's recursion child. */
    this.repeats = new Map();
    for (let i = 0; i < packed.repeats.length; i += 2) {
      const parent = packed.repeats[i];
      this.repeats.set(parent, [...(this.repeats.get(parent) ?? []), packed.repeats[i + 1]]);
    }
    this.fold();
  }

  /**
   * @param {TreeNode | null} parent
   * @param {Frame} frame
   */
  addNode(parent, frame) {
    const depth = parent ? parent.depth + 1 : 0;
    /** @type {TreeNode} */
    const node = { id: this.nodes.length, frame, parent, children: new Map(), depth, sources: [] };
    this.nodes.push(node);
    parent?.children.set(frame, node);
    return node;
  }

  /**
   * @param {TreeNode} parent
   * @param {Frame} frame
   */
  childOf(parent, frame) {
    const shown = this.rules.splitsLines ? frame : (data.frames[frame.function] ?? frame);
    return parent.children.get(shown) ?? this.addNode(parent, shown);
  }

  /**
   * The names under which a frame collapses, or none if it stays.
   * @param {Frame} frame
   * @param {number} parent A packed node.
   * @param {boolean} joinsRayon Rayon is collapsed and called this frame, so crossbeam goes with it.
   */
  collapsedNames(frame, parent, joinsRayon) {
    if (frame.kind === "collapsed") return cratesOfRun(frame);
    const crates = frame.kind === "recursion" ? (this.repeats.get(parent) ?? []) : [frame.crate];
    const names = crates.map((crate) => {
      const { name } = crateAt(crate);
      if (joinsRayon && name.startsWith("crossbeam")) return "rayon";
      return this.rules.collapsed.has(crate) ? name : "";
    });
    return names.includes("") ? [] : names;
  }

  /**
   * Where a stack that has reached `node` is after one more frame.
   * @param {TreeNode} node
   * @param {Frame} frame
   * @param {string[]} names
   */
  descend(node, frame, names) {
    const beforeRun = node.frame.kind === "collapsed" ? node.parent : null;
    if (names.length) {
      return this.childOf(beforeRun ?? node, runLabel([...cratesOfRun(node.frame), ...names]));
    }
    const last = beforeRun ?? node;
    const repeatsAgain = frame.kind === "recursion" && last.frame.kind === "recursion";
    return repeatsAgain ? last : this.childOf(node, frame);
  }

  /**
   * The packed node that a collapsed one hangs from. Frames without evidence are left out between
   * two frames of one crate.
   * @param {number} parent
   * @param {string[]} names
   * @param {string[][]} namesOfNodes
   */
  findSameRun(parent, names, namesOfNodes) {
    const { frames, parentDistances } = this.packed;
    let hasPassedUnknown = false;
    for (let at = parent; at > 0; at -= parentDistances[at]) {
      if (namesOfNodes[at].some((name) => names.includes(name))) {
        return hasPassedUnknown ? at : parent;
      }
      if (data.frames[frames[at]].lacksEvidence) hasPassedUnknown = true;
      else if (namesOfNodes[at].join() !== "std") break;
    }
    return parent;
  }

  fold() {
    const { root, packed } = this;
    const places = [root];
    /** @type {(Frame | undefined)[]} Bottom-up: the label of a collapsed site, until a caller replaces it. */
    const lostSites = [];
    const hidesRayon = [...this.rules.collapsed].some((crate) => crateAt(crate).name === "rayon");
    const isCalledByRayon = hidesRayon ? findCalledByRayon(packed, this.rules.isBottomUp) : [];
    /** @type {string[][]} */
    const namesOfNodes = [[]];
    for (let i = 1; i < packed.frames.length; i++) {
      let parent = i - packed.parentDistances[i];
      const frame = data.frames[packed.frames[i]];
      const names = this.collapsedNames(frame, parent, isCalledByRayon[i] ?? false);
      namesOfNodes.push(names);
      if (names.length) parent = this.findSameRun(parent, names, namesOfNodes);
      if (this.rules.isBottomUp && places[parent] === root) {
        const isNoSite = names.length > 0 || frame.isPlumbing || frame.kind === "recursion";
        if (parent === 0 ? names.length > 0 : isNoSite) {
          const lostSite = (lostSites[i] = lostSites[parent] ?? runLabel(names));
          places[i] = root;
          this.owners[i] = this.childOf(root, lostSite).id;
          continue;
        }
      }
      const node = (places[i] = this.descend(places[parent], frame, names));
      node.sources.push(i);
      const isCallersCost =
        !this.rules.isBottomUp && node.frame.kind === "collapsed" && node.depth > 1;
      this.owners[i] = (isCallersCost && node.parent ? node.parent : node).id;
    }
  }

  /**
   * @param {Measure} measure
   * @returns {ArrayLike<number>} By packed node.
   */
  packedSelf({ cost, moment }) {
    if (moment === undefined) return this.packed.self[cost];
    const live = new Float64Array(this.owners.length);
    for (const changes of this.packed.changes.slice(0, moment + 1)) {
      for (let i = 0, node = 0; i < changes.length; i += 2) {
        node += changes[i];
        live[node] += changes[i + 1];
      }
    }
    return live;
  }

  /** @param {Measure} measure */
  amounts(measure) {
    const known = this.measured.get(measure);
    if (known) return known;
    const self = new Float64Array(this.nodes.length);
    const packedSelf = this.packedSelf(measure);
    this.owners.forEach((owner, i) => (self[owner] += packedSelf[i]));
    const amounts = { self, total: self.slice(), width: self.map(Math.abs) };
    for (let id = this.nodes.length - 1; id > 0; id--) {
      const parent = this.nodes[id].parent?.id ?? 0;
      amounts.total[parent] += amounts.total[id];
      amounts.width[parent] += amounts.width[id];
    }
    this.measured.set(measure, amounts);
    return amounts;
  }

  /**
   * The lines of its function that a node joins, with their totals, largest first.
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  linesOf(node, measure) {
    const totals = Float64Array.from(this.packedSelf(measure));
    for (let i = totals.length - 1; i > 0; i--)
      totals[i - this.packed.parentDistances[i]] += totals[i];
    /** @type {Map<Frame, number>} */
    const lines = new Map();
    for (const source of node.sources) {
      const frame = data.frames[this.packed.frames[source]];
      lines.set(frame, (lines.get(frame) ?? 0) + totals[source]);
    }
    return [...lines].filter(([, total]) => total).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  }

  /**
   * Whether --threshold and --depth let a node be shown by itself.
   * @param {TreeNode} node
   * @param {Measure} measure
   */
  isListed(node, measure) {
    const { width } = this.amounts(measure);
    const { depth, thresholdPpm } = data.options;
    return (
      node.frame.kind !== "remainder" &&
      (!depth || node.depth <= depth) &&
      width[node.id] >= (width[0] * thresholdPpm) / 1e6
    );
  }

  /**
   * The nodes that the search finds, without those below another, largest first.
   * @param {Measure} measure
   */
  search(measure) {
    const { width, total } = this.amounts(measure);
    /** @type {Map<Frame, boolean>} */
    const verdicts = new Map();
    const isMatch = new Uint8Array(this.nodes.length);
    const isCovered = new Uint8Array(this.nodes.length);
    /** @type {TreeNode[]} */
    const outermost = [];
    let isPartial = false;
    for (const node of state.search ? this.nodes : []) {
      if (!node.parent || !width[node.id]) continue;
      for (const source of node.frame.kind === "frame" ? node.sources : []) {
        const frame = data.frames[this.packed.frames[source]];
        if (!verdicts.has(frame)) verdicts.set(frame, matchesSearch(frame));
        if (verdicts.get(frame)) isMatch[node.id] = 1;
      }
      isCovered[node.id] = isMatch[node.id] | isCovered[node.parent.id];
      if (isMatch[node.id] && !isCovered[node.parent.id]) outermost.push(node);
      isPartial ||= node.frame.kind === "remainder" && !isCovered[node.id];
    }
    outermost.sort((a, b) => width[b.id] - width[a.id]);
    const sum = outermost.reduce((amount, node) => amount + total[node.id], 0);
    return { isMatch, outermost, sum, isPartial };
  }
}

/** @type {Map<boolean, Tree>} */
const latestTrees = new Map();

/**
 * The same object for as long as the choices that shape it stay.
 * @param {boolean} splitsLines
 */
export function currentTree(splitsLines) {
  const { isBottomUp, collapsed } = state;
  const latest = latestTrees.get(splitsLines);
  if (latest?.rules.isBottomUp === isBottomUp && latest.rules.collapsed === collapsed)
    return latest;
  const packed = currentFolding()[isBottomUp ? "bottomUp" : "topDown"];
  const tree = new Tree(packed, { isBottomUp, splitsLines, collapsed });
  latestTrees.set(splitsLines, tree);
  return tree;
}

/** @param {TreeNode} node */
export function ancestorsOf(node) {
  const ancestors = [];
  for (let at = node.parent; at; at = at.parent) ancestors.push(at);
  return ancestors.reverse();
}
