// Reads the stacks that the analyzer has packed, and holds lists of frames made from them.
import { data } from "../data.js";
import { REMAINDER } from "../frames.js";

/** @import { PackedStacks } from "../data.js" */
/** @import { Measure } from "../units.js" */

export class Stacks {
  /** @param {PackedStacks} packed */
  constructor(packed) {
    this.packed = packed;
    let node = 0;
    this.ends = Uint32Array.from(packed.endDistances, (distance) => (node += distance));
    this.count = this.ends.length;
    this.pooled = [...this.ends.keys()].filter((i) => packed.frames[this.ends[i]] === REMAINDER.id);
    this.latestMoment = { moment: -1, live: new Float64Array() };
  }

  /**
   * The stack's frames, the outermost first.
   * @param {number} stack
   */
  framesOf(stack) {
    const { frames, parentDistances } = this.packed;
    const found = [];
    for (let node = this.ends[stack]; node; node -= parentDistances[node]) found.push(frames[node]);
    return found.reverse();
  }

  /**
   * @param {Measure} measure
   * @returns {number[] | Float64Array} By stack.
   */
  amounts({ cost, moment }) {
    if (moment === undefined) return this.packed.costs[cost];
    if (moment !== this.latestMoment.moment) {
      const live = new Float64Array(this.count);
      for (const changes of this.packed.changes.slice(0, moment + 1)) {
        for (let i = 0, stack = 0; i < changes.length; i += 2) {
          stack += changes[i];
          live[stack] += changes[i + 1];
        }
      }
      this.latestMoment = { moment, live };
    }
    return this.latestMoment.live;
  }

  /** @param {Measure} measure */
  total(measure) {
    let sum = 0;
    for (const amount of this.amounts(measure)) sum += amount;
    return sum;
  }

  /**
   * Whether some of the measure is in stacks whose inner frames are unknown.
   * @param {Measure} measure
   */
  isPartial(measure) {
    const amounts = this.amounts(measure);
    return this.pooled.some((stack) => amounts[stack]);
  }
}

export const STACKS = new Stacks(data.stacks);

/** A list of frames for each stack, all in one array, since there may be millions. */
export class Paths {
  /**
   * @param {Stacks} stacks
   * @param {(frames: number[], stack: number) => number[]} fold
   */
  constructor(stacks, fold) {
    this.starts = new Uint32Array(stacks.count + 1);
    this.frames = new Uint32Array(1024);
    for (let stack = 0, end = 0; stack < stacks.count; stack++) {
      const path = fold(stacks.framesOf(stack), stack);
      if (end + path.length > this.frames.length) {
        const larger = new Uint32Array(2 * (end + path.length));
        larger.set(this.frames);
        this.frames = larger;
      }
      for (const frame of path) this.frames[end++] = frame;
      this.starts[stack + 1] = end;
    }
  }

  /** @param {number} stack */
  of(stack) {
    return this.frames.subarray(this.starts[stack], this.starts[stack + 1]);
  }

  /**
   * @param {number} stack
   * @param {number} index
   * @returns {number} -1 after the last frame.
   */
  at(stack, index) {
    const place = this.starts[stack] + index;
    return place < this.starts[stack + 1] ? this.frames[place] : -1;
  }
}
