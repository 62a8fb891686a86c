// The roots that keep blocks reachable, and the sites below each, as --holders prints them.
import { data, isDiff, summary } from "../data.js";
import { byId, hint, html, onKeys, span } from "../dom.js";
import { countOf, formatShare } from "../figures.js";
import { message } from "../findings.js";
import { REMAINDER } from "../frames.js";
import { figure, frameName, pathName } from "../names.js";
import { fillPanel, meter, plainTable, tableRow } from "../table.js";
import { asSentence, measureOf } from "../units.js";

/** @import { Held } from "../data.js" */
/** @import { Column } from "../table.js" */

/**
 * A row with `above` pools the other children of that node, `hidden` of which can still be shown.
 * @typedef {{held: Held, indent: number, above?: Held, hidden?: number}} HolderRow
 */

const HOLDERS_PER_STEP = 12;
const LEAST_HOLDERS_LISTED = 3;
const HOLDER_LISTED_SHARE = 0.01;
const HOLDER_OPENED_SHARE = 0.1;
const DEEPEST_HOLDER_INDENT = 30;

const HOLDER_SECTIONS = data.holders ? [data.holders.exclusive, data.holders.shared] : [];
const heldWeight = (/** @type {Held} */ { children }) =>
  children.reduce((sum, { bytes }) => sum + Math.abs(bytes), 0);
const ALL_HELD = HOLDER_SECTIONS.reduce(
  (sum, held) => sum + (isDiff ? heldWeight(held) : held.bytes),
  0,
);

/** @type {Map<Held, number>} How many children each open node shows. */
const openHolders = new Map();

/**
 * Opens the large nodes, each with the children that are worth a row.
 * @param {Held} held
 */
function openLargeHolders(held) {
  const having = (/** @type {number} */ share) =>
    held.children.filter(({ bytes }) => Math.abs(bytes) >= ALL_HELD * share);
  const count = Math.max(having(HOLDER_LISTED_SHARE).length, LEAST_HOLDERS_LISTED);
  openHolders.set(held, Math.min(count, HOLDERS_PER_STEP));
  having(HOLDER_OPENED_SHARE).forEach(openLargeHolders);
}
for (const section of HOLDER_SECTIONS)
  [section, ...section.children.slice(0, 1)].forEach(openLargeHolders);

/**
 * @param {Held} above
 * @param {number} indent
 * @returns {HolderRow[]}
 */
function holderRows(above, indent) {
  const most = openHolders.get(above);
  if (!most) return [];
  const shown = above.children.length === most + 1 ? above.children : above.children.slice(0, most);
  const rows = shown.flatMap((held) => [{ held, indent }, ...holderRows(held, indent + 1)]);
  const bytes = shown.reduce((left, held) => left - held.bytes, above.bytes - above.ownBytes);
  const blocks = shown.reduce((left, held) => left - held.blocks, above.blocks - above.ownBlocks);
  const hidden = above.children.length - shown.length;
  const rest = { frame: REMAINDER.id, bytes, blocks, ownBytes: 0, ownBlocks: 0, children: [] };
  return bytes || blocks || hidden ? [...rows, { held: rest, indent, above, hidden }] : rows;
}

/** @param {HolderRow} row */
function isHolderOpen({ held, hidden }) {
  return hidden ? false : held.children.length ? openHolders.has(held) : undefined;
}

/** @param {HolderRow} row */
function toggleHolder({ held, above }) {
  if (above) openHolders.set(above, (openHolders.get(above) ?? 0) + 5 * HOLDERS_PER_STEP);
  else if (!openHolders.delete(held)) openHolders.set(held, HOLDERS_PER_STEP);
  drawHolders();
}

/** @param {HolderRow} row */
function holderCell({ held: { root, frame = 0 }, indent, hidden }) {
  return html(
    "div",
    { class: "branch", style: `--indent:${Math.min(indent, DEEPEST_HOLDER_INDENT)}` },
    span("twisty"),
    root === undefined
      ? frameName(data.frames[frame], { mark: false, isSite: true, isTabStop: false })
      : span("root-name code", pathName(data.texts[root])),
    Boolean(hidden) && span("faint", `show more of ${countOf(hidden ?? 0, "row")}`),
  );
}

/**
 * @param {Column<HolderRow>[]} columns
 * @param {HolderRow} row
 * @param {string} id Of its table.
 * @param {number} index
 */
function drawHolderRow(columns, row, id, index) {
  const isOpen = isHolderOpen(row);
  const element = tableRow(columns, row, {
    tabindex: index ? -1 : 0,
    "aria-level": row.indent + 1,
    "aria-expanded": isOpen,
    "data-key": `${id} ${index}`,
  });
  const toggle = () => isOpen !== undefined && toggleHolder(row);
  const move = (/** @type {number} */ step) => () =>
    /** @type {HTMLTableElement} */ (byId(id)).tBodies[0].rows[index + step]?.focus();
  element.addEventListener(
    "click",
    ({ target }) => target instanceof HTMLButtonElement || toggle(),
  );
  return onKeys(element, {
    ArrowUp: move(-1),
    ArrowDown: move(1),
    ArrowRight: isOpen === false ? toggle : move(1),
    ArrowLeft: isOpen ? toggle : move(-1),
    " ": toggle,
    Enter: () => (element.querySelector("button") ?? element).click(),
  });
}

/**
 * @param {Held} section
 * @param {boolean} isShared
 */
function holderTable(section, isShared) {
  const id = isShared ? "shared" : "retained";
  const [bytes, counts] = [measureOf("leaked_bytes"), measureOf("allocations")];
  /** @type {Column<HolderRow>[]} */
  const columns = [
    { title: "Root, then the sites below it", isText: true, cell: holderCell },
    {
      title: "Share",
      canYield: true,
      cell: ({ held }) =>
        span(
          "share",
          meter(held.bytes / ALL_HELD),
          !isDiff && span("", formatShare(held.bytes, ALL_HELD)),
        ),
    },
    { title: isShared ? "Shared" : "Retained", cell: ({ held }) => figure(bytes, held.bytes) },
    { title: "Blocks", canYield: true, cell: ({ held }) => figure(counts, held.blocks) },
    {
      title: "Own",
      meaning: "the bytes of this site's own blocks, without what they point to",
      canYield: true,
      cell: ({ held, above }) => held.root === undefined && !above && figure(bytes, held.ownBytes),
    },
  ];
  const rows = holderRows(section, 0);
  const deepest = rows.reduce((most, { indent }) => Math.max(most, indent), 0);
  return html(
    "div",
    { class: "listing" },
    html(
      "h2",
      {},
      figure(bytes, section.bytes),
      isShared
        ? " that several roots lead to, by the nearest root"
        : " that only one root leads to",
    ),
    plainTable(
      { id, role: "treegrid", "data-deepest-indent": Math.min(deepest, DEEPEST_HOLDER_INDENT) },
      columns,
      rows.map((row, index) => drawHolderRow(columns, row, id, index)),
    ),
  );
}

export function drawHolders() {
  const sections = HOLDER_SECTIONS.filter(({ children }) => children.length);
  fillPanel(
    summary.scan_notes.map((text) => message("note", "Scan", asSentence(text))),
    hint(
      sections.length
        ? "A root is a variable, a stack or a mapping that points into the heap. Below it are the sites of the blocks that it keeps reachable. Click a row to open it."
        : isDiff
          ? "No holder has changed."
          : "No root leads to any block.",
    ),
    sections
      .sort((a, b) => heldWeight(b) - heldWeight(a))
      .map((section) => holderTable(section, section === data.holders?.shared)),
  );
}
