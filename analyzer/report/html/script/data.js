// The document that page.c writes, and its unpacking. Keys in snake case are the JSON report's.

/**
 * @typedef {"peak_bytes" | "allocations" | "allocated_bytes" | "temporary" | "temporary_bytes"
 *   | "leaked_bytes"} Cost
 * @typedef {Record<Cost, number>} Costs
 * @typedef {Costs & {suppressed_bytes: number, temporary_per_thread: number,
 *   peak_rss_bytes: number, runtime_ms: number}} Totals
 * @typedef {{name: string, file: string | null, line: number, module: string | null,
 *   inferred?: boolean}} Place
 * @typedef {Place & Costs & {callers: Place[]}} Site
 * @typedef {{max_size: number, allocations: number, allocated_bytes: number}} Bucket
 * @typedef {{name: string, ms: number, live_bytes: number}} Mark
 * @typedef {Costs & {number: number, tid: number, name: string, recording: number,
 *   stack_size_bytes: number | null, stack_used_bytes: number | null,
 *   stack_used_bound: string | null, start_ms: number, end_ms: number | null,
 *   creator: number | null, created_in: Place[]}} Thread
 * @typedef {{reserved_bytes: number, accessible_bytes: number, resident_bytes: number}} Footprint
 * @typedef {Footprint & Partial<Place> & {name: string}} MemoryRow
 */

/**
 * @typedef {object} Summary
 * @property {string | null} command
 * @property {boolean} estimated
 * @property {boolean} attached
 * @property {boolean} pages_as_heap
 * @property {number} peak_ms
 * @property {string[]} allocators
 * @property {string[]} scope
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {Totals} totals In a diff, less base_totals.
 * @property {Totals} [base_totals]
 * @property {Record<Cost, Site[]>} sites
 * @property {Thread[]} threads The heaviest.
 * @property {Footprint & {ms: number, findings: string[],
 *   rows: (MemoryRow & {parts: MemoryRow[]})[]}} [memory]
 * @property {Mark[]} marks
 * @property {Bucket[]} histogram
 * @property {(Place & {bytes_per_second: number, live_bytes: number[], trend: string})[] | null} growth
 */

/**
 * Text is a number in `texts` as written, and a string once unpacked.
 * @template Text
 * @typedef {object} FrameOf
 * @property {"root" | "recursion" | "remainder" | "no-stack" | "frame" | "collapsed"} kind
 * @property {Text} name
 * @property {Text} fullName
 * @property {Text} file
 * @property {Text} module
 * @property {number} line
 * @property {number} function The frame that stands for all lines of its function.
 * @property {number} crate
 * @property {number} shade From 0 to 100.
 * @property {boolean} isPlumbing Part of the runtime, or an allocation wrapper.
 * @property {boolean} [inferred] Its file is a guess from stripped code.
 * @property {boolean} [lacksEvidence] It is stripped code for which no file could be inferred.
 */

/**
 * @template Text
 * @typedef {{name: Text, hue: number, saturation: number, isCrate: boolean}} CrateOf
 */

/** @typedef {FrameOf<string>} Frame */
/** @typedef {CrateOf<string>} Crate */

/**
 * Node 0 is the root, and a parent comes before its children.
 * @typedef {object} PackedTree
 * @property {number[]} parentDistances
 * @property {number[]} frames
 * @property {Record<Cost, number[]>} self
 * @property {number[][]} changes For each moment, pairs: the distance to the next changed node, and its change.
 * @property {number[]} repeats Pairs: a recursion node's parent, and a crate folded into that node.
 */

/**
 * Without a caller, it is the callee's total, and `own` is what the callee has as a site.
 * @typedef {{callee: number, caller?: number, costs: Costs, own?: Costs}} Call
 * @typedef {{collapsed: number[], topDown: PackedTree, bottomUp: PackedTree, calls: Call[],
 *   hasAllCalls: boolean}} Folding
 * @typedef {{ms: number, heap: number, live: number, rss: number, mapped: number}} Point
 *   `heap` is the most since the previous point, and `live` what is left at `ms`.
 * @typedef {{frame: number, atPeak: number, live: number[]}} Series
 */

/**
 * @template Text
 * @typedef {object} DataOf
 * @property {string} version
 * @property {number} recordings
 * @property {number} markCount
 * @property {boolean} isWindowed
 * @property {boolean} endsEarly
 * @property {boolean} isMemoryAtPeak
 * @property {string} [whyNoMemory]
 * @property {{cost: Cost, thresholdPpm: number, depth: number, top: number, bottomUp: boolean,
 *   lines: boolean, tab: string}} options
 * @property {Summary} summary
 * @property {Point[]} points
 * @property {number[]} moments Their times.
 * @property {Series[]} series The last is the remainder.
 * @property {number} otherThreads
 * @property {Costs} otherThreadCosts
 * @property {Folding[]} foldings The first collapses nothing; the page opens with the last.
 * @property {FrameOf<Text>[]} frames
 * @property {(CrateOf<Text> | null)[]} crates
 * @property {string[]} texts
 */

/**
 * @param {string} base64
 * @returns {Promise<DataOf<string>>}
 */
async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  /** @type {DataOf<number>} */
  const packed = await new Response(stream).json();
  const { texts } = packed;
  return {
    ...packed,
    crates: packed.crates.map((crate) => crate && { ...crate, name: texts[crate.name] }),
    frames: packed.frames.map((frame) => ({
      ...frame,
      name: texts[frame.name],
      fullName: texts[frame.fullName],
      file: texts[frame.file],
      module: texts[frame.module],
    })),
  };
}

export const data = await unpack(document.getElementById("data")?.textContent ?? "").catch(
  (error) => {
    document
      .getElementById("status")
      ?.replaceChildren(
        "The report cannot be unpacked: the file is damaged, or the browser is older than 2023.",
      );
    throw error;
  },
);
export const { summary } = data;
export const isDiff = summary.base_totals !== undefined;
