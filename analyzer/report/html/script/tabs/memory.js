// All of the process's memory at one moment, as --memory prints it.
import { formatMoment } from "../clock.js";
import { data, summary } from "../data.js";
import { hint, html, span } from "../dom.js";
import { formatBytes, formatCount } from "../figures.js";
import { message } from "../findings.js";
import { frameOfPlace } from "../frames.js";
import { frameName, pathName } from "../names.js";
import { fillPanel, meter } from "../table.js";
import { asSentence } from "../units.js";

/** @import { Footprint, MemoryRow } from "../data.js" */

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
    line === undefined
      ? pathName(name)
      : frameName(frameOfPlace({ name, file, line, module }), { mark: false });
  const mark = (/** @type {number} */ bytes) => (row.estimated && bytes ? "~" : "");
  const cells = FOOTPRINT_COLUMNS.flatMap(([key]) => [
    html(
      "td",
      { "data-cost": key },
      html(
        "data",
        { value: row[key], title: `${mark(row[key])}${formatCount(row[key])} bytes` },
        mark(row[key]) + formatBytes(row[key]),
      ),
    ),
    html("td", { class: "gauge" }, meter(row[key] / (total[key] || 1))),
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
  if (!memory) return fillPanel(hint(asSentence(data.whyNoMemory ?? "")));
  const headings = FOOTPRINT_COLUMNS.flatMap(([, title]) => [
    html("th", {}, title),
    html("th", { class: "gauge" }),
  ]);
  const rows = memory.rows.flatMap((row) => [
    memoryRow(row, memory, "whole"),
    ...row.parts.map((part) => memoryRow(part, memory, "part")),
  ]);
  rows.push(memoryRow({ ...memory, name: "total, as the kernel counts" }, memory, "total"));
  fillPanel(
    memory.findings.map((text) => message("finding", "Finding", asSentence(text))),
    hint(
      `At ${formatMoment(memory.ms)}, `,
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
