// The list of functions, and the callers and callees of one of them.
import { data } from "../data.js";
import { button, hint, html, span } from "../dom.js";
import { countOf } from "../figures.js";
import { callGraph } from "../fold/call_graph.js";
import { cratesHiding, cratesOfRun } from "../fold/folding.js";
import { matchingFrames } from "../fold/matches.js";
import { ROOT } from "../frames.js";
import { describeFrame, figure, frameName } from "../names.js";
import { explainNoMatch, searchStatus } from "../search.js";
import { choose, foldCrates, state } from "../state.js";
import { Sorting, fillPanel, measureColumns, tableRow } from "../table.js";
import { COSTS } from "../units.js";

/** @import { Link } from "../fold/call_graph.js" */
/** @import { Column } from "../table.js" */
/** @import { Measure } from "../units.js" */

/** @typedef {{frame: number}} FunctionRow */

const FUNCTIONS_PER_STEP = 30;

/** @type {Sorting<FunctionRow>} */
const functionSorting = new Sorting(drawCalls);
/** @type {Sorting<Link>} */
const neighbourSorting = new Sorting(drawCalls);
/** How many rows each list shows, by its id. */
const listLengths = new Map();
/** @type {number[]} The functions that the search finds, largest first. */
let foundFunctions = [];

/**
 * @template {FunctionRow} Row
 * @param {string} id
 * @param {Sorting<Row>} sorting
 * @param {Column<Row>[]} columns
 * @param {Row[]} all
 */
function callList(id, sorting, columns, all, chosen = -1) {
  const most = listLengths.get(id) ?? FUNCTIONS_PER_STEP;
  const rows = sorting.sorted(columns, all).slice(0, most);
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
      rows.map((row) => tableRow(columns, row, { class: row.frame === chosen ? "match" : "" })),
    ),
    !all.length && hint("None."),
    all.length > most &&
      button(
        { class: "more", "data-key": id },
        showMore,
        `Show more of ${countOf(all.length - most, "other row")}`,
      ),
  );
}

/**
 * The collapsed crates between two functions. A click expands them.
 * @param {number} through
 * @param {string} lead
 */
function hiddenCalls(through, lead) {
  const run = data.frames[through];
  return html(
    "div",
    { class: "callers" },
    span("lead", lead),
    button(
      { class: "link name through", title: `Expand ${run.name}` },
      () => foldCrates(cratesOfRun(run), false),
      run.name,
    ),
  );
}

/** @param {Link} link */
function linkCell({ frame, through }) {
  if (frame !== ROOT.id)
    return [
      frameName(data.frames[frame]),
      through !== undefined && hiddenCalls(through, "through collapsed"),
    ];
  return through === undefined
    ? span("name faint", "none: its stack begins here")
    : [span("name faint", "no caller in view"), hiddenCalls(through, "called by collapsed")];
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Link[]} links
 * @param {boolean} isPartial
 */
function linkList(id, title, links, isPartial) {
  const amounts = measureColumns(
    (/** @type {Link} */ { amount }) => amount,
    () => isPartial,
  );
  /** @type {Column<Link>[]} */
  const columns = [
    { title, isText: true, rank: ({ frame }) => data.frames[frame].name, cell: linkCell },
    ...amounts.filter(({ measure }) => measure === state.measure),
  ];
  return callList(
    id,
    neighbourSorting,
    columns,
    links.filter(({ amount }) => amount),
  );
}

