// The table of threads. A row opens to show the call stack that started its thread.
import { END_MS, formatMoment, shareOfRun } from "../clock.js";
import { data, isDiff, summary } from "../data.js";
import { button, hint, html, span } from "../dom.js";
import { countOf, formatBytes, formatTime } from "../figures.js";
import { frameOfPlace } from "../frames.js";
import { frameName } from "../names.js";
import { state } from "../state.js";
import { Sorting, costColumns, fillPanel, meter, tableRow, wholeRunHint } from "../table.js";

/** @import { Thread } from "../data.js" */
/** @import { Column } from "../table.js" */

/** @type {Sorting<Thread>} */
const threadSorting = new Sorting(drawThreads);
/** @type {Set<Thread>} */
const openThreads = new Set();

/** @param {Thread} thread */
function threadName({ number, name, recording }) {
  const origin =
    recording >= data.recordings
      ? " (only in the base)"
      : data.recordings > 1
        ? ` (recording ${recording + 1})`
        : "";
  return `${number} ${name || (number === 1 ? "main" : "[unnamed]")}${origin}`;
}

/** @param {Thread} thread */
function threadCell(thread) {
  const toggle = () => {
    if (!openThreads.delete(thread)) openThreads.add(thread);
    drawThreads();
  };
  const label = [
    span("twisty"),
    span("name code", threadName(thread)),
    span("faint thread-id", `id ${thread.tid}`),
  ];
  const key = `thread ${summary.threads.indexOf(thread)}`;
  return thread.created_in.length
    ? button(
        { class: "branch", "aria-expanded": openThreads.has(thread), "data-key": key },
        toggle,
        label,
      )
    : span("branch", label);
}

/**
 * When the thread began and ended, on the clock of the run.
 * @param {Thread} thread
 */
function lifeOf({ start_ms: start, end_ms: end, recording }) {
  const process = data.processes.find((other) => other.recording === recording);
  const origin = process?.startMs ?? 0;
  const last = process?.runtimeMs ?? Math.max(END_MS, summary.totals.runtime_ms);
  return [origin + start, origin + Math.max(end ?? last, start)];
}

/** @param {Thread} thread */
function duration(thread) {
  const [start, end] = lifeOf(thread);
  return end - start;
}

/** @param {Thread} thread */
function lifetime(thread) {
  const [start, end] = lifeOf(thread);
  const title = `from ${formatMoment(start)} to ${thread.end_ms === null ? "the end" : formatMoment(end)}`;
  return html(
    "span",
    { class: "share", title },
    meter(shareOfRun(end) - shareOfRun(start), shareOfRun(start)),
    span("", formatTime(end - start)),
  );
}

/**
 * @param {number | null} bytes
 * @param {string | null} bound
 */
function stackFigure(bytes, bound = null) {
  if (bytes === null) return span("faint", "unknown");
  const prefix = bound && bound !== "exact" && span("faint", `${bound.replace("-", " ")} `);
  return html("data", { value: bytes }, prefix, formatBytes(bytes));
}

/** @type {Column<Thread>[]} A diff has none of these. */
const LIFE_COLUMNS = [
  { title: "Lifetime", cell: lifetime, rank: duration },
  {
    title: "Stack",
    canYield: true,
    meaning: "the size of its stack",
    cell: (thread) => stackFigure(thread.stack_size_bytes),
    rank: (thread) => thread.stack_size_bytes ?? 0,
  },
  {
    title: "Stack used",
    meaning: "the most of its stack that it touched",
    cell: (thread) => stackFigure(thread.stack_used_bytes, thread.stack_used_bound),
    rank: (thread) => thread.stack_used_bytes ?? 0,
  },
];

/**
 * @param {Thread} thread
 * @param {number} colspan
 */
function creationRow({ creator, created_in: places }, colspan) {
  const frames = places.map((place) =>
    html("li", {}, frameName(frameOfPlace(place), { mark: false })),
  );
  const heading = hint(
    `Started by ${creator ? `thread ${creator}` : "another thread"}, in these calls from the innermost outward:`,
  );
  return html(
    "tr",
    { class: "creation" },
    html("td", { class: "text", colspan }, heading, html("ol", {}, frames)),
  );
}

export function drawThreads() {
  if (!summary.threads.length) {
    fillPanel(hint("heaptrack does not record threads. Record with heaptrace to tell them apart."));
    return;
  }
  /** @type {Column<Thread>[]} */
  const columns = [
    { title: "Thread", isText: true, cell: threadCell, rank: threadName },
    ...(isDiff ? [] : LIFE_COLUMNS),
    ...costColumns((/** @type {Thread} */ thread) => thread).filter(
      ({ measure }) => measure?.cost !== "unreachable_bytes",
    ),
  ];
  const rows = threadSorting
    .sorted(columns, summary.threads)
    .flatMap((thread) => [
      tableRow(columns, thread),
      openThreads.has(thread) && creationRow(thread, columns.length),
    ]);
  const others = `[${countOf(data.otherThreads, "other thread")}]`;
  const restColumns = columns.map((column, i) =>
    column.measure
      ? column
      : { ...column, cell: () => !i && span("branch faint", span("twisty"), others) },
  );
  if (data.otherThreads)
    rows.push(tableRow(restColumns, { ...summary.threads[0], ...data.otherThreadCosts }));
  fillPanel(
    wholeRunHint(),
    hint(
      "A block is charged to the thread that allocated it. Click a thread for the calls that started it.",
      isDiff && " Threads of the two recordings are paired by number and name.",
      state.measure.cost === "unreachable_bytes" &&
        " A scan does not tell which thread allocated a block.",
    ),
    threadSorting.table({ id: "threads" }, columns, rows),
  );
}
