// The histogram of the sizes that were asked for.
import { summary } from "./data.js";
import { byId, hint, html, refill, span } from "./dom.js";
import { formatCount, formatShare } from "./figures.js";
import { figure } from "./frames.js";
import { meter } from "./table.js";
import { measureOf } from "./units.js";

/** @import { Bucket } from "./data.js" */

const SMALLEST_BUCKET = 8;

/** @param {Bucket} bucket */
function sizeRange({ max_size: most }) {
  return `${formatCount(most > SMALLEST_BUCKET ? most / 2 + 1 : 0)} to ${formatCount(most)}`;
}

/**
 * @param {Bucket} bucket
 * @param {"allocations" | "allocated_bytes"} cost
 */
function bucketCells(bucket, cost) {
  const measure = measureOf(cost);
  const tallest = Math.max(...summary.histogram.map((other) => Math.abs(other[cost])));
  const share = !measure.isChange && span("faint", formatShare(bucket[cost], summary.totals[cost]));
  const tone = !measure.isChange ? "" : bucket[cost] > 0 ? "grew" : "shrank";
  return [
    html("td", { "data-cost": cost }, figure(measure, bucket[cost])),
    html("td", {}, share),
    html("td", { class: `bar ${tone}` }, meter(bucket[cost] / tallest)),
  ];
}

export function drawSizes() {
  const titles = ["Bytes asked for", "Calls", "", "", "Allocated", "", ""];
  const rows = summary.histogram.map((bucket) =>
    html(
      "tr",
      {},
      html("td", {}, sizeRange(bucket)),
      bucketCells(bucket, "allocations"),
      bucketCells(bucket, "allocated_bytes"),
    ),
  );
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      titles.map((title) => html("th", {}, title)),
    ),
  );
  refill(
    byId("panel"),
    rows.length
      ? html("table", { id: "sizes" }, head, html("tbody", {}, rows))
      : hint("There are no allocations to count."),
  );
}
