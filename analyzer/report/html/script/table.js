// Tables whose columns sort on a click, and give way when the names need their room.
import { button, byId, hint, html, refill } from "./dom.js";
import { cutNames, figure, fitNames } from "./names.js";
import { choose, state } from "./state.js";
import { COSTS } from "./units.js";

/** @import { Costs } from "./data.js" */
/** @import { Attributes, Child } from "./dom.js" */
/** @import { Measure } from "./units.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [meaning]
 * @property {(row: Row) => Child | Child[]} cell
 * @property {(row: Row) => number | string} [rank] Numbers sort by magnitude, largest first.
 * @property {boolean} [isText]
 * @property {boolean} [isAscending] Its numbers sort smallest first.
 * @property {boolean} [canYield] It is hidden if names need the room. So are the columns of measures.
 * @property {Measure} [measure] Sorting by this column chooses it.
 */

/** Columns are hidden until no name is cut, or the names have this much. */
const NAMES_SHARE = 0.6;
const NAMES_PIXELS = 600;
/** Deep rows are indented less, so that they leave this much for a name. */
const LEAST_NAME_PIXELS = 280;
const INDENT_PIXELS = { least: 2, most: 13 };

/**
 * The order of one table. It follows the chosen cost until another column is clicked.
 * @template Row
 */
export class Sorting {
  /**
   * @param {() => void} redraw
   * @param {string} title Of the column by which it sorts at first, if not by the chosen cost.
   */
  constructor(redraw, title = "") {
    this.redraw = redraw;
    this.title = title;
    this.isReversed = false;
    this.measure = state.measure;
  }

