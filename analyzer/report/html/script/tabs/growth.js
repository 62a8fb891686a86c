// The sites that grow, and those that only seem to, as --growth prints them.
import { siteStyle } from "../bands.js";
import { formatMoment } from "../clock.js";
import { data } from "../data.js";
import { button, hint, html } from "../dom.js";
import { countOf } from "../figures.js";
import { DETAILS_OF_SITES, callerLine, figure, frameName } from "../names.js";
import { state } from "../state.js";
import { fillPanel, plainTable, tableRow } from "../table.js";
import { HEAP_BYTES } from "../units.js";
import { courseChart, timeAxis } from "./course.js";

/** @import { RisingSite } from "../data.js" */
/** @import { Column } from "../table.js" */

const RISING_SHOWN = 8;
/** @type {Set<string>} The tables that show all of their rows. */
const wholeRisingTables = new Set();

/** @param {RisingSite} site */
function describeRise({ trend, fromMs, untilMs, recording, isOfCaller }) {
  const period = `from ${formatMoment(fromMs)} to ${formatMoment(untilMs)}`;
  const process = data.processes.find((other) => other.recording === recording);
  /** @type {Record<string, string>} */
  const courses = {
    growing: `rising since ${formatMoment(fromMs)}`,
    stopped: `rose ${period}, then level`,
    bounded: `bounded: rose ${period}`,
    "start-up": `start-up: rose ${period}`,
  };
  return [
    courses[trend],
    isOfCaller && "in the calls from one caller",
    process && `in ${data.texts[process.path]}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * @param {string} id
 * @param {string} title
 * @param {RisingSite[]} sites
 */
function risingTable(id, title, sites) {
  /** @type {Column<RisingSite>[]} */
  const columns = [
    {
      title,
      isText: true,
      cell: (site) => [
        frameName(data.frames[site.frame], { isSite: true, mark: false }),
        html(
          "div",
          { class: "callers" },
          html("span", { class: "name", title: describeRise(site) }, describeRise(site)),
        ),
        callerLine(HEAP_BYTES, site),
      ],
    },
    {
      title: "Gained",
      meaning: "bytes that the site has gained, and not given back",
      cell: ({ amount }) => figure(HEAP_BYTES, amount),
    },
    {
      title: "Per second",
      canYield: true,
      cell: (site) => figure(HEAP_BYTES, site.bytesPerSecond),
    },
    {
      title: "",
      cell: ({ frame }) =>
        courseChart(DETAILS_OF_SITES.get(frame)?.course ?? [], { style: siteStyle(frame) }),
    },
  ];
  const shown = wholeRisingTables.has(id) ? sites : sites.slice(0, RISING_SHOWN);
  const showAll = () => {
    wholeRisingTables.add(id);
    drawGrowth();
  };
  const table = plainTable(
    { id, class: "timed" },
    columns,
    shown.map((site) => tableRow(columns, site)),
  );
  table.querySelector("th:last-child")?.append(timeAxis(state.width / 280));
  return (
    sites.length > 0 &&
    html(
      "div",
      { class: "listing" },
      table,
      shown.length < sites.length &&
        button(
          { class: "more" },
          showAll,
          `Show ${countOf(sites.length - shown.length, "more site")}`,
        ),
    )
  );
}

export function drawGrowth() {
  const { sites = [], leftOut = 0, shortRecordings = 0 } = data.growth ?? {};
  const growing = sites.filter(({ isGrowth }) => isGrowth);
  if (shortRecordings === data.recordings)
    return fillPanel(
      hint(
        "The recording is too short to tell what keeps growing. Let the program run for a second or more.",
      ),
    );
  fillPanel(
    hint(
      growing.length
        ? "A site grows if it keeps gaining bytes that it never gives back. "
        : "No site keeps growing. ",
      sites.length > 0 && "Each chart shows the site's live bytes, on a scale of its own. ",
      shortRecordings > 0 && `Too short to tell: ${countOf(shortRecordings, "recording")}.`,
    ),
    risingTable("growing", "Growing", growing),
    risingTable(
      "levelled",
      "Not growing: these have levelled off",
      sites.filter(({ isGrowth }) => !isGrowth),
    ),
    leftOut > 0 && hint(`Left out: ${countOf(leftOut, "smaller site")}.`),
  );
}
