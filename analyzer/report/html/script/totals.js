// The head of the page: what was run, and its totals. A cost's tile chooses that cost.
import { describeClock, formatMoment } from "./clock.js";
import { data, summary } from "./data.js";
import { button, byId, html, refill, span } from "./dom.js";
import { countOf, formatBytes, formatShare, formatTime } from "./figures.js";
import { commandName, figure } from "./names.js";
import { choose, state } from "./state.js";
import { COSTS, MEASURED, baseName, formatAmount } from "./units.js";

/** @import { Child } from "./dom.js" */
/** @import { Measure } from "./units.js" */

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
}

export function drawHeader() {
  const command = summary.command ?? "(command not recorded)";
  const facts = [
    data.recordings > 1 &&
      `${data.recordings} ${data.hasOneClock ? "processes" : "recordings merged"}`,
    describeClock(),
    summary.estimated && "sampled: ~ marks an estimate",
    summary.allocators.length > 0 && `allocator: ${summary.allocators.join(", ")}`,
  ];
  const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");
  document.title = `${baseName(command.split(" ")[0])} · heaptrace`;
  refill(
    byId("header"),
    span("brand", "heaptrace"),
    html("h1", { class: "code" }, commandName(command)),
    facts.map((fact) => fact && span("fact", fact)),
    button({ id: "theme", title: "Switch between light and dark" }, toggleTheme),
  );
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", ({ matches }) => setTheme(matches));
  setTheme(prefersDark.matches);
  refill(
    byId("footer"),
    `Made by heaptrace ${data.version}. Units are decimal: 1 kB is 1,000 bytes.`,
  );
}

/** @param {Measure} measure */
function remarkOn(measure) {
  const { totals, base_totals: base } = summary;
  const { cost } = measure;
  if (totals[cost] === null) return "in the processes that were scanned";
  if (base) {
    const plain = { ...measure, isChange: false };
    return `${formatAmount(plain, base[cost])} → ${formatAmount(plain, base[cost] + totals[cost])}`;
  }
  if (cost === "peak_bytes" && totals[cost] && data.recordings === 1)
    return `live at ${formatMoment(summary.peak_ms)}`;
  if (cost === "peak_bytes" && totals[cost])
    return totals.concurrent_peak_bytes === null
      ? "summed over the recordings"
      : `summed; ${formatAmount(measure, totals.concurrent_peak_bytes)} at once`;
  if (cost === "temporary" && totals[cost])
    return `${formatShare(totals[cost], totals.allocations)} of the calls`;
  if (cost === "leaked_bytes" && totals.suppressed_bytes)
    return `and ${formatAmount(measure, totals.suppressed_bytes)} suppressed`;
  if (cost === "unreachable_bytes" && totals.suppressed_unreachable_bytes)
    return `and ${formatAmount(measure, totals.suppressed_unreachable_bytes)} suppressed`;
  return measure.meaning;
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {string} remark
 */
function tileContent(label, value, remark) {
  return [span("label", label), span("value", value), span("remark", remark)];
}

/**
 * @param {"peak_rss_bytes" | "runtime_ms"} key
 * @param {string} label
 * @param {(amount: number) => string} format
 * @param {string} remark
 */
function plainTile(key, label, format, remark) {
  const amount = summary.totals[key];
  const base = summary.base_totals?.[key];
  const value = html(
    "data",
    { value: amount },
    base !== undefined && amount > 0 && "+",
    format(amount),
  );
  const change = base !== undefined && `${format(base)} → ${format(base + amount)}`;
  return html(
    "div",
    { class: "tile", "data-key": key },
    tileContent(label, value, change || remark),
  );
}

export function drawTotals() {
  const tiles = COSTS.filter(({ cost }) => cost !== "temporary_bytes").map((measure) =>
    button(
      {
        class: "tile",
        title: measure.meaning,
        "aria-pressed": measure === state.measure,
        "data-key": measure.cost,
      },
      () => choose({ measure }),
      tileContent(
        measure === COSTS[0] ? `Peak ${MEASURED}` : measure.label,
        figure(measure, data.totals[measure.cost]),
        remarkOn(measure),
      ),
    ),
  );
  const threads = summary.threads.length + data.otherThreads;
  refill(
    byId("totals"),
    tiles,
    summary.totals.peak_rss_bytes !== 0 &&
      plainTile(
        "peak_rss_bytes",
        "Peak RSS",
        formatBytes,
        data.recordings > 1 ? "summed" : "resident, heap or not",
      ),
    plainTile("runtime_ms", "Run time", formatTime, threads ? countOf(threads, "thread") : ""),
  );
}
