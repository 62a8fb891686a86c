// All of the process's memory at one moment, as --memory prints it.
import { data, summary } from "./data.js";
import { byId, hint, html, refill, span } from "./dom.js";
import { formatBytes, formatCount, formatTime } from "./figures.js";
import { message } from "./findings.js";
import { frameName, frameOfPlace } from "./frames.js";
import { meter } from "./table.js";
import { asSentence } from "./units.js";

/** @import { Footprint, MemoryRow } from "./data.js" */

/** @type {[keyof Footprint, string][]} */
const FOOTPRINT_COLUMNS = [
  ["reserved_bytes", "Reserved"],
  ["accessible_bytes", "Accessible"],
  ["resident_bytes", "Resident"],
];

/**
 * @param {MemoryRow} row
 * @param {Footprint} total
 * @param {string} className
 */
function memoryRow(row, total, className) {
  const { name, file = null, line, module = null } = row;
  const label =
    line === undefined ? span("name", name) : frameName(frameOfPlace({ name, file, line, module }));
  const cells = FOOTPRINT_COLUMNS.flatMap(([key]) => [
    html(
      "td",
      { "data-cost": key },
      html(
        "data",
        { value: row[key], title: `${formatCount(row[key])} bytes` },
        formatBytes(row[key]),
      ),
    ),
    html("td", {}, meter(row[key] / (total[key] || 1))),
  ]);
  return html(
    "tr",
    { class: className },
    html("td", { class: "text" }, span("branch", label)),
    cells,
  );
}

export function drawMemory() {
  const { memory } = summary;
  if (!memory) return refill(byId("panel"), hint(asSentence(data.whyNoMemory ?? "")));
  const headings = FOOTPRINT_COLUMNS.flatMap(([, title]) => [html("th", {}, title), html("th")]);
  const rows = memory.rows.flatMap((row) => [
    memoryRow(row, memory, "whole"),
    ...row.parts.map((part) => memoryRow(part, memory, "part")),
  ]);
  rows.push(memoryRow({ ...memory, name: "total, as the kernel counts" }, memory, "total"));
  refill(
    byId("panel"),
    memory.findings.map((text) => message("finding", "Finding", asSentence(text))),
    hint(
      `At ${formatTime(memory.ms)}, `,
      data.isMemoryAtPeak
        ? "the peak of the resident set. "
        : "the sample nearest to the time asked for. ",
      "Reserved is address space; accessible is the part that may be touched; only what is resident takes RAM.",
    ),
    html(
      "table",
      { id: "memory" },
      html("thead", {}, html("tr", {}, html("th", { class: "text" }, "Use"), headings)),
      html("tbody", {}, rows),
    ),
  );
}
