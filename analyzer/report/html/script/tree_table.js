// The tree as a table: every cost of every node, with its line.
import { byId, html, onKeys, refill, span } from "./dom.js";
import { countOf, formatShare } from "./figures.js";
import { REMAINDER, figure, frameName, showCalls } from "./frames.js";
import { describeSearch } from "./search.js";
import { state } from "./state.js";
import { Sorting, measureColumns, meter, tableRow } from "./table.js";
import { ancestorsOf, currentTree } from "./tree.js";
import { COSTS } from "./units.js";

/** @import { Column } from "./table.js" */
/** @import { Tree, TreeNode } from "./tree.js" */
/** @import { Measure } from "./units.js" */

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
    this.found = tree.search(state.measure);
    /** @type {Map<TreeNode, number>} How many children each open node shows. */
    this.open = new Map([[tree.root, CHILDREN_PER_STEP]]);
    /** @type {TreeRow[]} */
    this.rows = [];
    this.cursor = 0;

    const { width } = tree.amounts(state.measure);
    const matches = this.found.outermost.slice(0, MATCHES_OPENED);
    this.leadsToMatch = new Set(matches.flatMap((node) => [...ancestorsOf(node), node]));
    const opened = matches.length
      ? matches.flatMap(ancestorsOf)
      : tree.nodes.filter(({ id }) => !state.isBottomUp && width[id] > width[0] * OPENED_SHARE);
    for (const node of opened) this.open.set(node, CHILDREN_PER_STEP);
  }

  /**
   * @param {TreeRow} row
   * @param {Measure} measure
   * @param {"total" | "self"} part
   */
  amountOf({ node, pooled }, measure, part = "total") {
    const amounts = this.tree.amounts(measure);
    return pooled
      ? pooled.reduce((sum, { id }) => sum + amounts.total[id], 0)
      : amounts[part][node.id];
  }

  /** @param {TreeNode} node */
  childrenOf(node) {
    const widths = [...COSTS, state.measure].map((measure) => this.tree.amounts(measure).width);
    return [...node.children.values()].filter(({ id }) => widths.some((width) => width[id]));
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
    const whole = this.tree.amounts(measure).width[0];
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
        cell: (row) => {
          const amount = this.amountOf(row, measure);
          return span(
            "share",
            meter(amount / whole),
            !measure.isChange && span("", formatShare(amount, whole)),
          );
        },
      },
      ...measureColumns((/** @type {TreeRow} */ row, column) => this.amountOf(row, column)),
      {
        title: "Self",
        meaning: `${measure.label} that ends at this row, in none of its children`,
        cell: (row) => figure(measure, this.amountOf(row, measure, "self")),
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
        .filter((child) => this.tree.isListed(child, state.measure))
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
      class: !row.pooled && this.found.isMatch[row.node.id] ? "match" : "",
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
      Enter: () =>
        !row.pooled && row.node.frame.kind === "frame"
          ? showCalls(row.node.frame)
          : this.toggle(index),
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
    refill(
      byId("panel"),
      html(
        "div",
        { class: "status-line" },
        span("hint", advice),
        describeSearch(this.tree, this.found),
      ),
      treeSorting.table(
        { id: "tree", role: "treegrid" },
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
  if (
    treeTable?.tree !== tree ||
    treeTable.search !== state.search ||
    treeTable.measure !== state.measure
  ) {
    treeTable = new TreeTable(tree);
    // Sorting by another cost should not close what the reader has opened.
    if (previous?.tree === tree && previous.search === state.search) {
      treeTable.open = new Map([...treeTable.open, ...previous.open]);
    }
  }
  treeTable.draw();
}
