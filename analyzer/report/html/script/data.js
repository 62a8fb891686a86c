// The document that page.c writes, and its unpacking. Keys in snake case are the JSON report's.

/**
 * @typedef {"peak_bytes" | "allocations" | "allocated_bytes" | "temporary" | "temporary_bytes"
 *   | "leaked_bytes" | "unreachable_bytes"} Cost
 * @typedef {Record<Cost, number>} Costs The last is there only if the recording has a scan.
 * @typedef {Costs & {suppressed_bytes: number, suppressed_unreachable_bytes: number | null,
 *   concurrent_peak_bytes: number | null, peak_rss_bytes: number, runtime_ms: number}} Totals
 * @typedef {{name: string, file: string | null, line: number, module: string | null,
 *   inferred?: boolean}} Place
 * @typedef {{max_size: number, allocations: number, allocated_bytes: number}} Bucket
 * @typedef {{name: string, ms: number, live_bytes: number}} Mark
 * @typedef {Costs & {number: number, tid: number, name: string, recording: number,
 *   stack_size_bytes: number | null, stack_used_bytes: number | null,
 *   stack_used_bound: string | null, start_ms: number, end_ms: number | null,
 *   creator: number | null, created_in: Place[]}} Thread
 * @typedef {{reserved_bytes: number, accessible_bytes: number, resident_bytes: number}} Footprint
 * @typedef {Footprint & Partial<Place> & {name: string, estimated?: boolean}} MemoryRow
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
 * @property {string[]} scan_notes
 * @property {(Place & {kind: string})[]} findings
 * @property {Totals} totals In a diff, less base_totals.
 * @property {Totals} [base_totals]
 * @property {Thread[]} threads The heaviest.
 * @property {Footprint & {ms: number, findings: string[],
 *   rows: (MemoryRow & {parts: MemoryRow[]})[]}} [memory]
 * @property {Mark[]} marks
 * @property {Bucket[]} histogram
 */

/**
 * Text is a number in `texts` as written, and a string once unpacked. The traits are those of
 * fold/spans.h and fold/folding.h. A *context* is what a frame's callers pass on to it, from 0.
 * @template Text
 * @typedef {object} FrameOf
 * @property {number} id Its index. It is added when the document is unpacked.
 * @property {"root" | "recursion" | "remainder" | "no-stack" | "frame" | "collapsed"} kind
 * @property {Text} name
 * @property {Text} fullName
 * @property {Text} file
 * @property {Text} [shortFile] An inferred file from its crate on, if the name tells no crate.
 * @property {Text} module
 * @property {number} line
 * @property {number} function The frame that stands for all lines of its function.
 * @property {number} crate
 * @property {number} shade From 0 to 100.
 * @property {number[][]} collapsesWith By context: it collapses as the first of these crates that does.
 * @property {number[]} nextContexts By context: that of its callees.
 * @property {boolean} [isOwnCode]
 * @property {boolean} [isOwnLine]
 * @property {boolean} [isRuntime]
 * @property {boolean} [isAllocator]
 * @property {boolean} [isUnnamed]
 * @property {boolean} [isClosure]
 * @property {boolean} [sharesAddress]
 * @property {boolean} [inferred] Its file is a guess from stripped code.
 * @property {boolean} [lacksEvidence] It is stripped code for which no file could be inferred.
 */

/**
 * @template Text
 * @typedef {{name: Text, hue: number, saturation: number, isCrate: boolean, isRuntime: boolean}} CrateOf
 */

/** @typedef {FrameOf<string>} Frame */
/** @typedef {CrateOf<string>} Crate */

/**
 * Stacks, as a tree of their frames. Node 0 is the root, and a parent comes before its children.
 * @typedef {object} PackedStacks
 * @property {number[]} parentDistances
 * @property {number[]} frames
 * @property {number[]} endDistances For each stack: from the previous stack's last node to its own.
 * @property {Record<Cost, number[]>} costs By stack.
 * @property {number[][]} changes For each moment, pairs: the distance to the next changed stack, and its change.
 */

