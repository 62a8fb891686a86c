// How frames, paths and figures look wherever they appear.
import { data } from "./data.js";
import { button, byId, html, span } from "./dom.js";
import { formatShare } from "./figures.js";
import { crateAt } from "./frames.js";
import { choose } from "./state.js";
import { withTooltip } from "./tooltip.js";
import { baseName, formatAmount, wholeOf } from "./units.js";

/** @import { Crate, Frame, RankedSite } from "./data.js" */
/** @import { State } from "./state.js" */
/** @import { Measure } from "./units.js" */

/** @type {Partial<Record<Frame["kind"], string>>} */
const LABEL_MEANINGS = {
  root: "Everything that was recorded.",
  recursion: "Calls back into code that is already on this path, folded into one level.",
  remainder: "Smaller paths, pooled so that the figures still add up.",
  "no-stack": "Allocations that were recorded without a call stack.",
  collapsed: "A run of frames from collapsed crates.",
};
const INFERENCE = "? marks a file that is inferred from stripped code, and may be wrong.";

export const CHARACTER_PIXELS = 7.2;
export const DETAILS_OF_SITES = new Map(data.siteDetails.map((site) => [site.frame, site]));

/**
 * Variables from which the style sheets make a colour that suits the theme.
 * @param {Crate} crate
 */
export function crateStyle({ hue, saturation }) {
  return `--hue:${hue};--saturation:${saturation}%;`;
}

/** @param {string} style */
export function swatch(style) {
  return html("span", { class: "swatch", style });
}

/**
 * @param {Frame} frame
 * @param {string} file
 */
export function withLine(frame, file) {
  return frame.inferred ? `${file}?` : frame.line ? `${file}:${frame.line}` : file;
}

/**
 * The start of a tooltip.
 * @param {Frame} frame
 * @param {[Frame, string][]} lines Of its function, each with a remark.
 */
export function describeFrame(frame, lines = [[frame, ""]]) {
  const crate = crateAt(frame.crate);
  const origin = [...new Set([crate.name, baseName(frame.module)])].filter(Boolean).join(" in ");
  return [
    html("div", { class: "code full-name" }, frame.fullName),
    ...lines.map(
      ([line, remark]) =>
        line.file && html("div", { class: "code faint" }, withLine(line, line.file), remark),
    ),
    html(
      "div",
      { class: "faint" },
      origin ? [swatch(crateStyle(crate)), origin] : LABEL_MEANINGS[frame.kind],
    ),
    frame.inferred && html("div", { class: "faint" }, INFERENCE),
  ];
}

/**
 * Opens a tab from elsewhere in the page, and takes the reader there.
 * @param {Partial<State>} choices
 */
export function showTab(choices) {
  choose(choices);
  byId("explorer").scrollIntoView({ block: "start" });
  byId("panel").focus({ preventScroll: true });
}

/** @param {Frame} frame */
export function showCalls(frame) {
  showTab({ tab: "calls", chosenFunction: frame.function });
}

/**
 * A name that is too long loses its parameters, and then its module and namespaces.
 * @param {Frame} frame
 * @param {number} room In characters.
 */
export function fitName({ name, kind }, room) {
  for (let shorter; kind === "frame" && name.length > room; name = shorter) {
    shorter = name.replace(/(?<=[\w>])\([^()]+\)( const)?$/, "(…)");
    if (shorter === name)
      shorter = name.replace(/^<&?(?:\w+::)*(\w+(?:<>)?)(?: as .*?)?>::/, "…$1::");
    if (shorter === name)
      shorter = name.replace(/^…?(?:\w+(?:<>)?::(?=[\w~])|[\w.-]+\+(?=0x))/, "…");
    if (shorter === name) break;
  }
  return name;
}

/** @type {WeakMap<Element, Frame>} */
const framesOfNames = new WeakMap();

/**
 * The names in the element that are cut off at their ends. No table could hold a whole command.
 * @param {Element} element
 */
export function cutNames(element) {
  return [...element.querySelectorAll(".name:not(.command *)")].filter(
    ({ scrollWidth, clientWidth }) => scrollWidth > clientWidth,
  );
}

/**
 * Shortens the names that the layout has left too little room, so that their best part shows.
 * @param {Element} element
 */
