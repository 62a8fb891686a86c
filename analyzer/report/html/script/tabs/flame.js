// The flame graph. The root is on top, so that the start of it is in view however deep it is.
import { button, byId, html, onKeys, refill, span } from "../dom.js";
import { countOf } from "../figures.js";
import { cratesOfRun } from "../fold/folding.js";
import { currentMatches } from "../fold/matches.js";
import { currentTree, lineageOf } from "../fold/tree.js";
import { findZoomed, zoomTo } from "../fold/zoom.js";
import { REMAINDER, crateAt, labelFrame } from "../frames.js";
import {
  CHARACTER_PIXELS,
  boundMark,
  crateStyle,
  describeFrame,
  figure,
  fitName,
  shareOf,
  showCalls,
  withLine,
} from "../names.js";
import { describeSearch } from "../search.js";
import { choose, foldCrates, state } from "../state.js";
import { emptyHint } from "../table.js";
import { hideTooltip, showTooltip } from "../tooltip.js";
import { baseName, formatAmount } from "../units.js";

/** @import { Frame } from "../data.js" */
/** @import { Tree, TreeNode } from "../fold/tree.js" */

/**
 * @typedef {object} Box
 * @property {TreeNode} node For pooled siblings, their parent.
 * @property {Frame} frame
 * @property {number} total
 * @property {number} width
 * @property {number} left
 * @property {number} row
 * @property {Box | null} above
 * @property {Box[]} below
 * @property {boolean} [holdsMatch] A search result is among what it pools.
 */

const ROW_PIXELS = 20;
const NARROWEST_PIXELS = 2;
const LABEL_PIXELS = 32;
const AMOUNT_PIXELS = 130;
const MOST_BOXES = 6000;
const ANCESTORS_SHOWN = 3;
const LINES_SHOWN = 4;
/** A step to a match zooms in until the match has this share of the width. */
const MATCH_SHARE = 0.2;

