// The tree as a table: every cost of every node, with its line.
import { byId, html, onKeys, span } from "../dom.js";
import { countOf } from "../figures.js";
import { currentMatches } from "../fold/matches.js";
import { currentTree, lineageOf } from "../fold/tree.js";
import { REMAINDER } from "../frames.js";
import { figure, frameName, shareOf, showCalls } from "../names.js";
import { describeSearch } from "../search.js";
import { state } from "../state.js";
import { Sorting, fillPanel, measureColumns, meter, tableRow } from "../table.js";
import { COSTS } from "../units.js";

/** @import { Tree, TreeNode } from "../fold/tree.js" */
/** @import { Column } from "../table.js" */
/** @import { Measure } from "../units.js" */

/**
 * A node, or a remainder below `node` that pools those of its children in `pooled`.
 * @typedef {{node: TreeNode, indent: number, isOnlyChild: boolean, pooled?: TreeNode[],
 *   canShowMore?: boolean}} TreeRow
 */

const CHILDREN_PER_STEP = 20;
const OPENED_SHARE = 0.1;
const MOST_OPENED_AT_ONCE = 1000;
const MATCHES_OPENED = 10;
const DEEPEST_INDENT = 30;

/** @type {Sorting<TreeRow>} */
const treeSorting = new Sorting(drawTreeTable);

class TreeTable {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.measure = state.measure;
    this.search = state.search;
    this.matches = currentMatches(tree);
    /** @type {TreeNode | undefined} The match that the reader has stepped to. */
    this.match = undefined;
    /** @type {Set<TreeNode>} */
    this.leadsToMatch = new Set();
    /** @type {Map<TreeNode, number>} How many children each open node shows. */
    this.open = new Map([[tree.root, CHILDREN_PER_STEP]]);
    /** @type {TreeRow[]} */
    this.rows = [];
    this.cursor = 0;

