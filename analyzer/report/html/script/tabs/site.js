// All that is known of one site, as --site prints it.
import { siteStyle } from "../bands.js";
import { data, isDiff } from "../data.js";
import { button, hint, html, span } from "../dom.js";
import { formatTime } from "../figures.js";
import { message } from "../findings.js";
import {
  DETAILS_OF_SITES,
  describeFrame,
  figure,
  frameName,
  shareOf,
  showCalls,
} from "../names.js";
import { rankSites } from "../sites.js";
import { state } from "../state.js";
import { Sorting, costColumns, emptyHint, fillPanel, tableRow, wholeRunHint } from "../table.js";
import { COSTS, HEAP_BYTES, formatAmount, measureOf } from "../units.js";
import { courseChart, timeAxis } from "./course.js";
import { sizeTable } from "./sizes.js";

/** @import { Neighbour, SiteDetails } from "../data.js" */
/** @import { Child } from "../dom.js" */
/** @import { Column } from "../table.js" */

/** @type {Sorting<Neighbour>} */
const siteSorting = new Sorting(drawSite);

/**
 * @param {string} label
 * @param {Child} value
 * @param {(string | false)[]} remarks
 */
function siteFact(label, value, remarks = []) {
  const remark = remarks.filter(Boolean).join(", ");
  return html(
    "div",
    { class: "tile" },
    span("label", label),
    span("value", value),
    span("remark", remark),
  );
}

/** @param {SiteDetails} site */
function siteFacts(site) {
  const counts = measureOf("allocations");
  /** @type {Record<string, number | undefined>} */
  const blocks = {
    peak_bytes: site.peak_blocks,
    leaked_bytes: site.live_blocks,
    unreachable_bytes: site.unreachable_blocks,
  };
  const costs = COSTS.filter(({ cost }) => cost !== "temporary_bytes").map((measure) => {
    const amount = site.costs[measure.cost];
    const count = blocks[measure.cost] ?? 0;
    const indirect = measure.cost === "unreachable_bytes" && site.indirect_bytes;
    return siteFact(measure.label, figure(measure, amount), [
      amount !== 0 && shareOf(measure, amount),
      count !== 0 && `${formatAmount(counts, count)} block${Math.abs(count) === 1 ? "" : "s"}`,
      Boolean(indirect) && `${formatAmount(measure, Number(indirect))} indirect`,
    ]);
  });
  const { reallocs, lifetimeMs } = site;
  return [
    ...costs,
    reallocs !== undefined && siteFact("Reallocs", figure(counts, reallocs)),
    lifetimeMs !== undefined &&
      siteFact(
        "Lifetime",
        html("data", { value: lifetimeMs }, lifetimeMs ? formatTime(lifetimeMs) : "<1 ms"),
        ["on average"],
      ),
  ];
}

/** @param {SiteDetails} site */
function siteCourse({ course, frame }) {
  const most = Math.max(...course.map(({ heap }) => heap));
  return (
    most > 0 &&
    html(
      "div",
      { id: "site-course" },
      hint(`Live bytes over time: up to ${formatAmount(HEAP_BYTES, most)} at the recorded moments`),
      courseChart(course, { style: siteStyle(frame) }),
      timeAxis(state.width / 150),
    )
  );
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Neighbour[]} rows
 */
function neighbourTable(id, title, rows) {
  /** @type {Column<Neighbour>[]} */
  const columns = [
    { title, isText: true, cell: ({ frame }) => frameName(data.frames[frame], { mark: false }) },
    ...costColumns((/** @type {Neighbour} */ { costs }) => costs),
  ];
  const drawn = siteSorting.sorted(columns, rows).map((row) => tableRow(columns, row));
  return (
    rows.length > 0 && html("div", { class: "listing" }, siteSorting.table({ id }, columns, drawn))
  );
}

export function drawSite() {
  const site = [state.chosenSite, ...rankSites(state.measure).map(({ frame }) => frame)]
    .map((frame) => DETAILS_OF_SITES.get(frame))
    .find(Boolean);
  if (!site) return fillPanel(emptyHint());
  const frame = data.frames[site.frame];
  fillPanel(
    html(
      "div",
      { id: "chosen-site", class: "subject" },
      describeFrame(frame),
      hint(
        frame.kind === "frame" && button({}, () => showCalls(frame), "Callers and callees"),
        "Click any of the top sites to see it here.",
      ),
    ),
    wholeRunHint(),
    html("div", { id: "site-facts" }, siteFacts(site)),
    site.finding !== undefined && message("finding", "Finding", `${data.texts[site.finding]}.`),
    !isDiff && siteCourse(site),
    neighbourTable("site-callers", "Called from", site.callers),
    neighbourTable("site-origins", "Allocates in", site.origins),
    site.histogram.length > 0 && sizeTable(site.histogram, site.costs),
  );
}
