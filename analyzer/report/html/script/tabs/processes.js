// The processes of a run on one time axis, with the figures of --by=process.
import { bandStyle } from "../bands.js";
import { END_MS, formatMoment } from "../clock.js";
import { data } from "../data.js";
import { hint, html, span } from "../dom.js";
import { countOf, formatBytes, formatTime } from "../figures.js";
import { commandName, pathName } from "../names.js";
import { state } from "../state.js";
import { Sorting, costColumns, fillPanel, tableRow } from "../table.js";
import { courseChart, timeAxis } from "./course.js";

/** @import { Process } from "../data.js" */
/** @import { Column } from "../table.js" */

/** @type {Sorting<Process>} */
const processSorting = new Sorting(drawProcesses, data.hasOneClock ? "Start" : "");

/** @param {Process} process */
function processCell({ command, path, pid }) {
  return [
    span("code command", commandName(data.texts[command])),
    html(
      "div",
      { class: "callers" },
      pid > 0 && span("lead", `pid ${pid}`),
      pathName(data.texts[path]),
    ),
  ];
}

/** @param {Process} process */
function processLane(process) {
  const { startMs, runtimeMs, goesOn, points } = process;
  const endMs = goesOn ? END_MS : startMs + runtimeMs;
  return html(
    "div",
    { title: `from ${formatMoment(startMs)} to ${formatMoment(endMs)}` },
    courseChart(points, { startMs, endMs, style: bandStyle(process) }),
  );
}

/** @type {Column<Process>[]} */
const CLOCK_COLUMNS = [
  {
    title: "Start",
    isAscending: true,
    cell: ({ startMs }) => html("data", { value: startMs }, formatMoment(startMs)),
    rank: ({ startMs }) => startMs,
  },
  { title: "", cell: processLane },
];

export function drawProcesses() {
  const costs = costColumns((/** @type {Process} */ process) => process.costs).map((column) => ({
    ...column,
    cell: (/** @type {Process} */ process) =>
      column.measure?.cost === "unreachable_bytes" && !process.isScanned
        ? span("faint", "no scan")
        : column.cell(process),
  }));
  /** @type {Column<Process>[]} */
  const columns = [
    {
      title: "Process",
      isText: true,
      cell: processCell,
      rank: ({ command }) => data.texts[command],
    },
    {
      title: "Peak RSS",
      canYield: true,
      cell: ({ peakRss }) =>
        peakRss ? html("data", { value: peakRss }, formatBytes(peakRss)) : "?",
      rank: ({ peakRss }) => peakRss,
    },
    {
      title: "Lifetime",
      canYield: true,
      cell: ({ runtimeMs }) => html("data", { value: runtimeMs }, formatTime(runtimeMs)),
      rank: ({ runtimeMs }) => runtimeMs,
    },
    ...costs,
    ...(data.hasOneClock ? CLOCK_COLUMNS : []),
  ];
  const rows = processSorting.sorted(columns, data.processes).map((row) => tableRow(columns, row));
  const table = processSorting.table(
    { id: "processes", class: data.hasOneClock ? "timed" : "" },
    columns,
    rows,
  );
  if (data.hasOneClock) table.querySelector("th:last-child")?.append(timeAxis(state.width / 280));
  const leftOut = data.recordings - data.processes.length;
  fillPanel(
    hint(
      data.hasOneClock
        ? "Each chart spans the whole run, and shows one process's heap on a scale of its own."
        : "These recordings are not of one run, so they have no common clock.",
    ),
    table,
    leftOut > 0 && hint(`Left out: ${countOf(leftOut, "recording")} with lower peaks.`),
  );
}
