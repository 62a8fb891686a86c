// The list of functions, and the callers and callees of one of them.
import { data } from "./data.js";
import { button, byId, hint, html, refill } from "./dom.js";
import { countOf } from "./figures.js";
import { describeFrame, figure, frameName, matchesSearch } from "./frames.js";
import { currentFolding, state } from "./state.js";
import { Sorting, costColumns, tableRow } from "./table.js";
import { COSTS } from "./units.js";

/** @import { Call } from "./data.js" */
/** @import { Column } from "./table.js" */

const FUNCTIONS_PER_STEP = 30;

/** @type {Sorting<Call>} */
const functionSorting = new Sorting(drawCalls);
/** @type {Sorting<Call>} */
const neighbourSorting = new Sorting(drawCalls);
/** How many rows each list shows, by its id. */
const listLengths = new Map();

function callCostColumns() {
  return costColumns((/** @type {Call} */ call) => call.costs);
}

function wholeRunMeasure() {
  return state.measure.moment === undefined ? state.measure : COSTS[0];
}

/**
 * @param {string} id
 * @param {Sorting<Call>} sorting
 * @param {Column<Call>[]} columns
 * @param {Call[]} calls
 */
function callList(id, sorting, columns, calls) {
  const most = listLengths.get(id) ?? FUNCTIONS_PER_STEP;
  const rows = sorting.sorted(columns, calls).slice(0, most);
  const showMore = () => {
    listLengths.set(id, most + 5 * FUNCTIONS_PER_STEP);
    drawCalls();
  };
  return html(
    "div",
    {},
    sorting.table(
      { id },
      columns,
      rows.map((call) =>
        tableRow(columns, call, {
          class: call.own && call.callee === state.chosenFunction ? "match" : "",
        }),
      ),
    ),
    !calls.length && hint("None."),
    calls.length > most &&
      button(
        { class: "more", "data-key": id },
        showMore,
        `Show more of ${countOf(calls.length - most, "other function")}`,
      ),
  );
}

/**
 * @param {string} title
 * @param {(call: Call) => number} frameOf
 * @returns {Column<Call>}
 */
function nameColumn(title, frameOf) {
  const rank = (/** @type {Call} */ call) => data.frames[frameOf(call)].name;
  return { title, isText: true, rank, cell: (call) => frameName(data.frames[frameOf(call)]) };
}

/** @param {number} chosen */
function neighbours(chosen) {
  const measure = wholeRunMeasure();
  const isTotal = (/** @type {Call} */ call) => call.callee === chosen && call.own;
  // A function of a collapsed crate can be chosen from the top sites.
  const { calls } = currentFolding().calls.some(isTotal) ? currentFolding() : data.foldings[0];
  const total = calls.find(isTotal);
  const amount = callCostColumns().filter((column) => column.measure === measure);
  const hasCost = calls.filter((call) => !call.own && call.costs[measure.cost]);
  const file = data.frames.find((frame) => frame.function === chosen && frame.file)?.file ?? "";
  return [
    html(
      "div",
      { id: "chosen-function", tabindex: -1 },
      describeFrame({ ...data.frames[chosen], file }),
      total?.own
        ? html(
            "div",
            { class: "figures" },
            `${measure.label}: `,
            figure(measure, total.costs[measure.cost]),
            " in all, and ",
            figure(measure, total.own[measure.cost]),
            " as a site",
          )
        : hint("Nothing is known of its calls: it allocates little or nothing."),
    ),
    html(
      "div",
      { class: "pair" },
      callList(
        "callers",
        neighbourSorting,
        [nameColumn("Callers", (call) => call.caller ?? 0), ...amount],
        hasCost.filter((call) => call.callee === chosen),
      ),
      callList(
        "callees",
        neighbourSorting,
        [nameColumn("Callees", (call) => call.callee), ...amount],
        hasCost.filter((call) => call.caller === chosen),
      ),
    ),
  ];
}

export function drawCalls() {
  const { calls, hasAllCalls } = currentFolding();
  const measure = wholeRunMeasure();
  const ownCost = (/** @type {Call} */ call) => call.own?.[measure.cost] ?? 0;
  const matching = new Set(data.frames.filter(matchesSearch).map((frame) => frame.function));
  const functions = calls.filter(
    ({ own, callee }) =>
      own &&
      !state.collapsed.has(data.frames[callee].crate) &&
      (!state.search || matching.has(callee)),
  );
  const largestSite = functions.reduce(
    (a, b) => (Math.abs(ownCost(b)) > Math.abs(ownCost(a)) ? b : a),
    functions[0],
  );
  const chosen = state.chosenFunction >= 0 ? state.chosenFunction : largestSite?.callee;
  /** @type {Column<Call>[]} */
  const columns = [
    nameColumn("Function", (call) => call.callee),
    ...callCostColumns(),
    {
      title: "As a site",
      meaning: `${measure.label} that is charged to this function itself`,
      cell: (call) => figure(measure, ownCost(call)),
      rank: ownCost,
    },
  ];
  refill(
    byId("panel"),
    chosen !== undefined && neighbours(chosen),
    hint(
      "Click a function to choose it. Its figures include all that it calls, so rows overlap. ",
      measure !== state.measure && "They are for the whole run, not for the chosen moment. ",
      !hasAllCalls && "The smallest functions and calls are left out.",
    ),
    callList("functions", functionSorting, columns, functions),
  );
}
