// Memory over time. The heap is stacked in bands. Resident and mapped memory are often far larger,
// so each has a strip with a scale of its own.
import { BANDS, STOPS, bandStyle, isByProcess } from "./bands.js";
import { END_MS, START_MS, formatMoment, shareOfRun, timeTicks, withoutZeros } from "./clock.js";
import { data, isDiff, summary } from "./data.js";
import { byId, hint, html, onKeys, refill, span, svg } from "./dom.js";
import { formatBytes, formatCount } from "./figures.js";
import { fitNames, frameName, showTab, swatch } from "./names.js";
import { choose, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { COSTS, HEAP_BYTES, MEASURED, baseName, formatAmount } from "./units.js";

/** @import { Stop } from "./bands.js" */
/** @import { Frame, Point, Process } from "./data.js" */

const CHART = { left: 58, right: 12, top: 22, base: 230, bottom: 20, gap: 22, strip: 28 };
/** @type {{key: "rss" | "mapped", title: string}[]} */
const STRIPS = [
  { key: "rss", title: "Resident (RSS)" },
  { key: "mapped", title: "Mapped address space" },
];
const TOOLTIP_SHARE = 0.005;
const TICK_MS = 10;
/** For the time of each point, how long it comes after the previous one. */
const QUIET_MS = new Map(data.points.slice(1).map(({ ms }, i) => [ms, ms - data.points[i].ms]));
const PEAK_SNAP_PIXELS = 6;
const PEAK_CHARACTER_PIXELS = 7;

/**
 * Round numbers from 0.
 * @param {number} most
 * @param {number} count
 */
function roundTicks(most, count) {
  const finest = Math.max(most / count, 1);
  const power = 10 ** Math.floor(Math.log10(finest));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= finest) ?? 10);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

/** @param {Frame | Process | undefined} band Undefined for the rest. */
function bandName(band) {
  const mark = swatch(bandStyle(band));
  if (!band)
    return span("frame faint", mark, span("", isByProcess ? "other processes" : "other sites"));
  if ("kind" in band) return frameName(band, { mark, isSite: true, isTabStop: false });
  const command = data.texts[band.command];
  const program = html("span", { class: "name", title: command }, baseName(command.split(" ")[0]));
  return span("frame code", mark, program, span("place", `pid ${band.pid}`));
}

function legend() {
  const hasRest = STOPS.some(({ live, total }) => live.reduce((a, b) => a + b, 0) < total);
  const bands = hasRest ? [...BANDS, undefined] : BANDS;
  return html("div", { id: "legend" }, bands.map(bandName));
}

/** @param {(point: Point) => number} bytesOf */
function highest(bytesOf) {
  return data.points.reduce((most, point) => Math.max(most, bytesOf(point)), 0);
}

class Chart {
  /** @param {number} width */
  constructor(width) {
    this.width = width;
    this.peak = highest(({ heap }) => heap);
    const strips = STRIPS.map((strip) => ({
      ...strip,
      most: highest((point) => point[strip.key]),
    }));
    const known = strips.filter(({ most }) => most);
    this.heapBase = CHART.base - known.length * (CHART.gap + CHART.strip);
    this.strips = known.map((strip, i) => ({
      ...strip,
      base: this.heapBase + (i + 1) * (CHART.gap + CHART.strip),
    }));
  }

  /** @param {number} ms */
  x(ms) {
    return CHART.left + shareOfRun(ms) * (this.width - CHART.left - CHART.right);
  }

  /** @param {number} bytes */
  heapY(bytes) {
    return this.heapBase - (bytes / Math.max(this.peak, 1)) * (this.heapBase - CHART.top);
  }

  /** @param {number} ms */
  endsQuietSpell(ms) {
    const quiet = QUIET_MS.get(ms) ?? 0;
    return quiet > 3 * TICK_MS && this.x(ms) - this.x(ms - quiet) > 2;
  }

  /**
   * Time is recorded seldom while nothing changes. This keeps a line level through such a spell,
   * where joining its ends would draw a slow change that never happened.
   * @param {number[][]} corners Each is a time, a height, and optionally the height to hold after it.
   */
  levelled(corners) {
    return corners.flatMap((corner, i) => {
      if (!i || !this.endsQuietSpell(corner[0]) || corner[0] === corners[i - 1][0]) return [corner];
      const [, height, kept = height] = corners[i - 1];
      return [[corner[0] - TICK_MS, kept], corner];
    });
  }

  /** @param {number[][]} corners Each a time and a height. */
  points(corners) {
    return corners.map(([ms, y]) => `${this.x(ms).toFixed(1)},${y.toFixed(1)}`).join(" ");
  }