    for (const spot of this.matches.spots.slice(0, MATCHES_OPENED)) this.reveal(tree.nodeAt(spot));
    if (!this.matches.spots.length && !state.isBottomUp) this.openLargest();
  }

  /** @param {TreeNode} match */
  reveal(match) {
    for (const node of lineageOf(match)) {
      this.leadsToMatch.add(node);
      if (node !== match && !this.open.has(node)) this.open.set(node, CHILDREN_PER_STEP);
    }
  }

  openLargest() {
    const widthOf = (/** @type {TreeNode} */ node) => this.tree.amounts(node, this.measure).width;
    // The loop also visits the nodes that it adds.
    for (const node of this.open.keys()) {
      for (const child of this.tree.childrenOf(node)) {
        if (widthOf(child) > widthOf(this.tree.root) * OPENED_SHARE)
          this.open.set(child, CHILDREN_PER_STEP);
      }
    }
  }

  /** @param {boolean} goesBack */
  stepToMatch(goesBack) {
    this.match = this.matches.step(goesBack);
    if (!this.match) return;
    this.reveal(this.match);
    this.draw();
    this.focusRow(this.rows.findIndex(({ node, pooled }) => node === this.match && !pooled));
  }

  /**
   * @param {TreeRow} row
   * @param {Measure} measure
   * @param {"total" | "self"} part
   */
  amountOf({ node, pooled }, measure, part = "total") {
    return pooled
      ? pooled.reduce((sum, child) => sum + this.tree.amounts(child, measure).total, 0)
      : this.tree.amounts(node, measure)[part];
  }

  /**
   * @param {TreeRow} row
   * @param {Measure} measure
   */
  isPartial({ node, pooled }, measure) {
    return !pooled && this.tree.isPartial(node, measure);
  }

  /** @param {TreeNode} node */
  childrenOf(node) {
    const hasWidth = (/** @type {TreeNode} */ child) =>
      [state.measure, ...COSTS].some((measure) => this.tree.amounts(child, measure).width);
    return this.tree.childrenOf(node).filter(hasWidth);
  }

  /**
   * @param {TreeRow} row
   * @returns {boolean | undefined} Undefined if it cannot open.
   */
  isOpen({ node, pooled, canShowMore }) {
    if (pooled) return canShowMore ? false : undefined;
    return this.childrenOf(node).length ? this.open.has(node) : undefined;
  }

  /** @returns {Column<TreeRow>[]} */
  columns() {
    const { measure } = state;
    const whole = this.tree.amounts(this.tree.root, measure).width;
    return [
      {
        title: state.isBottomUp ? "Site, then its callers" : "Function, then what it calls",
        isText: true,
        rank: ({ node }) => node.frame.name,
        cell: (row) =>
          html(
            "div",
            { class: "branch", style: `--indent:${Math.min(row.indent, DEEPEST_INDENT)}` },
            span("twisty"),
            row.isOnlyChild &&
              html("span", { class: "faint", title: "The only child of the row above" }, "↳"),
            frameName(row.pooled ? REMAINDER : row.node.frame, { isTabStop: false }),
            row.canShowMore &&
              span("faint", `show more of ${countOf(row.pooled?.length ?? 0, "row")}`),
          ),
      },
      {
        title: "Share",
        canYield: true,
        cell: (row) => {
          const amount = this.amountOf(row, measure);
          return span(
            "share",
            meter(amount / whole),
            !measure.isChange && span("", shareOf(measure, amount, this.isPartial(row, measure))),
          );
        },
      },
      ...measureColumns(
        (/** @type {TreeRow} */ row, column) => this.amountOf(row, column),
        (row, column) => this.isPartial(row, column),
      ),
      {
        title: "Self",
        canYield: true,
        meaning: `${measure.label} that ends at this row, in none of its children`,
        cell: (row) =>
          figure(
            measure,
            this.amountOf(row, measure, "self"),
            !row.pooled && this.tree.isSelfPartial(row.node, measure),
          ),
        rank: (row) => this.amountOf(row, measure, "self"),
      },
    ];
  }

  /**
   * @param {Column<TreeRow>[]} columns
   * @param {TreeRow} parent
   * @returns {TreeRow[]}
   */
  rowsBelow(columns, { node, indent, pooled, isOnlyChild }) {
    const most = this.open.get(node);
    if (pooled || !most) return [];
    const children = this.childrenOf(node);
    // Long chains of only children would leave no room for names, so only their start is indented.
    const continuesChain = children.length === 1 && isOnlyChild;
    const inner = indent + (continuesChain ? 0 : 1);
    const looks = { indent: inner, isOnlyChild: children.length === 1 };
    const listed = treeSorting.sorted(
      columns,
      children
        .filter((child) => this.leadsToMatch.has(child) || this.tree.isListed(child, state.measure))
        .map((child) => ({ node: child, ...looks })),
    );
    const rows = listed.filter((row, i) => i < most || this.leadsToMatch.has(row.node));
    const shown = new Set(rows.map((row) => row.node));
    const rest = children.filter((child) => !shown.has(child));
    if (rest.length)
      rows.push({ node, ...looks, pooled: rest, canShowMore: listed.length > rows.length });
    return rows;
  }

  /** @param {number} index */
  toggle(index) {
    const { node, pooled, canShowMore } = this.rows[index];
    if (canShowMore) this.open.set(node, (this.open.get(node) ?? 0) + 5 * CHILDREN_PER_STEP);
    else if (!pooled && !this.open.delete(node)) this.openChain(node);
    this.cursor = index;
    this.draw();
  }

  /** @param {TreeNode} node */
  openChain(node) {
    for (let chain = [node]; chain.length === 1; chain = this.childrenOf(chain[0])) {
      this.open.set(chain[0], CHILDREN_PER_STEP);
    }
  }

  /** @param {number} index */
  openAllBelow(index) {
    const { node, pooled } = this.rows[index];
    const below = pooled ? [] : [node];
    for (let i = 0; i < below.length && below.length < MOST_OPENED_AT_ONCE; i++) {
      this.open.set(below[i], this.open.get(below[i]) ?? CHILDREN_PER_STEP);
      below.push(...this.childrenOf(below[i]).slice(0, CHILDREN_PER_STEP));
    }
    this.cursor = index;
    this.draw();
  }

  /** @param {number} index */
  focusRow(index) {
    const rows = byId("tree").querySelectorAll("tbody tr");
    const row = rows[index];
    if (!(row instanceof HTMLElement)) return;
    rows[this.cursor]?.setAttribute("tabindex", "-1");
    this.cursor = index;
    row.tabIndex = 0;
    row.focus();
  }

  /**
   * @param {Column<TreeRow>[]} columns
   * @param {number} index
   */
  drawRow(columns, index) {
    const row = this.rows[index];
    const isOpen = this.isOpen(row);
    const parent = row.pooled ? row.node : row.node.parent;
    const element = tableRow(columns, row, {
      class: !row.pooled && this.matches.has(row.node) ? "match" : "",
      tabindex: index === this.cursor ? 0 : -1,
      "aria-level": row.node.depth + (row.pooled ? 2 : 1),
      "aria-expanded": isOpen,
      "data-key": `row ${index}`,
    });
    element.addEventListener("click", ({ target, shiftKey }) => {
      if (target instanceof HTMLButtonElement) return;
      if (shiftKey) this.openAllBelow(index);
      else this.toggle(index);
    });
    return onKeys(element, {
      ArrowUp: () => this.focusRow(index - 1),
      ArrowDown: () => this.focusRow(index + 1),
      ArrowRight: () => (isOpen === false ? this.toggle(index) : this.focusRow(index + 1)),
      ArrowLeft: () =>
        isOpen
          ? this.toggle(index)
          : this.focusRow(this.rows.findIndex(({ node }) => node === parent)),
      Home: () => this.focusRow(0),
      End: () => this.focusRow(this.rows.length - 1),
      "*": () => this.openAllBelow(index),
      " ": () => this.toggle(index),
      Enter: ({ shiftKey }) => {
        if (row.pooled || row.node.frame.kind !== "frame") this.toggle(index);
        else if (row.node === this.match) this.stepToMatch(shiftKey);
        else showCalls(row.node.frame);
      },
      Escape: () => (this.match = undefined),
    });
  }

  draw() {
    const columns = this.columns();
    /** @type {TreeRow[]} */
    const pending = [{ node: this.tree.root, indent: 0, isOnlyChild: false }];
    this.rows = [];
    for (let row; (row = pending.pop());) {
      this.rows.push(row);
      pending.push(...this.rowsBelow(columns, row).reverse());
    }
    this.cursor = Math.min(this.cursor, this.rows.length - 1);
    const advice =
      "Click a row to open it (with Shift, all below it), a name for its callers and callees, and a heading to sort.";
    const deepest = this.rows.reduce((most, { indent }) => Math.max(most, indent), 0);
    fillPanel(
      html("div", { class: "status-line" }, span("hint", advice), describeSearch(this.matches)),
      treeSorting.table(
        { id: "tree", role: "treegrid", "data-deepest-indent": Math.min(deepest, DEEPEST_INDENT) },
        columns,
        this.rows.map((_, index) => this.drawRow(columns, index)),
      ),
    );
  }
}

/** @type {TreeTable | undefined} */
let treeTable;

export function drawTreeTable() {
  const tree = currentTree(true);
  const previous = treeTable;
  if (treeTable?.matches !== currentMatches(tree)) {
    treeTable = new TreeTable(tree);
    // Sorting by another cost should not close what the reader has opened.
    if (previous?.tree === tree && previous.search === state.search) {
      treeTable.open = new Map([...treeTable.open, ...previous.open]);
    }
  }
  treeTable.draw();
}

/** @param {boolean} goesBack */
export function stepInTree(goesBack) {
  treeTable?.stepToMatch(goesBack);
}
