// The histogram of the sizes that were asked for.
import { summary } from "../data.js";
import { hint, html, span } from "../dom.js";
import { formatCount, formatShare } from "../figures.js";
import { figure } from "../names.js";
import { fillPanel, meter, wholeRunHint } from "../table.js";
import { measureOf } from "../units.js";

/** @import { Bucket, Costs } from "../data.js" */

const SMALLEST_BUCKET = 8;

/** @param {Bucket} bucket */
function sizeRange({ max_size: most }) {
  return `${formatCount(most > SMALLEST_BUCKET ? most / 2 + 1 : 0)} to ${formatCount(most)}`;
}

/**
 * @param {Bucket[]} histogram
 * @param {Costs} totals
 */
export function sizeTable(histogram, totals) {
  const cells = (
    /** @type {Bucket} */ bucket,
    /** @type {"allocations" | "allocated_bytes"} */ cost,
  ) => {
    const measure = measureOf(cost);
    const tallest = Math.max(...histogram.map((other) => Math.abs(other[cost])));
    const share = !measure.isChange && span("faint", formatShare(bucket[cost], totals[cost]));
    const tone = !measure.isChange ? "" : bucket[cost] > 0 ? "grew" : "shrank";
    return [
      html("td", { "data-cost": cost }, figure(measure, bucket[cost])),
      html("td", {}, share),
      html("td", { class: `bar ${tone}` }, meter(bucket[cost] / tallest)),
    ];
  };
  const titles = ["Bytes asked for", "Calls", "", "", "Allocated", "", ""];
  const headings = titles.map((title) => html("th", {}, title));
  const rows = histogram.map((bucket) =>
    html(
      "tr",
      {},
      html("td", {}, sizeRange(bucket)),
      cells(bucket, "allocations"),
      cells(bucket, "allocated_bytes"),
    ),
  );
  return html(
    "table",
    { id: "sizes" },
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, rows),
  );
}

export function drawSizes() {
  const { histogram, totals } = summary;
  fillPanel(
    wholeRunHint(),
    histogram.length ? sizeTable(histogram, totals) : hint("There are no allocations to count."),
  );
}