  /**
   * @param {number} bytes
   * @param {number} y
   */
  gridLine(bytes, y) {
    return [
      svg("line", { class: "grid", x1: CHART.left, x2: this.width - CHART.right, y1: y, y2: y }),
      svg(
        "text",
        { x: CHART.left - 6, y: y + 4, "text-anchor": "end" },
        bytes ? withoutZeros(formatBytes(bytes)) : "0",
      ),
    ];
  }

  axes() {
    return [
      ...roundTicks(this.peak, 4).flatMap((bytes) => this.gridLine(bytes, this.heapY(bytes))),
      ...timeTicks(this.width / 100).map(({ ms, label }) =>
        svg(
          "text",
          {
            x: this.x(ms),
            y: CHART.base + 15,
            "text-anchor": this.x(ms) > this.width - 40 ? "end" : "middle",
          },
          label,
        ),
      ),
    ];
  }

  /** Each is drawn from the axis up, the highest first, so that the lower ones cover its foot. */
  bands() {
    const bands = [...BANDS, undefined].map((band, last) => {
      const tops = STOPS.map(({ ms, live, total }) => {
        const bytes = band ? live.slice(0, last + 1).reduce((sum, part) => sum + part) : total;
        return [ms, this.heapY(bytes)];
      });
      const points = this.points([
        [START_MS, this.heapBase],
        ...this.levelled(tops),
        [END_MS, this.heapBase],
      ]);
      return svg("polygon", { class: "band", style: bandStyle(band), points });
    });
    return bands.reverse();
  }

  /** The bands are drawn from the few moments. This line has every point, so it shows the spikes. */
  heapLine() {
    const corners = this.levelled(
      data.points.map(({ ms, heap, live }) => [ms, this.heapY(heap), this.heapY(live)]),
    );
    return svg("polyline", {
      class: "line",
      points: this.points([[START_MS, this.heapBase], ...corners]),
    });
  }

  /** @param {Chart["strips"][number]} strip */
  drawStrip({ key, title, most, base }) {
    const known = data.points.filter((point) => point[key]);
    const corners = this.levelled(
      known.map((point) => [point.ms, base - (point[key] / most) * CHART.strip]),
    );
    const feet = [
      [corners[corners.length - 1][0], base],
      [corners[0][0], base],
    ];
    return svg(
      "g",
      { class: `strip ${key}`, "data-most": most },
      svg("polygon", { points: this.points([...corners, ...feet]) }),
      svg("polyline", { points: this.points(corners) }),
      this.gridLine(0, base),
      this.gridLine(most, base - CHART.strip),
      svg("text", { class: "title", x: CHART.left, y: base - CHART.strip - 5 }, title),
    );
  }

  /**
   * @param {string} className
   * @param {number} ms
   */
  upright(className, ms) {
    return svg("line", {
      class: className,
      x1: this.x(ms),
      x2: this.x(ms),
      y1: CHART.top,
      y2: CHART.base,
    });
  }

  /** Marks are named where there is room; the tooltip names the others. */
  marks() {
    let free = 0;
    return summary.marks
      .filter(({ ms }) => ms >= START_MS)
      .flatMap(({ name, ms }) => {
        const x = this.x(ms);
        const label = name.length > 24 ? `${name.slice(0, 23)}…` : name;
        const hasRoom = x >= free;
        if (hasRoom) free = x + 14;
        const place = `translate(${x + (x > this.width - 30 ? -12 : 4)} ${CHART.top + 4}) rotate(90)`;
        return [
          this.upright("mark", ms),
          hasRoom && svg("text", { class: "mark-name", transform: place }, label),
        ];
      });
  }

  peakFlag() {
    const x = this.x(summary.peak_ms);
    const label = `peak ${formatAmount(HEAP_BYTES, this.peak)} at ${formatMoment(summary.peak_ms)}`;
    const reach = (label.length * PEAK_CHARACTER_PIXELS) / 2;
    const anchor = x > this.width - reach ? "end" : x < CHART.left + reach ? "start" : "middle";
    return [
      svg("circle", { class: "peak", cx: x, cy: CHART.top, r: 3.5 }),
      svg("text", { id: "peak-label", x, y: CHART.top - 8, "text-anchor": anchor }, label),
    ];
  }

  /** @param {number} x */
  stopNear(x) {
    const distance = (/** @type {Stop} */ { ms, measure }) =>
      Math.abs(this.x(ms) - x) - (measure === COSTS[0] ? PEAK_SNAP_PIXELS : 0);
    const nearest = STOPS.reduce((best, stop) => (distance(stop) < distance(best) ? stop : best));
    // What is live in a quiet spell is what was live at its start.
    const isInSpell = this.x(nearest.ms) > x + PEAK_SNAP_PIXELS && this.endsQuietSpell(nearest.ms);
    return isInSpell ? STOPS[Math.max(STOPS.indexOf(nearest) - 1, 0)] : nearest;
  }