class Flame {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.zoomed = tree.root;
    this.matches = currentMatches(tree);
    /** @type {TreeNode | undefined} The match that the reader has stepped to. */
    this.match = undefined;
    /** @type {Map<Element, Box>} */
    this.boxes = new Map();
    /** @type {Box | undefined} Where the keyboard is. */
    this.cursor = undefined;
  }

  /**
   * @param {Box | null} above
   * @param {TreeNode} node
   * @param {Partial<Box>} overrides
   */
  addBox(above, node, overrides = {}) {
    const { total, width } = this.tree.amounts(node, state.measure);
    const before = above?.below.at(-1);
    /** @type {Box} */
    const box = {
      node,
      frame: node.frame,
      total,
      width,
      left: before ? before.left + before.width : (above?.left ?? 0),
      row: above ? above.row + 1 : 0,
      above,
      below: [],
      ...overrides,
    };
    above?.below.push(box);
    return box;
  }

  /** The rows from the root down to the zoomed node, with the middle of a long path left out. */
  layOutPath() {
    const path = lineageOf(this.zoomed);
    const boxes = [this.addBox(null, this.tree.root)];
    const skipped = path.length - ANCESTORS_SHOWN - 1;
    if (skipped > 1) {
      const frame = labelFrame("frame", `… ${countOf(skipped, "level")} …`);
      boxes.push(this.addBox(boxes[0], path[skipped], { frame }));
    }
    for (const node of path.slice(skipped > 1 ? skipped + 1 : 1)) {
      boxes.push(this.addBox(boxes[boxes.length - 1], node));
    }
    return boxes;
  }

  /** @param {TreeNode} node */
  widthOf(node) {
    return this.tree.amounts(node, state.measure).width;
  }

  /** @param {number} least The width of the narrowest box. */
  layOut(least) {
    const { tree } = this;
    const leadsToMatch = new Set(this.match ? lineageOf(this.match) : []);
    const boxes = this.layOutPath();
    for (let i = boxes.length - 1; i < boxes.length; i++) {
      const box = boxes[i];
      if (box.frame === REMAINDER) continue;
      const rest = { frame: REMAINDER, total: 0, width: 0, holdsMatch: false };
      const children = tree.childrenOf(box.node).filter((child) => this.widthOf(child));
      for (const child of children.sort((a, b) => this.widthOf(b) - this.widthOf(a))) {
        const { total, width } = tree.amounts(child, state.measure);
        if (leadsToMatch.has(child) || (width >= least && tree.isListed(child, state.measure))) {
          boxes.push(this.addBox(box, child));
          continue;
        }
        rest.total += total;
        rest.width += width;
        rest.holdsMatch ||= this.matches.hasAtOrBelow(child);
      }
      if (rest.width >= least / NARROWEST_PIXELS || rest.holdsMatch)
        boxes.push(this.addBox(box, box.node, rest));
    }
    return boxes;
  }

  /** @param {Box} box */
  isPartial({ node, frame }) {
    return frame !== REMAINDER && this.tree.isPartial(node, state.measure);
  }

  /** @param {Box} box */
  amountLabel(box) {
    return boundMark(state.measure, this.isPartial(box)) + formatAmount(state.measure, box.total);
  }

  /**
   * The offset of a stripped function says little, so its inferred file comes first.
   * @param {Frame} frame
   * @param {number} room In characters.
   */
  nameLabel(frame, room) {
    if (frame.shortFile) {
      const file = frame.shortFile.length < room ? frame.shortFile : baseName(frame.shortFile);
      return `${withLine(frame, file)} ${frame.name}`;
    }
    return fitName(frame, room) + (this.tree.splitsLines && frame.line ? `:${frame.line}` : "");
  }

  /** @param {Box} box */
  describe(box) {
    const { node, frame, total, width } = box;
    const { measure } = state;
    const mark = boundMark(measure, this.isPartial(box));
    const share = shareOf(measure, total, mark !== "");
    const isNode = frame === node.frame;
    const lines = isNode && frame.kind === "frame" ? this.tree.linesOf(node, measure) : [];
    /** @type {[Frame, string][]} */
    const remarks = lines.map(([line, amount]) => [
      line,
      lines.length > 1 ? `  (${mark}${formatAmount(measure, amount)})` : "",
    ]);
    const self = isNode ? this.tree.amounts(node, measure).self : 0;
    return [
      ...describeFrame(frame, remarks.slice(0, LINES_SHOWN)),
      html(
        "div",
        { class: "figures" },
        `${measure.label}: `,
        figure(measure, total, mark !== ""),
        measure.isChange
          ? width !== Math.abs(total) && [
              " = ",
              figure(measure, (total + width) / 2),
              " ",
              figure(measure, (total - width) / 2),
            ]
          : share && ` (${share})`,
        self !== 0 &&
          self !== total && [
            ", of which ",
            figure(measure, self, this.tree.isSelfPartial(node, measure)),
            " ends here",
          ],
      ),
    ];
  }

  /**
   * @param {Box} box
   * @param {number} pixels The width of the graph.
   * @param {boolean} isMatch
   */
  drawBox(box, pixels, isMatch) {
    const { frame, node } = box;
    const whole = this.widthOf(this.zoomed);
    const share = Math.min(box.width / whole, 1);
    const isAncestor = node.depth < this.zoomed.depth;
    const change = state.measure.isChange ? box.total / box.width : null;
    const isPlain = change === null ? !frame.crate : !change;
    const colour =
      change === null
        ? `${crateStyle(crateAt(frame.crate))}--shade:${frame.shade};`
        : `--hue:var(--${change > 0 ? "grew" : "shrank"}-hue);--saturation:${Math.abs(change) * 85}%;`;
    const place = `left:${(100 * box.left) / whole}%;width:${100 * share}%;top:${box.row * ROW_PIXELS}px`;
    const label = this.nameLabel(frame, (share * pixels) / CHARACTER_PIXELS - 2);
    const element = html(
      "div",
      {
        class: ["box", frame.kind, isPlain && "plain", isAncestor && "ancestor", isMatch && "match"]
          .filter(Boolean)
          .join(" "),
        style: colour + place,
        "data-row": box.row,
        "data-amount": box.total,
      },
      share * pixels >= LABEL_PIXELS && [
        span("name", label),
        share * pixels >
          CHARACTER_PIXELS * Math.max(label.length, frame.name.length) + AMOUNT_PIXELS &&
          span("amount", this.amountLabel(box)),
      ],
    );
    this.boxes.set(element, box);
    return element;
  }

  /** @param {TreeNode} node */
  zoom(node) {
    this.match = undefined;
    choose({ zoom: zoomTo(node) });
    if (byId("flame").getBoundingClientRect().top < 0) byId("explorer").scrollIntoView();
  }

  /** @param {boolean} goesBack */
  stepToMatch(goesBack) {
    const match = (this.match = this.matches.step(goesBack));
    if (!match) return;
    const isNarrowEnough = (/** @type {TreeNode} */ node) =>
      this.widthOf(node) * MATCH_SHARE <= this.widthOf(match);
    choose({ zoom: zoomTo(lineageOf(match).find(isNarrowEnough) ?? match) }, "stepping");
    byId("flame").focus({ preventScroll: true });
    this.moveCursor(null);
  }

  /** @param {Box | null | undefined} box */
  moveCursor(box) {
    this.cursor = box ?? this.cursor;
    for (const [element, drawn] of this.boxes) {
      if (!element.classList.toggle("cursor", drawn === this.cursor)) continue;
      element.scrollIntoView({ block: "nearest" });
      showTooltip(element, this.describe(drawn));
      refill(byId("flame-cursor"), `${drawn.frame.name}, ${this.amountLabel(drawn)}`);
    }
  }

  /** @param {number} step */
  neighbour(step) {
    const row = [...this.boxes.values()].filter((box) => box.row === this.cursor?.row);
    return row[row.findIndex((box) => box === this.cursor) + step];
  }

  /** @param {HTMLElement} graph */
  listen(graph) {
    const boxAt = (/** @type {Event} */ { target }) =>
      this.boxes.get((target instanceof Element && target.closest(".box")) || graph);
    graph.addEventListener("mousemove", (event) => {
      const box = boxAt(event);
      if (box) showTooltip(event, this.describe(box));
      else hideTooltip();
    });
    graph.addEventListener("click", (event) => this.zoom(boxAt(event)?.node ?? this.zoomed));
    graph.addEventListener("focus", () => graph.matches(":focus-visible") && this.moveCursor(null));
    for (const type of ["mouseleave", "blur"]) graph.addEventListener(type, hideTooltip);
    const zoomAtCursor = () => this.zoom(this.cursor?.node ?? this.zoomed);
    return onKeys(graph, {
      ArrowUp: () => this.moveCursor(this.cursor?.above),
      ArrowDown: () => this.moveCursor(this.cursor?.below[0]),
      ArrowLeft: () => this.moveCursor(this.neighbour(-1)),
      ArrowRight: () => this.moveCursor(this.neighbour(1)),
      Enter: ({ shiftKey }) =>
        this.match && this.cursor?.node === this.match
          ? this.stepToMatch(shiftKey)
          : zoomAtCursor(),
      " ": zoomAtCursor,
      Escape: () => this.zoom(this.tree.root),
    });
  }

  /** What can be done with the zoomed node. */
  actions() {
    const { frame } = this.zoomed;
    const crate = crateAt(frame.crate);
    const run = cratesOfRun(frame);
    if (this.zoomed === this.tree.root) {
      return [
        state.isBottomUp
          ? "Sites are on top, and their callers below. "
          : "Callers are on top, and what they call below. ",
        state.measure.isChange
          ? [
              span("grew", "Red grew"),
              " and ",
              span("shrank", "blue shrank"),
              "; width is all that changed. ",
            ]
          : `Width is ${state.measure.meaning}. `,
        "Click a box to zoom.",
      ].flat();
    }
    return [
      button({ id: "reset-zoom" }, () => this.zoom(this.tree.root), "Reset zoom"),
      frame.kind === "frame" && button({}, () => showCalls(frame), "Callers and callees"),
      crate.isCrate && button({}, () => foldCrates([frame.crate], true), `Collapse ${crate.name}`),
      run.length > 0 && button({}, () => foldCrates(run, false), `Expand ${frame.name}`),
    ];
  }

  /** @param {HTMLElement} panel */
  draw(panel) {
    if (!this.widthOf(this.tree.root)) return refill(panel, emptyHint());
    if (this.matches !== currentMatches(this.tree)) this.match = undefined;
    this.matches = currentMatches(this.tree);
    this.zoomed = findZoomed(this.tree, state.zoom, state.measure);

    const pixels = Math.max(panel.clientWidth, 300);
    let least = (this.widthOf(this.zoomed) * NARROWEST_PIXELS) / pixels;
    let boxes = this.layOut(least);
    while (boxes.length > MOST_BOXES && least <= this.widthOf(this.zoomed))
      boxes = this.layOut((least *= 1.5));

    this.boxes.clear();
    const boxOf = (/** @type {TreeNode | undefined} */ node) =>
      boxes.find((box) => box.node === node && box.frame === node.frame);
    this.cursor = boxOf(this.match) ?? boxOf(this.zoomed);
    const graph = html(
      "div",
      {
        id: "flame",
        class: this.matches.spots.length ? "searched" : "",
        style: `height:${(boxes[boxes.length - 1].row + 1) * ROW_PIXELS}px`,
        tabindex: 0,
        role: "application",
        "aria-label": "Flame graph. Arrow keys move, Enter zooms, and Escape resets.",
        "data-key": "flame",
      },
      boxes.map((box) => this.drawBox(box, pixels, box.holdsMatch ?? this.matches.has(box.node))),
    );
    refill(
      panel,
      html(
        "div",
        { class: "status-line" },
        span("hint", this.actions()),
        describeSearch(this.matches),
      ),
      html("div", { id: "flame-cursor", class: "unseen", "aria-live": "polite" }),
      this.listen(graph),
    );
  }
}

/** @type {Flame | undefined} */
let flame;

export function drawFlame() {
  const tree = currentTree(state.splitsLines);
  if (flame?.tree !== tree) flame = new Flame(tree);
  flame.draw(byId("panel"));
}

/** @param {boolean} goesBack */
export function stepInFlame(goesBack) {
  flame?.stepToMatch(goesBack);
}