/** @param {number} chosen */
function neighbours(chosen) {
  const { measure } = state;
  // A function of a collapsed crate can be chosen from elsewhere. Its crate is then looked into.
  const hiding = cratesHiding(data.frames[chosen]);
  const graph = callGraph(
    new Set([...state.collapsed].filter((crate) => !hiding.includes(crate))),
    measure,
  );
  const { total, own } = graph.sums(measure);
  const { callers, callees } = graph.neighbours(chosen, measure);
  const isPartial = graph.isPartial(measure);
  const file = data.frames.find((frame) => frame.function === chosen && frame.file)?.file ?? "";
  return [
    html(
      "div",
      { id: "chosen-function", class: "subject" },
      describeFrame({ ...data.frames[chosen], file }),
      graph.hasAll || graph.functions.includes(chosen)
        ? html(
            "div",
            { class: "figures" },
            `${measure.label}: `,
            figure(measure, total[chosen], isPartial),
            " in all, and ",
            figure(measure, own[chosen], isPartial),
            " as a site",
          )
        : hint("Nothing is known of its calls: it allocates little or nothing."),
    ),
    html(
      "div",
      { class: "pair" },
      linkList("callers", "Callers", callers, isPartial),
      linkList("callees", "Callees", callees, isPartial),
    ),
  ];
}

export function drawCalls() {
  const { measure, collapsed } = state;
  const graph = callGraph(collapsed, measure);
  const sums = new Map(
    [...COSTS, measure].map((each) => [each, callGraph(collapsed, each).sums(each)]),
  );
  const totalOf = (/** @type {FunctionRow} */ { frame }, /** @type {Measure} */ each) =>
    sums.get(each)?.total[frame] ?? 0;
  const ownOf = (/** @type {FunctionRow} */ { frame }) => sums.get(measure)?.own[frame] ?? 0;
  const partial = new Set(
    [...sums.keys()].filter((each) => callGraph(collapsed, each).isPartial(each)),
  );
  const isSearched = state.search.trim() !== "";
  const verdicts = matchingFrames();
  const matching = new Set(
    data.frames.filter(({ id }) => verdicts[id]).map((frame) => frame.function),
  );
  const functions = graph.functions
    .filter((frame) => ["frame", "no-stack"].includes(data.frames[frame].kind))
    .filter((frame) => !isSearched || matching.has(frame))
    .map((frame) => ({ frame }))
    .filter((row) => [...sums.keys()].some((each) => totalOf(row, each)));
  const weightOf = (/** @type {FunctionRow} */ row) =>
    Math.abs(isSearched ? totalOf(row, measure) : ownOf(row));
  const ranked = [...functions].sort((a, b) => weightOf(b) - weightOf(a)).map(({ frame }) => frame);
  foundFunctions = isSearched ? ranked : [];
  const chosen = data.frames[state.chosenFunction]?.function ?? ranked[0];
  /** @type {Column<FunctionRow>[]} */
  const columns = [
    {
      title: "Function",
      isText: true,
      rank: ({ frame }) => data.frames[frame].name,
      cell: ({ frame }) => frameName(data.frames[frame]),
    },
    ...measureColumns(totalOf, (_, each) => partial.has(each)),
    {
      title: "As a site",
      meaning: `${measure.label} that is charged to this function itself`,
      canYield: true,
      cell: (row) => figure(measure, ownOf(row), partial.has(measure)),
      rank: ownOf,
    },
  ];
  fillPanel(
    chosen !== undefined && neighbours(chosen),
    html(
      "div",
      { class: "status-line" },
      span(
        "hint",
        "Click a function to choose it. Its figures include all that it calls, so rows overlap. ",
        !graph.hasAll && "The smallest functions and calls are left out.",
      ),
      isSearched &&
        searchStatus(
          functions.length
            ? [`Found ${countOf(functions.length, "function")}`]
            : explainNoMatch(!graph.hasAll),
        ),
    ),
    callList("functions", functionSorting, columns, functions, chosen),
  );
}

/** @param {boolean} goesBack */
export function stepInCalls(goesBack) {
  const count = foundFunctions.length;
  const index = foundFunctions.indexOf(state.chosenFunction);
  const next = (goesBack ? Math.max(index, 0) + count - 1 : index + 1) % count;
  if (count) choose({ chosenFunction: foundFunctions[next] }, "stepping");
}