export function fitNames(element) {
  const cut = cutNames(element).map((name) => ({
    name,
    share: name.clientWidth / name.scrollWidth,
  }));
  for (const { name, share } of cut) {
    const frame = framesOfNames.get(name);
    if (frame) name.textContent = fitName(frame, share * (name.textContent ?? "").length);
  }
}

/**
 * Text with a path in it. Where room is short, the directories give way before the file's name.
 * @param {string} text
 * @param {number} end The index at which the part to keep in view begins.
 */
export function pathName(text, end = text.lastIndexOf("/") + 1) {
  return html(
    "span",
    { class: "path", title: text },
    end > 0 && span("directory", text.slice(0, end)),
    span("name", text.slice(end)),
  );
}

/** @param {string} command */
export function commandName(command) {
  return pathName(command, command.split(" ")[0].lastIndexOf("/") + 1);
}

/** @param {Frame} frame */
function placeName(frame) {
  const place = withLine(frame, frame.shortFile || baseName(frame.file));
  const [, directory, stem, end] = /^(.*\/|)(.*?)(\.\w*\??|\.\w*:\d+|:\d+|)$/s.exec(place) ?? [];
  return span("place code", span("directory", directory), span("stem", stem), span("end", end));
}

/**
 * A frame's name and place. The name leads to its callers and callees, or to a site's details.
 * @param {Frame} frame
 * @param {{mark?: Node | false, isTabStop?: boolean, isSite?: boolean, room?: number}} looks
 */
export function frameName(frame, { mark, isTabStop = true, isSite = false, room = Infinity } = {}) {
  const hasDetails = isSite && DETAILS_OF_SITES.has(frame.id);
  const className = `name code ${frame.kind === "frame" ? "" : "faint"}`;
  const name =
    hasDetails || (frame.kind === "frame" && frame.function >= 0)
      ? button(
          { class: className, tabindex: isTabStop ? 0 : -1 },
          () => (hasDetails ? showTab({ tab: "site", chosenSite: frame.id }) : showCalls(frame)),
          fitName(frame, room),
        )
      : span(className, frame.name);
  framesOfNames.set(name, frame);
  return withTooltip(
    span(
      "frame",
      mark ?? swatch(crateStyle(crateAt(frame.crate))),
      name,
      frame.file && placeName(frame),
    ),
    () => describeFrame(frame),
  );
}

/**
 * Marks a figure that may lack a part of some pooled stacks. A change may then be off either way.
 * @param {Measure} measure
 * @param {boolean} isPartial
 */
export function boundMark(measure, isPartial) {
  return !isPartial ? "" : measure.isChange ? "≈" : "≥";
}

/**
 * A figure, coloured if it is a change. Its exact value shows on hover.
 * @param {Measure} measure
 * @param {number} amount
 */
export function figure(measure, amount, isPartial = false) {
  const tone = !amount ? "zero" : !measure.isChange ? "" : amount > 0 ? "grew" : "shrank";
  const mark = boundMark(measure, isPartial);
  const title = measure.isBytes
    ? `${mark}${formatAmount({ ...measure, isBytes: false }, amount)} bytes`
    : undefined;
  return html("data", { class: tone, value: amount, title }, mark, formatAmount(measure, amount));
}

/**
 * The amount's share of the whole. It is empty for a change, and for a bound that says nothing.
 * @param {Measure} measure
 * @param {number} amount
 */
export function shareOf(measure, amount, isPartial = false) {
  const share = formatShare(amount, wholeOf(measure));
  return measure.isChange || (isPartial && share === "<1%")
    ? ""
    : boundMark(measure, isPartial) + share;
}

/**
 * The line below a site that names its largest caller. If the site has others, it says how much
 * this one has.
 * @param {Measure} measure
 * @param {RankedSite} site
 */
export function callerLine(measure, { amount, caller }) {
  if (!caller) return null;
  const part = measure.isChange
    ? formatAmount(measure, caller.amount)
    : formatShare(Math.min(caller.amount, amount), amount);
  return html(
    "div",
    { class: "callers" },
    span("lead", caller.hasRivals ? `${part} from` : "from"),
    frameName(data.frames[caller.frame], { mark: false, isTabStop: false }),
  );
}
