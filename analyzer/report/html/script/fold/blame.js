// Finds the site of a stack whose crates are collapsed, as fold/blame.c does. A stack has its
// outermost frame first, and each function here returns an index into it, or -1.
import { data } from "../data.js";

/** @import { Frame } from "../data.js" */

/**
 * The innermost frame before `end` that passes the test.
 * @param {number[]} stack
 * @param {number} end
 * @param {(frame: Frame) => boolean | undefined} test
 */
function callerWhere(stack, end, test) {
  let at = end - 1;
  while (at >= 0 && !test(data.frames[stack[at]])) at--;
  return at;
}

/**
 * @param {number[]} stack
 * @param {number} end
 */
function ownCodeBefore(stack, end) {
  return callerWhere(stack, end, ({ isOwnCode }) => isOwnCode);
}

/**
 * Own code, but past frames without evidence if a caller has some.
 * @param {number[]} stack
 * @param {number} end
 */
function knownCodeBefore(stack, end) {
  const nearest = ownCodeBefore(stack, end);
  let at = nearest;
  for (let passed = 0; at >= 0 && data.frames[stack[at]].lacksEvidence; passed++) {
    if (passed >= data.rules.mostPassedFrames) return nearest;
    at = ownCodeBefore(stack, at);
  }
  return at >= 0 && data.frames[stack[at]].inferred ? at : nearest;
}

/**
 * Whether the frame is only a part of its caller, which is then the better site.
 * @param {number[]} stack
 * @param {number} at
 */
function isPartOfCaller(stack, at) {
  const { isUnnamed, isClosure, file, line } = data.frames[stack[at]];
  if (isUnnamed) {
    const caller = at > 0 && data.frames[stack[at - 1]];
    return caller && caller.isAllocator && !caller.isRuntime;
  }
  const caller = isClosure && line > 0 && data.frames[stack[ownCodeBefore(stack, at)]];
  return caller && caller.file === file && caller.line === line;
}

/** @param {number[]} stack */
function originOf(stack) {
  let at = stack.length;
  do at = knownCodeBefore(stack, at);
  while (at >= 0 && isPartOfCaller(stack, at));
  if (at < 0) at = callerWhere(stack, stack.length, (f) => !f.isRuntime && !f.isAllocator);
  if (at < 0) at = callerWhere(stack, stack.length, ({ isAllocator }) => !isAllocator);
  return at < 0 ? stack.length - 1 : at;
}

/** @param {number[]} stack */
export function siteOf(stack) {
  let at = stack.length;
  do at = callerWhere(stack, at, ({ isOwnLine }) => isOwnLine);
  while (at >= 0 && isPartOfCaller(stack, at));
  return at < 0 ? originOf(stack) : at;
}

/**
 * Where a bottom-up tree starts.
 * @param {number[]} stack
 */
export function innermostOf(stack) {
  const at = data.rules.keepsLibraryFrames
    ? callerWhere(stack, stack.length, ({ isAllocator }) => !isAllocator)
    : -1;
  return at < 0 ? siteOf(stack) : at;
}
