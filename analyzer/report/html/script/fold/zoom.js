// A zoom is the keys of the frames that lead to a node. It outlives its tree: after lines or crates
// are toggled, it stands for the node of the new tree whose path is most like it.
import { data } from "../data.js";
import { crateAt, frameWithKey, keyOfFrame } from "../frames.js";
import { cratesHiding, cratesInLabel, isRun } from "./folding.js";
import { lineageOf } from "./tree.js";

/** @import { Measure } from "../units.js" */
/** @import { Tree, TreeNode } from "./tree.js" */

/** @param {TreeNode} node */
export function zoomTo(node) {
  return lineageOf(node)
    .slice(1)
    .map(({ frame }) => keyOfFrame(frame));
}

/**
 * Returns a function that says how well a path fits the zoom, and to which depth. Its scores count
 * in this order: the zoom's functions found, few strange frames between them, and the same lines.
 * @param {string[]} zoom
 */
function likenessTo(zoom) {
  const wanted = zoom.flatMap((key) => frameWithKey(key) ?? []).filter((f) => f.kind === "frame");
  const mayBeGone = wanted.map((frame) => frame.lacksEvidence || cratesHiding(frame).length > 0);
  const hiddenThen = new Set(zoom.filter((key) => key.startsWith("[")).flatMap(cratesInLabel));
  const wasHidden = data.frames.map(({ collapsesWith }) =>
    collapsesWith.some((crates) => crates.some((crate) => hiddenThen.has(crateAt(crate).name))),
  );
  const endsInRun = zoom[zoom.length - 1].startsWith("[");
  return (/** @type {Uint32Array} */ path) => {
    let [next, depth, found, strangers, passed, lines] = [0, 0, 0, 0, 0, 0];
    for (let i = 0; i < path.length && next < wanted.length; i++) {
      const frame = data.frames[path[i]];
      let at = next;
      while (mayBeGone[at] && wanted[at].function !== frame.function) at++;
      if (wanted[at]?.function === frame.function) {
        [next, depth, strangers] = [at + 1, i + 1, passed];
        found++;
        lines += Number(wanted[at] === frame);
      } else if (frame.kind === "frame" && !wasHidden[frame.id]) {
        passed++;
      }
    }
    // A zoom that ends in collapsed code, then or now, ends where that code begins.
    const restIsGone = next < wanted.length ? mayBeGone.slice(next).every(Boolean) : endsInRun;
    if (restIsGone && depth < path.length && (isRun(path[depth]) || wasHidden[path[depth]])) {
      depth++;
      found++;
    }
    return { depth, score: found * 2 ** 32 - strangers * 2 ** 16 + lines };
  };
}

/**
 * @param {Tree} tree
 * @param {string[]} zoom
 * @param {Measure} measure
 */
function mostAlike(tree, zoom, measure) {
  const likeness = likenessTo(zoom);
  /** @type {[number, number][]} */
  let best = [];
  let bestScore = 1;
  for (const stack of tree.root.stacks.filter(tree.weighs(measure))) {
    const { depth, score } = likeness(tree.paths.of(stack));
    if (score > bestScore) [best, bestScore] = [[], score];
    if (score === bestScore) best.push([stack, depth]);
  }
  return best.length ? tree.nodeAt(tree.gather(best, measure)[0]) : tree.root;
}

/**
 * The node that the zoom stands for. It has some width, unless it is the root.
 * @param {Tree} tree
 * @param {string[]} zoom
 * @param {Measure} measure
 */
export function findZoomed(tree, zoom, measure) {
  let node = tree.root;
  for (const key of zoom) {
    const child = tree.childrenOf(node).find(({ frame }) => keyOfFrame(frame) === key);
    if (!child) return mostAlike(tree, zoom, measure);
    node = child;
  }
  while (node.parent && !tree.amounts(node, measure).width) node = node.parent;
  return node;
}
