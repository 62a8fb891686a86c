// The flame graph. The root is on top, so that the start of it is in view however deep it is.
import { button, byId, hint, html, onKeys, refill, span } from "./dom.js";
import { countOf, formatShare } from "./figures.js";
import {
  CHARACTER_PIXELS,
  REMAINDER,
  crateAt,
  crateStyle,
  describeFrame,
  figure,
  fitName,
  labelFrame,
  showCalls,
} from "./frames.js";
import { describeSearch } from "./search.js";
import { foldCrates, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { ancestorsOf, cratesOfRun, currentTree } from "./tree.js";
import { formatAmount } from "./units.js";

/** @import { Frame } from "./data.js" */
/** @import { Tree, TreeNode } from "./tree.js" */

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

class Flame {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.zoomed = tree.root;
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
    const { total, width } = this.tree.amounts(state.measure);
    const before = above?.below.at(-1);
    /** @type {Box} */
    const box = {
      node,
      frame: node.frame,
      total: total[node.id],
      width: width[node.id],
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
    const path = [...ancestorsOf(this.zoomed), this.zoomed];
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

  /**
   * @param {number} least The width of the narrowest box.
   * @param {Set<TreeNode>} leadsToMatch
   */
  layOut(least, leadsToMatch) {
    const { total, width } = this.tree.amounts(state.measure);
    const boxes = this.layOutPath();
    for (let i = boxes.length - 1; i < boxes.length; i++) {
      const box = boxes[i];
      if (box.frame === REMAINDER) continue;
      const rest = { frame: REMAINDER, total: 0, width: 0, holdsMatch: false };
      const children = [...box.node.children.values()].filter(({ id }) => width[id]);
      for (const child of children.sort((a, b) => width[b.id] - width[a.id])) {
        if (width[child.id] >= least && this.tree.isListed(child, state.measure)) {
          boxes.push(this.addBox(box, child));
          continue;
        }
        rest.total += total[child.id];
        rest.width += width[child.id];
        rest.holdsMatch ||= leadsToMatch.has(child);
      }
      if (rest.width >= least / NARROWEST_PIXELS || rest.holdsMatch)
        boxes.push(this.addBox(box, box.node, rest));
    }
    return boxes;
  }

  /** @param {Box} box */
  describe({ node, frame, total, width }) {
    const { measure } = state;
    const amounts = this.tree.amounts(measure);
    const isNode = frame === node.frame;
    const lines = isNode && frame.kind === "frame" ? this.tree.linesOf(node, measure) : [];
    /** @type {[Frame, string][]} */
    const remarks = lines.map(([line, amount]) => [
      line,
      lines.length > 1 ? `  (${formatAmount(measure, amount)})` : "",
    ]);
    const self = isNode && node.children.size ? amounts.self[node.id] : 0;
    return [
      ...describeFrame(frame, remarks.slice(0, LINES_SHOWN)),
      html(
        "div",
        { class: "figures" },
        `${measure.label}: `,
        figure(measure, total),
        measure.isChange
          ? width !== Math.abs(total) && [
              " = ",
              figure(measure, (total + width) / 2),
              " ",
              figure(measure, (total - width) / 2),
            ]
          : ` (${formatShare(total, amounts.total[0])})`,
        self !== 0 && self !== total && [", of which ", figure(measure, self), " ends here"],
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
    const whole = this.tree.amounts(state.measure).width[this.zoomed.id];
    const share = Math.min(box.width / whole, 1);
    const isAncestor = node.depth < this.zoomed.depth;
    const change = state.measure.isChange ? box.total / box.width : null;
    const isPlain = change === null ? !frame.crate : !change;
    const colour =
      change === null
        ? `${crateStyle(crateAt(frame.crate))}--shade:${frame.shade};`
        : `--hue:var(--${change > 0 ? "grew" : "shrank"}-hue);--saturation:${Math.abs(change) * 85}%;`;
    const place = `left:${(100 * box.left) / whole}%;width:${100 * share}%;top:${box.row * ROW_PIXELS}px`;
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
        span(
          "name",
          fitName(frame, (share * pixels) / CHARACTER_PIXELS - 2),
          this.tree.rules.splitsLines && frame.line > 0 && `:${frame.line}`,
        ),
        share * pixels > CHARACTER_PIXELS * frame.name.length + AMOUNT_PIXELS &&
          span("amount", formatAmount(state.measure, box.total)),
      ],
    );
    this.boxes.set(element, box);
    return element;
  }

  /** @param {TreeNode} node */
  zoom(node) {
    this.zoomed = node;
    hideTooltip();
    drawFlame();
    if (byId("flame").getBoundingClientRect().top < 0) byId("explorer").scrollIntoView();
  }

  /** @param {Box | null | undefined} box */
  moveCursor(box) {
    this.cursor = box ?? this.cursor;
    for (const [element, drawn] of this.boxes) {
      if (!element.classList.toggle("cursor", drawn === this.cursor)) continue;
      element.scrollIntoView({ block: "nearest" });
      showTooltip(element, this.describe(drawn));
      refill(
        byId("flame-cursor"),
        `${drawn.frame.name}, ${formatAmount(state.measure, drawn.total)}`,
      );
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
    return onKeys(graph, {
      ArrowUp: () => this.moveCursor(this.cursor?.above),
      ArrowDown: () => this.moveCursor(this.cursor?.below[0]),
      ArrowLeft: () => this.moveCursor(this.neighbour(-1)),
      ArrowRight: () => this.moveCursor(this.neighbour(1)),
      Enter: () => this.zoom(this.cursor?.node ?? this.zoomed),
      Escape: () => this.zoom(this.tree.root),
    });
  }

  /** What can be done with the zoomed node. */
  actions() {
    const { frame } = this.zoomed;
    const crate = crateAt(frame.crate);
    const run = [...state.collapsed].filter((index) =>
      cratesOfRun(frame).includes(crateAt(index).name),
    );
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
    const { width } = this.tree.amounts(state.measure);
    while (this.zoomed.parent && !width[this.zoomed.id]) this.zoomed = this.zoomed.parent;
    if (!width[0]) return refill(panel, emptyHint());

    const found = this.tree.search(state.measure);
    const leadsToMatch = new Set(found.outermost);
    for (const { parent } of leadsToMatch) if (parent) leadsToMatch.add(parent);
    const pixels = Math.max(panel.clientWidth, 300);
    let least = (width[this.zoomed.id] * NARROWEST_PIXELS) / pixels;
    let boxes = this.layOut(least, leadsToMatch);
    while (boxes.length > MOST_BOXES) boxes = this.layOut((least *= 1.5), leadsToMatch);

    this.boxes.clear();
    this.cursor = boxes.find((box) => box.frame === this.zoomed.frame && box.node === this.zoomed);
    const graph = html(
      "div",
      {
        id: "flame",
        class: state.search ? "searched" : "",
        style: `height:${(boxes[boxes.length - 1].row + 1) * ROW_PIXELS}px`,
        tabindex: 0,
        role: "application",
        "aria-label": "Flame graph. Arrow keys move, Enter zooms, and Escape resets.",
        "data-key": "flame",
      },
      boxes.map((box) =>
        this.drawBox(box, pixels, box.holdsMatch ?? found.isMatch[box.node.id] > 0),
      ),
    );
    refill(
      panel,
      html(
        "div",
        { class: "status-line" },
        span("hint", this.actions()),
        describeSearch(this.tree, found),
      ),
      html("div", { id: "flame-cursor", class: "unseen", "aria-live": "polite" }),
      this.listen(graph),
    );
  }
}

/** What a view says when the measure is zero everywhere. */
export function emptyHint() {
  const { isChange, label } = state.measure;
  return hint(`Nothing to show: “${label}” ${isChange ? "did not change" : "is zero"}.`);
}

/** @type {Flame | undefined} */
let flame;

export function drawFlame() {
  const tree = currentTree(state.splitsLines);
  if (flame?.tree !== tree) flame = new Flame(tree);
  flame.draw(byId("panel"));
}
