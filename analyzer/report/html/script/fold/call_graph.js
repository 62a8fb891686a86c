// What passes through each function, and through each call of one function by another, as in
// views/call_graph.c. A stack counts once in each. Collapsed crates are looked through.
import { data } from "../data.js";
import { REMAINDER, ROOT } from "../frames.js";
import { siteOf } from "./blame.js";
import { collapser, isRun, joinRuns, preparedFor } from "./folding.js";
import { Paths, STACKS } from "./stacks.js";

/** @import { Call, Prepared } from "../data.js" */
/** @import { Measure } from "../units.js" */

/**
 * A calling line or a called function. `through` is the run of all collapsed crates on the way.
 * @typedef {{frame: number, through?: number, amount: number}} Link
 */

/** Works the figures out from the stacks. */
class FoldedCalls {
  /** @param {Set<number>} collapsed */
  constructor(collapsed) {
    const collapse = collapser(collapsed);
    this.sites = new Uint32Array(STACKS.count);
    this.paths = new Paths(STACKS, (frames, stack) => {
      const shown = collapse(frames);
      const isPooled = shown.at(-1) === REMAINDER.id;
      this.sites[stack] = isPooled ? REMAINDER.id : shown[siteOf(shown)];
      // The unknown frames could have bridged these.
      while (isPooled && shown.length && !this.isCertain(shown[shown.length - 1])) shown.pop();
      return shown;
    });
    this.functionOf = Uint32Array.from(data.frames, (frame) => frame.function);
    const frames = new Set(data.stacks.frames);
    this.functions = [...new Set([...frames].map((frame) => this.functionOf[frame]))];
    this.hasAll = !STACKS.pooled.length;
    /** @type {Map<Measure, {total: Float64Array, own: Float64Array}>} */
    this.measured = new Map();
  }

  /** @param {number} frame */
  isCertain(frame) {
    return data.frames[frame].kind === "frame" && !data.frames[frame].lacksEvidence;
  }

  /** @param {Measure} measure */
  isPartial(measure) {
    return STACKS.isPartial(measure);
  }

  /**
   * By function: all that passes through it, and what it has as a site.
   * @param {Measure} measure
   */
  sums(measure) {
    const known = this.measured.get(measure);
    if (known) return known;
    const { functionOf, paths } = this;
    const sums = {
      total: new Float64Array(functionOf.length),
      own: new Float64Array(functionOf.length),
    };
    const lastStacks = new Int32Array(functionOf.length).fill(-1);
    STACKS.amounts(measure).forEach((amount, stack) => {
      if (!amount) return;
      sums.own[functionOf[this.sites[stack]]] += amount;
      for (let i = paths.starts[stack]; i < paths.starts[stack + 1]; i++) {
        const callee = functionOf[paths.frames[i]];
        if (lastStacks[callee] !== stack) sums.total[callee] += amount;
        lastStacks[callee] = stack;
      }
    });
    this.measured.set(measure, sums);
    return sums;
  }

  /**
   * @param {number} chosen A function.
   * @param {Measure} measure
   */
  neighbours(chosen, measure) {
    /** @type {Map<number, Link & {stack: number}>[]} */
    const [callers, callees] = [new Map(), new Map()];
    STACKS.amounts(measure).forEach((amount, stack) => {
      /** @type {number | undefined} */
      let through;
      const add = (/** @type {typeof callers} */ links, /** @type {number} */ frame) => {
        const link = links.get(frame) ?? { frame, amount: 0, stack: -1 };
        if (through !== undefined) link.through = joinRuns(link.through ?? through, through);
        if (link.stack !== stack) link.amount += amount;
        link.stack = stack;
        links.set(frame, link);
      };
      let caller = ROOT.id;
      for (let i = 0, frame; amount && (frame = this.paths.at(stack, i)) >= 0; i++) {
        if (isRun(frame)) {
          through = joinRuns(through ?? frame, frame);
          continue;
        }
        if (this.functionOf[frame] === chosen) add(callers, caller);
        if (this.functionOf[caller] === chosen) add(callees, this.functionOf[frame]);
        [caller, through] = [frame, undefined];
      }
    });
    return { callers: [...callers.values()], callees: [...callees.values()] };
  }
}

/** Has the same figures from the analyzer, for the whole run only. */
class PreparedCalls {
  /** @param {Prepared} prepared */
  constructor({ calls, hasAllCalls }) {
    this.calls = calls;
    this.functions = calls.filter(({ own }) => own).map(({ callee }) => callee);
    this.hasAll = hasAllCalls;
  }

  isPartial() {
    return false;
  }

  /** @param {Measure} measure */
  sums({ cost }) {
    const sums = {
      total: new Float64Array(data.frames.length),
      own: new Float64Array(data.frames.length),
    };
    for (const { callee, costs, own } of this.calls) {
      if (own) [sums.total[callee], sums.own[callee]] = [costs[cost], own[cost]];
    }
    return sums;
  }

  /**
   * @param {number} chosen
   * @param {Measure} measure
   */
  neighbours(chosen, { cost }) {
    const linkTo = (/** @type {number} */ frame, /** @type {Call} */ { through, costs }) => ({
      frame,
      through,
      amount: costs[cost],
    });
    return {
      callers: this.calls
        .filter(({ callee, isOfLine }) => isOfLine && callee === chosen)
        .map((call) => linkTo(call.caller ?? ROOT.id, call)),
      callees: this.calls
        .filter(({ caller, isOfLine }) => !isOfLine && caller === chosen)
        .map((call) => linkTo(call.callee, call)),
    };
  }
}

/** @type {{key: string, graph: FoldedCalls}[]} */
let latestGraphs = [];

/**
 * @param {Set<number>} collapsed
 * @param {Measure} measure
 */
export function callGraph(collapsed, measure) {
  const prepared = measure.moment === undefined && preparedFor(collapsed);
  if (prepared) return new PreparedCalls(prepared);
  const key = [...collapsed].sort().join();
  const entry = latestGraphs.find((known) => known.key === key) ?? {
    key,
    graph: new FoldedCalls(collapsed),
  };
  // A chosen function of a collapsed crate needs a second graph.
  latestGraphs = [entry, ...latestGraphs.filter((known) => known !== entry)].slice(0, 2);
  return entry.graph;
}
