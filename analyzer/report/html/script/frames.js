// The frames of the document and those that the script adds, and the keys by which they are known.
import { BLANK_FRAME, data } from "./data.js";

/** @import { Crate, Frame, Place } from "./data.js" */

/**
 * A frame that is in no stack.
 * @param {Frame["kind"]} kind
 * @param {string} name
 * @returns {Frame}
 */
export function labelFrame(kind, name) {
  return { ...BLANK_FRAME, kind, name, fullName: name };
}

const labelsByName = new Map(
  data.frames.filter(({ kind }) => kind !== "frame").map((frame) => [frame.name, frame]),
);

/**
 * The one frame with this label, which is added to the document's if it is new.
 * @param {Frame["kind"]} kind
 * @param {string} name
 */
export function labelled(kind, name) {
  let frame = labelsByName.get(name);
  if (!frame) {
    const id = data.frames.length;
    frame = { ...labelFrame(kind, name), id, function: id };
    data.frames.push(frame);
    labelsByName.set(name, frame);
  }
  return frame;
}

export const ROOT = labelled("root", "total");
export const RECURSION = labelled("recursion", "recursion");
export const REMAINDER = labelled("remainder", "[other]");

/**
 * @param {number} index
 * @returns {Crate}
 */
export function crateAt(index) {
  const none = { name: "", hue: 220, saturation: 6, isCrate: false, isRuntime: false };
  return data.crates[index] ?? none;
}

/** @param {Place} place */
function spellPlace({ name, file, line, module }) {
  return [name, file ?? "", line, module ?? ""].join("\n");
}

const framesByPlace = new Map(data.frames.map((frame) => [spellPlace(frame), frame]));

/**
 * The frame of a place in the summary. A place that is in no stack gets a new frame.
 * @param {Place} place
 * @returns {Frame}
 */
export function frameOfPlace(place) {
  const { name, file, line, inferred } = place;
  const known = framesByPlace.get(spellPlace(place));
  return known ?? { ...labelFrame("frame", name), file: file ?? "", line, inferred };
}

/**
 * A short word for the address. It is a hash of the frame's place, so an address also fits a page
 * that is made anew. A collapsed run goes by its label.
 * @param {Frame} frame
 */
export function keyOfFrame(frame) {
  if (frame.kind === "collapsed") return frame.name;
  const text = `${spellPlace(frame)}\n${crateAt(frame.crate).name}`;
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 8191 + text.charCodeAt(i)) % 1099511627689;
  return hash.toString(36);
}

/** @type {Map<string, Frame> | undefined} */
let framesByKey;

/** @param {string} key */
export function frameWithKey(key) {
  framesByKey ??= new Map(data.frames.map((frame) => [keyOfFrame(frame), frame]));
  return framesByKey.get(key);
}