/**
 * Without a caller, it is the callee's total, and `own` is what the callee has as a site.
 * @typedef {{callee: number, caller?: number, through?: number, isOfLine?: boolean, costs: Costs,
 *   own?: Costs}} Call
 * @typedef {{collapsed: number[], topDown: PackedStacks, bottomUp: PackedStacks, calls: Call[],
 *   hasAllCalls: boolean}} Prepared
 * @typedef {{foldsRecursion: boolean, keepsLibraryFrames: boolean, mostPassedFrames: number,
 *   mostLabelCrates: number, mostCrateCharacters: number}} Rules
 * @typedef {{ms: number, heap: number, live: number, rss: number, mapped: number}} Point
 *   `heap` is the most since the previous point, and `live` what is left at `ms`.
 * @typedef {{frame: number, atPeak: number, live: number[]}} Series
 * @typedef {{frame: number, amount: number,
 *   caller?: {frame: number, amount: number, hasRivals: boolean}}} RankedSite
 * @typedef {RankedSite & {trend: string, isGrowth: boolean, isFinding: boolean,
 *   isOfCaller: boolean, bytesPerSecond: number, fromMs: number, untilMs: number,
 *   recording: number}} RisingSite
 * @typedef {{frame: number, costs: Costs}} Neighbour
 */

/**
 * In these three, `finding`, `root`, `command` and `path` are numbers in `texts`.
 * @typedef {{frame: number, costs: Costs, peak_blocks: number, live_blocks: number,
 *   unreachable_blocks?: number, indirect_bytes?: number, reallocs?: number, lifetimeMs?: number,
 *   finding?: number, callers: Neighbour[], origins: Neighbour[], histogram: Bucket[],
 *   course: Point[]}} SiteDetails
 * @typedef {{root?: number, frame?: number, bytes: number, blocks: number, ownBytes: number,
 *   ownBlocks: number, children: Held[]}} Held
 * @typedef {{recording: number, command: number, path: number, pid: number, startMs: number,
 *   runtimeMs: number, peakRss: number, isScanned: boolean, goesOn: boolean, costs: Costs,
 *   points: Point[]}} Process
 */

/**
 * @template Text
 * @typedef {object} DataOf
 * @property {string} version
 * @property {number} recordings
 * @property {number} markCount
 * @property {boolean} endsEarly
 * @property {boolean} isMemoryAtPeak
 * @property {boolean} hasOneClock
 * @property {number} startMs Where the figures begin.
 * @property {number} wallMs The Unix time of time 0, if times are to be shown as times of day; else 0.
 * @property {number} zoneMs How far local time is ahead of UTC where the figures begin.
 * @property {Costs} totals Unlike the summary's, they count a scan that covers only some processes.
 * @property {string} [whyNoMemory]
 * @property {{cost: Cost, thresholdPpm: number, depth: number, top: number, bottomUp: boolean,
 *   lines: boolean, tab: string}} options
 * @property {number} [chosenSite]
 * @property {number} [chosenFunction]
 * @property {Summary} summary
 * @property {Record<Cost, RankedSite[]>} rankings
 * @property {SiteDetails[]} siteDetails
 * @property {{sites: RisingSite[], leftOut: number, shortRecordings: number}} [growth]
 * @property {{exclusive: Held, shared: Held}} [holders]
 * @property {Process[]} processes Those with the highest peaks, if there are several.
 * @property {Point[]} points
 * @property {{ms: number, live: number}[]} moments
 * @property {Series[]} series The top sites of all moments. The last is the remainder.
 * @property {number} otherThreads
 * @property {Costs} otherThreadCosts
 * @property {PackedStacks} stacks Before any folding. A pooled stack ends in the remainder.
 * @property {Prepared[]} prepared Exact views for some sets of crates, if any stack is pooled.
 * @property {number[]} collapsed The crates that are collapsed at first.
 * @property {Rules} rules
 * @property {FrameOf<Text>[]} frames
 * @property {(CrateOf<Text> | null)[]} crates
 * @property {string[]} texts
 */

/**
 * Every frame starts as a copy of this one. Browsers are faster with objects of one shape.
 * @type {Frame}
 */
export const BLANK_FRAME = {
  id: -1,
  kind: "frame",
  name: "",
  fullName: "",
  file: "",
  shortFile: "",
  module: "",
  line: 0,
  function: -1,
  crate: 0,
  shade: 0,
  collapsesWith: [],
  nextContexts: [],
  isOwnCode: false,
  isOwnLine: false,
  isRuntime: false,
  isAllocator: false,
  isUnnamed: false,
  isClosure: false,
  sharesAddress: false,
  inferred: false,
  lacksEvidence: false,
};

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
    frames: packed.frames.map((frame, id) => ({
      ...BLANK_FRAME,
      ...frame,
      id,
      shortFile: texts[frame.shortFile ?? 0],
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
      .getElementById("needs-script")
      ?.replaceChildren(
        "The report cannot be unpacked: the file is damaged, or the browser is older than 2023.",
      );
    throw error;
  },
);
export const { summary } = data;
export const isDiff = summary.base_totals !== undefined;
export const hasScan = data.holders !== undefined;
