// How frames and their figures look wherever they appear.
import { data } from "./data.js";
import { button, byId, html, span } from "./dom.js";
import { choose, state } from "./state.js";
import { withTooltip } from "./tooltip.js";
import { baseName, formatAmount } from "./units.js";

/** @import { Crate, Frame, Place } from "./data.js" */
/** @import { Measure } from "./units.js" */

/** @type {Partial<Record<Frame["kind"], string>>} */
const LABEL_MEANINGS = {
  root: "Everything that was recorded.",
  recursion: "Calls back into code that is already on this path, folded into one level.",
  remainder: "Smaller paths, pooled so that the figures still add up.",
  "no-stack": "Allocations that were recorded without a call stack.",
  collapsed: "A run of frames from collapsed crates.",
};

/**
 * @param {Frame["kind"]} kind
 * @param {string} name
 * @returns {Frame}
 */
export function labelFrame(kind, name) {
  const blank = { file: "", module: "", line: 0, crate: 0, shade: 0, isPlumbing: false };
  return { kind, name, fullName: name, function: -1, ...blank };
}

export const CHARACTER_PIXELS = 7.2;
export const REMAINDER = labelFrame("remainder", "[other]");

/** @param {number} index */
export function crateAt(index) {
  return data.crates[index] ?? { name: "", hue: 220, saturation: 6, isCrate: false };
}

/** @param {Place} place */
function keyOfPlace({ name, file, line, module }) {
  return [name, file ?? "", line, module ?? ""].join("\n");
}

const framesByPlace = new Map(data.frames.map((frame) => [keyOfPlace(frame), frame]));

/**
 * The frame of a site in the summary. A site that is too small to be in any tree gets a new frame.
 * @param {Place} place
 * @returns {Frame}
 */
export function frameOfPlace(place) {
  const { name, file, line, inferred } = place;
  const known = framesByPlace.get(keyOfPlace(place));
  return known ?? { ...labelFrame("frame", name), file: file ?? "", line, inferred };
}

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

/** @param {Frame} frame */
export function matchesSearch({ name, fullName, file, kind }) {
  return (
    state.search !== "" &&
    kind === "frame" &&
    [name, fullName, file].some((text) => text.toLowerCase().includes(state.search))
  );
}

/**
 * @param {Frame} frame
 * @param {string} file
 */
function withLine(frame, file) {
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
  ];
}

/** @param {Frame} frame */
export function showCalls(frame) {
  choose({ tab: "calls", chosenFunction: frame.function });
  byId("explorer").scrollIntoView({ block: "start" });
  byId("chosen-function").focus({ preventScroll: true });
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

/**
 * A frame's name and place. A function's name leads to its callers and callees.
 * @param {Frame} frame
 * @param {{mark?: Node | false, isTabStop?: boolean, room?: number}} looks
 */
export function frameName(frame, { mark, isTabStop = true, room = Infinity } = {}) {
  const name =
    frame.kind === "frame" && frame.function >= 0
      ? button(
          { class: "name code", tabindex: isTabStop ? 0 : -1 },
          () => showCalls(frame),
          fitName(frame, room),
        )
      : span(`name code ${frame.kind === "frame" ? "" : "faint"}`, frame.name);
  return span(
    "frame",
    mark ?? swatch(crateStyle(crateAt(frame.crate))),
    withTooltip(name, () => describeFrame(frame)),
    frame.file && span("place code", withLine(frame, baseName(frame.file))),
  );
}

/**
 * A figure, coloured if it is a change. Its exact value shows on hover.
 * @param {Measure} measure
 * @param {number} amount
 */
export function figure(measure, amount) {
  const tone = !amount ? "zero" : !measure.isChange ? "" : amount > 0 ? "grew" : "shrank";
  const title = measure.isBytes
    ? `${formatAmount({ ...measure, isBytes: false }, amount)} bytes`
    : undefined;
  return html("data", { class: tone, value: amount, title }, formatAmount(measure, amount));
}