  /** @param {Column<Row>[]} columns */
  columnOf(columns) {
    if (this.measure !== state.measure) {
      Object.assign(this, { measure: state.measure, title: "", isReversed: false });
    }
    return (
      columns.find(({ title }) => title === this.title) ??
      columns.find(({ measure }) => measure === state.measure) ??
      columns.find(({ measure }) => measure) ??
      columns[0]
    );
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   */
  sorted(columns, rows) {
    const { rank = () => 0, isAscending = false } = this.columnOf(columns);
    const sign = this.isReversed === isAscending ? 1 : -1;
    return rows
      .map((row) => ({ row, key: rank(row) }))
      .sort(({ key: a }, { key: b }) =>
        typeof a === "string"
          ? sign * a.localeCompare(String(b), "en", { numeric: true })
          : sign * (Math.abs(Number(b)) - Math.abs(a)),
      )
      .map(({ row }) => row);
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Column<Row>} column
   */
  heading(columns, column) {
    const isSorted = column === this.columnOf(columns);
    const direction =
      Boolean(column.isText || column.isAscending) === this.isReversed ? "descending" : "ascending";
    const canYield = column.measure ? column.measure !== state.measure : column.canYield;
    const sort = () => {
      this.isReversed = isSorted && !this.isReversed;
      this.title = column.title;
      if (column.measure && column.measure !== state.measure) choose({ measure: column.measure });
      else this.redraw();
    };
    return html(
      "th",
      {
        class: column.isText ? "text" : "",
        title: column.meaning,
        "data-yields": canYield && !isSorted ? column.title : undefined,
        "aria-sort": isSorted ? direction : undefined,
      },
      column.rank
        ? button({ "data-key": `sort ${column.title}` }, sort, column.title)
        : column.title,
    );
  }

  /**
   * @param {Attributes} attributes
   * @param {Column<Row>[]} columns
   * @param {Child[]} rows
   */
  table(attributes, columns, rows) {
    const headings = columns.map((column) => this.heading(columns, column));
    return html(
      "table",
      attributes,
      html("thead", {}, html("tr", {}, headings)),
      html("tbody", {}, rows),
    );
  }
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row} row
 * @param {Attributes} attributes
 */
export function tableRow(columns, row, attributes = {}) {
  const cells = columns.map(({ cell, isText, measure }) =>
    html(
      "td",
      {
        class: isText ? "text" : measure === state.measure ? "chosen" : "",
        "data-cost": measure && measure.moment === undefined ? measure.cost : undefined,
      },
      cell(row),
    ),
  );
  return html("tr", attributes, cells);
}

/** @param {HTMLTableElement} table */
function hideYieldingColumns(table) {
  const headings = [...table.rows[0].cells];
  const names = headings.find((heading) => heading.classList.contains("text")) ?? headings[0];
  const room = table.parentElement?.clientWidth ?? 0;
  const isCramped = () =>
    table.offsetWidth > room ||
    (names.offsetWidth < Math.min(room * NAMES_SHARE, NAMES_PIXELS) && cutNames(table).length > 0);
  const hidden = [];
  for (const heading of headings.filter(({ dataset }) => dataset.yields).reverse()) {
    if (!isCramped()) break;
    for (const { cells } of table.rows) {
      if (cells.length === headings.length) cells[heading.cellIndex].hidden = true;
    }
    hidden.unshift(heading.dataset.yields);
  }
  if (hidden.length) table.createCaption().append(`Hidden to make room: ${hidden.join(", ")}.`);
  return names.offsetWidth;
}

/**
 * Draws a tab, and makes room for the names in its tables. Figures give way first, then indentation,
 * and only then parts of the names.
 * @param {(Child | Child[])[]} children
 */
export function fillPanel(...children) {
  const panel = byId("panel");
  refill(panel, ...children);
  for (const table of panel.querySelectorAll("table")) {
    const room = hideYieldingColumns(table) - LEAST_NAME_PIXELS;
    const deepest = Number(table.dataset.deepestIndent ?? 0);
    const { least, most } = INDENT_PIXELS;
    if (deepest)
      table.style.setProperty("--step", `${Math.min(Math.max(room / deepest, least), most)}px`);
  }
  fitNames(panel);
}

/**
 * A column for each of the usual costs, and for the chosen measure.
 * @template Row
 * @param {(row: Row, measure: Measure) => number} amountOf
 * @param {(row: Row, measure: Measure) => boolean} isPartial
 * @returns {Column<Row>[]}
 */
export function measureColumns(amountOf, isPartial = () => false) {
  const usual = COSTS.filter(
    (measure) => measure.cost !== "temporary_bytes" || measure === state.measure,
  );
  return (usual.includes(state.measure) ? usual : [...usual, state.measure]).map((measure) => ({
    title: measure.label,
    meaning: measure.meaning,
    measure,
    cell: (row) => figure(measure, amountOf(row, measure), isPartial(row, measure)),
    rank: (row) => amountOf(row, measure),
  }));
}

/**
 * The same for rows that know only the whole run.
 * @template Row
 * @param {(row: Row) => Costs} costsOf
 * @returns {Column<Row>[]}
 */
export function costColumns(costsOf) {
  return measureColumns((/** @type {Row} */ row, { cost }) => costsOf(row)[cost]).filter(
    ({ measure }) => measure?.moment === undefined,
  );
}

/**
 * @param {number} share From 0 to 1.
 * @param {number} start
 */
export function meter(share, start = 0) {
  const style = `margin-left:${100 * start}%;width:${100 * Math.min(Math.abs(share) || 0, 1 - start)}%`;
  return html("span", { class: "meter" }, share !== 0 && html("span", { style }));
}

/**
 * A table that does not sort.
 * @template Row
 * @param {Attributes} attributes
 * @param {Column<Row>[]} columns
 * @param {HTMLElement[]} rows
 */
export function plainTable(attributes, columns, rows) {
  const headings = columns.map(({ title, meaning, isText, canYield }) =>
    html(
      "th",
      { class: isText ? "text" : "", title: meaning, "data-yields": canYield && title },
      title,
    ),
  );
  return html(
    "table",
    attributes,
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, rows),
  );
}

/** What a view says when the measure is zero everywhere. */
export function emptyHint() {
  const { isChange, label } = state.measure;
  return hint(`Nothing to show: “${label}” ${isChange ? "did not change" : "is zero"}.`);
}

/** What a view says that knows no moments. */
export function wholeRunHint() {
  const isMoment = state.measure.moment !== undefined;
  return isMoment && hint("These figures are for the whole run, not for the chosen moment.");
}