  /** @param {Stop} stop */
  nameOf({ ms, measure }) {
    return `${measure === COSTS[0] ? "Peak," : "Live"} at ${formatMoment(ms)}`;
  }

  /** @param {Stop} stop */
  describe(stop) {
    const point =
      data.points.find(({ ms }) => ms >= stop.ms) ?? data.points[data.points.length - 1];
    const marks = summary.marks.filter(({ ms }) => this.stopNear(this.x(ms)) === stop).slice(0, 5);
    const row = (/** @type {(Node | string)[]} */ name, /** @type {string} */ amount) =>
      html("div", { class: "row" }, span("name", name), span("", amount));
    return [
      html("strong", {}, row([this.nameOf(stop)], formatAmount(HEAP_BYTES, stop.total))),
      ...BANDS.map(
        (band, i) =>
          stop.live[i] > stop.total * TOOLTIP_SHARE &&
          row([bandName(band)], formatAmount(HEAP_BYTES, stop.live[i])),
      ),
      ...STRIPS.map(({ key, title }) => point[key] > 0 && row([title], formatBytes(point[key]))),
      ...marks.map(({ name, ms }) => row([`Mark: ${name}`], formatMoment(ms))),
    ];
  }

  draw() {
    const chosen = STOPS.findIndex(({ measure }) => measure === state.measure);
    const pointer = this.upright("pointer", START_MS);
    const picture = svg(
      "svg",
      { width: this.width, height: CHART.base + CHART.bottom, "aria-hidden": true },
      this.bands(),
      this.axes(),
      this.heapLine(),
      this.strips.map((strip) => this.drawStrip(strip)),
      this.marks(),
      chosen >= 0 && this.peak > 0 && this.upright("chosen", STOPS[chosen].ms),
      pointer,
      this.peak > 0 && this.peakFlag(),
    );
    const stop = STOPS[Math.max(chosen, 0)];
    const slider = html(
      "div",
      {
        id: "chart",
        tabindex: 0,
        role: isByProcess ? "button" : "slider",
        "aria-label": isByProcess ? "Processes" : "Moment",
        "aria-valuemin": START_MS,
        "aria-valuemax": END_MS,
        "aria-valuenow": stop.ms,
        "aria-valuetext": `${this.nameOf(stop)}: ${formatAmount(HEAP_BYTES, stop.total)}`,
        "data-key": "chart",
        mouseleave: hideTooltip,
      },
      picture,
    );
    const stopAt = (/** @type {MouseEvent} */ event) =>
      this.stopNear(event.clientX - slider.getBoundingClientRect().left);
    slider.addEventListener("mousemove", (event) => {
      const near = stopAt(event);
      pointer.style.translate = `${this.x(near.ms) - CHART.left}px`;
      showTooltip(event, this.describe(near));
    });
    if (isByProcess) {
      const showProcesses = () => showTab({ tab: "processes" });
      slider.addEventListener("click", showProcesses);
      return onKeys(slider, { Enter: showProcesses });
    }
    slider.addEventListener("click", (event) => choose({ measure: stopAt(event).measure }));
    const goTo = (/** @type {number} */ index) => () =>
      choose({ measure: STOPS[Math.min(Math.max(index, 0), STOPS.length - 1)].measure }, "sliding");
    return onKeys(slider, {
      ArrowLeft: goTo(chosen - 1),
      ArrowRight: goTo(chosen + 1),
      PageUp: goTo(chosen + 10),
      PageDown: goTo(chosen - 10),
      Home: goTo(0),
      End: goTo(STOPS.length),
      Escape: () => choose({ measure: COSTS[0] }),
    });
  }
}

export function drawTimeline() {
  const card = byId("timeline");
  const subject = MEASURED === "heap" ? "Heap" : "Mappings";
  const heading = html(
    "h2",
    {},
    `${subject} over time, by ${isByProcess ? "process" : "site"}${isDiff ? ", in the newer recording" : ""}`,
  );
  if (!data.points.length || !STOPS.length) {
    refill(
      card,
      heading,
      hint(
        isDiff && data.hasOneClock
          ? "A diff of runs has no timeline. Open one run to see it."
          : "Merged recordings have no common clock. Open one of them to see its timeline.",
      ),
    );
    return;
  }
  const { paddingLeft, paddingRight } = getComputedStyle(card);
  const chart = new Chart(card.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight));
  refill(
    card,
    html(
      "div",
      { class: "heading" },
      heading,
      span("faint", isByProcess ? "click to see each process" : "click to see what was live then"),
    ),
    chart.draw(),
    legend(),
    data.markCount > summary.marks.length &&
      hint(`Only the first ${formatCount(summary.marks.length)} marks are drawn.`),
  );
  fitNames(card);
}
