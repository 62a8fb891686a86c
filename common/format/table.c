#include "common/format/table.h"

#include <stddef.h>

#include "common/format/format.h"

/* The emitter and the decoder handle every HT_FIELD_CHOICE as an unsigned int. */
_Static_assert(sizeof(enum ht_mapping_kind) == sizeof(unsigned), "an enum is as wide as an int");

static const char *const mapping_kinds[] = {
	[HT_MAPPING_HEAP] = "heap",   [HT_MAPPING_ARENA] = "arena",    [HT_MAPPING_BLOCK] = "block",
	[HT_MAPPING_STACK] = "stack", [HT_MAPPING_ANONYMOUS] = "anon", [HT_MAPPING_FILE] = "file",
	[HT_MAPPING_OWN] = "own",     [HT_MAPPING_KIND_COUNT] = NULL,
};
static const char *const bounds[] = {
	[HT_BOUND_ABOUT] = "about",	  [HT_BOUND_EXACT] = "exact",
	[HT_BOUND_AT_LEAST] = "at-least", [HT_BOUND_AT_MOST] = "at-most",
	[HT_BOUND_COUNT] = NULL,
};
static const char *const coverages[] = {
	[HT_COVERAGE_ALL] = "all",
	[HT_COVERAGE_INTERPOSED] = "interposed",
	[HT_COVERAGE_OVERWRITTEN] = "overwritten",
	NULL,
};
static const char *const scan_causes[] = {
	[HT_SCAN_AT_EXIT] = "exit",
	[HT_SCAN_ON_REQUEST] = "request",
	[HT_SCAN_CAUSE_COUNT] = NULL,
};
static const char *const root_kinds[] = {
	[HT_ROOT_GLOBAL] = "global",   [HT_ROOT_STACK] = "stack", [HT_ROOT_TLS] = "tls",
	[HT_ROOT_MAPPING] = "mapping", [HT_ROOT_OTHER] = "other", [HT_ROOT_KIND_COUNT] = NULL,
};

const char *ht_root_kind_word(enum ht_root_kind kind)
{
	return root_kinds[kind];
}

const char *ht_bound_word(enum ht_bound bound)
{
	return bounds[bound];
}

#define FIELDS(...) ((const struct ht_field_layout[]){ __VA_ARGS__, { .kind = HT_FIELD_NONE } })
#define NO_FIELDS ((const struct ht_field_layout[]){ { .kind = HT_FIELD_NONE } })
#define FIELD(type, member, ...)                                                           \
	{                                                                                  \
		HT_FIELD_##type, .offset = offsetof(struct ht_record, member), __VA_ARGS__ \
	}

/* Each of these three takes flags as an optional last argument. */
#define NUMBER(member, name, limit, ...) \
	FIELD(NUMBER, member, name, __VA_ARGS__ + 0, .most = (limit))
#define INDEX(member, name, of, ...) \
	FIELD(INDEX, member, name, __VA_ARGS__ + 0, .series = HT_SERIES_##of)
#define TEXT(member, ...) FIELD(TEXT, member, NULL, __VA_ARGS__ + 0)

#define UNCHECKED(member) NUMBER(member, NULL, UINT64_MAX, HT_FIELD_UNCHECKED)
#define CHOICE(member, list, other) FIELD(CHOICE, member, .words = (list), .fallback = (other))
#define THREAD(member) NUMBER(member, "a thread", UINT32_MAX)
#define TRACE(member, ...) INDEX(member, "a stack index", TRACES, __VA_ARGS__)
#define ADDRESS(member) NUMBER(member, "an address", UINT64_MAX)
#define PAGE_RANGE(start, size) \
	NUMBER(start, "an address", HT_MAX_AMOUNT / 2), NUMBER(size, "a size", HT_MAX_AMOUNT / 2)
#define FOOTPRINT(reserved, accessible, resident)                           \
	FIELD(RESERVED, reserved, "reserved bytes", .most = HT_MAX_AMOUNT), \
		FIELD(PART, accessible, "accessible bytes"),                \
		FIELD(PART, resident, "resident bytes")
#define BLOCK_SUM(bytes, blocks) \
	NUMBER(bytes, "a size", HT_MAX_AMOUNT), NUMBER(blocks, "a count of blocks", UINT32_MAX)

/* heaptrace adds these to the end of one of heaptrack's records. */
#define ADDED (HT_FIELD_EXTENSION | HT_FIELD_OPTIONAL | HT_FIELD_OMITTED_IF_ZERO)
#define EVENT_FIELD(type, member) FIELD(type, member, "an age or a thread", ADDED, UINT64_MAX)

/* clang-format off */
const struct ht_record_layout ht_record_layouts[HT_RECORD_UNKNOWN] = {
	[HT_RECORD_VERSION] = { .tag = "v", FIELDS(
		NUMBER(version.tool, "a tool's version", UINT64_MAX),
		FIELD(NUMBER, version.format, "a format version", HT_FIELD_OPTIONAL, UINT64_MAX,
		      .fallback = HT_OLDEST_FORMAT)) },
	[HT_RECORD_EXTENSIONS] = { .tag = "#heaptrace", FIELDS(
		NUMBER(extensions_version, "a version", UINT64_MAX)) },
	[HT_RECORD_COMMAND] = { .tag = "X", FIELDS(TEXT(command)) },
	[HT_RECORD_SYSTEM] = { .tag = "I", FIELDS(
		NUMBER(system.page_size, "a page size", HT_MAX_PAGE_SIZE),
		UNCHECKED(system.pages)) },
	[HT_RECORD_PROCESS] = { .tag = "#process", FIELDS(
		NUMBER(process.pid, "a process id", UINT32_MAX),
		TEXT(process.host)) },
	[HT_RECORD_RUN] = { .tag = "#run", FIELDS(NUMBER(run_id, "a run's id", UINT64_MAX)) },
	[HT_RECORD_CLOCK] = { .tag = "#clock", FIELDS(NUMBER(clock_ns, "a time", INT64_MAX)) },
	[HT_RECORD_DATE] = { .tag = "#date", FIELDS(
		NUMBER(date_ms, "a date", HT_MAX_AMOUNT >> 16)) },
	[HT_RECORD_SUPPRESSION] = { .tag = "S", FIELDS(TEXT(suppression)) },
	[HT_RECORD_ATTACHED] = { .tag = "A", NO_FIELDS },
	[HT_RECORD_SAMPLE] = { .tag = "#sample", FIELDS(
		NUMBER(sample_bytes, "a sampling interval", HT_MAX_AMOUNT)) },
	[HT_RECORD_ALLOCATOR] = { .tag = "#allocator", FIELDS(TEXT(allocator)) },

	[HT_RECORD_PART] = { .tag = "#part", FIELDS(
		NUMBER(part.number, "a part's number", UINT32_MAX),
		NUMBER(part.start_ms, "a time", HT_MAX_AMOUNT >> 16)) },
	[HT_RECORD_RESTATED] = { .tag = "#restated", NO_FIELDS },

	[HT_RECORD_STRING] = { .tag = "s", FIELDS(
		FIELD(STRING, string, "a string's length")), HT_SERIES_STRINGS },
	[HT_RECORD_MODULE] = { .tag = "#module", FIELDS(
		ADDRESS(module.start),
		ADDRESS(module.end),
		ADDRESS(module.bias),
		FIELD(IDENTITY, module.identity, "a build id"),
		TEXT(module.path)) },
	[HT_RECORD_UNLOAD] = { .tag = "#unload", FIELDS(ADDRESS(unload_start)) },
	[HT_RECORD_UNNAMED] = { .tag = "#unnamed", NO_FIELDS },
	[HT_RECORD_INFERRED] = { .tag = "#inferred", NO_FIELDS },
	[HT_RECORD_IP] = { .tag = "i", FIELDS(
		ADDRESS(ip.address),
		INDEX(ip.module, "a string index", STRINGS),
		FIELD(FRAMES, ip.frames, "a string index")), HT_SERIES_IPS },
	[HT_RECORD_ALIAS] = { .tag = "#alias", FIELDS(TEXT(alias)) },
	[HT_RECORD_LATE_NAME] = { .tag = "#late-name", FIELDS(
		INDEX(late_name.ip, "an address index", IPS),
		TEXT(late_name.function)) },
	[HT_RECORD_TRACE] = { .tag = "t", FIELDS(
		INDEX(trace.ip, "an address index", IPS),
		TRACE(trace.parent)), HT_SERIES_TRACES },

	[HT_RECORD_ALLOCATION_INFO] = { .tag = "a", FIELDS(
		NUMBER(allocation_info.size, "a size", HT_MAX_AMOUNT),
		TRACE(allocation_info.trace),
		NUMBER(allocation_info.requested, "a requested size", HT_MAX_AMOUNT, ADDED)),
		HT_SERIES_ALLOCATION_INFOS },
	[HT_RECORD_REALLOC] = { .tag = "#realloc", NO_FIELDS },
	[HT_RECORD_ALLOCATION] = { .tag = "+", FIELDS(
		INDEX(allocation.info, "an allocation index", ALLOCATION_INFOS),
		EVENT_FIELD(THREAD, allocation.thread)) },
	[HT_RECORD_RELEASE] = { .tag = "-", FIELDS(
		INDEX(release.info, "an allocation index", ALLOCATION_INFOS),
		EVENT_FIELD(NUMBER, release.age),
		EVENT_FIELD(THREAD, release.thread),
		EVENT_FIELD(OWNER, release.owner),
		EVENT_FIELD(NUMBER, release.temporary)) },
	[HT_RECORD_SIZE] = { .tag = "#size", FIELDS(NUMBER(true_size, "a size", HT_MAX_AMOUNT)) },

	[HT_RECORD_TIME] = { .tag = "c", FIELDS(NUMBER(time_ms, "a time", HT_MAX_AMOUNT >> 16)) },
	[HT_RECORD_RSS] = { .tag = "R", FIELDS(
		FIELD(PAGES, rss_pages, "a count of pages", .most = HT_MAX_AMOUNT)) },
	[HT_RECORD_MARK] = { .tag = "#mark", FIELDS(TEXT(mark)) },

	[HT_RECORD_THREAD] = { .tag = "#thread", FIELDS(
		THREAD(thread.thread),
		NUMBER(thread.tid, "a thread's id", UINT32_MAX),
		NUMBER(thread.creator, "a creating thread", UINT32_MAX, HT_FIELD_OPTIONAL),
		TRACE(thread.trace, HT_FIELD_OPTIONAL)) },
	[HT_RECORD_THREAD_NAME] = { .tag = "#thread-name", FIELDS(
		THREAD(thread_name.thread),
		TEXT(thread_name.name)) },
	[HT_RECORD_THREAD_END] = { .tag = "#thread-end", FIELDS(THREAD(thread_end)) },
	[HT_RECORD_STACK] = { .tag = "#stack", FIELDS(
		THREAD(stack.thread),
		NUMBER(stack.size, "a stack's size", HT_MAX_AMOUNT)) },
	[HT_RECORD_STACK_USED] = { .tag = "#stack-used", FIELDS(
		THREAD(stack_used.thread),
		NUMBER(stack_used.bytes, "a stack's depth", HT_MAX_AMOUNT),
		CHOICE(stack_used.bound, bounds, HT_BOUND_ABOUT)) },

	[HT_RECORD_MAP] = { .tag = "#map", FIELDS(
		PAGE_RANGE(map.start, map.size),
		NUMBER(map.protection, "a protection", UINT8_MAX),
		CHOICE(map.kind, mapping_kinds, HT_MAPPING_ANONYMOUS),
		TRACE(map.trace),
		THREAD(map.thread),
		TEXT(map.name, HT_FIELD_OMITTED_IF_ZERO)) },
	[HT_RECORD_UNMAP] = { .tag = "#unmap", FIELDS(
		PAGE_RANGE(unmap.start, unmap.size),
		UNCHECKED(unmap.trace)) },
	[HT_RECORD_PROTECT] = { .tag = "#protect", FIELDS(
		UNCHECKED(protect.start),
		UNCHECKED(protect.size),
		UNCHECKED(protect.protection),
		UNCHECKED(protect.trace)) },
	[HT_RECORD_DISCARD] = { .tag = "#discard", FIELDS(
		UNCHECKED(discard.start),
		UNCHECKED(discard.size),
		UNCHECKED(discard.trace)) },
	[HT_RECORD_PAGES] = { .tag = "#pages", FIELDS(
		CHOICE(pages, coverages, HT_COVERAGE_INTERPOSED)) },

	[HT_RECORD_AREA] = { .tag = "#area", FIELDS(
		CHOICE(area.kind, mapping_kinds, HT_MAPPING_ANONYMOUS),
		TRACE(area.trace),
		TEXT(area.name, HT_FIELD_OMITTED_IF_ZERO)), HT_SERIES_AREAS },
	[HT_RECORD_USAGE] = { .tag = "#usage", FIELDS(
		INDEX(usage.area, "an area", AREAS),
		FOOTPRINT(usage.reserved, usage.accessible, usage.resident)) },
	[HT_RECORD_MEMORY] = { .tag = "#memory", FIELDS(
		FOOTPRINT(memory.reserved, memory.accessible, memory.resident),
		NUMBER(memory.live, "live bytes", HT_MAX_AMOUNT)) },
	[HT_RECORD_UNSAMPLED] = { .tag = "#unsampled", FIELDS(TEXT(unsampled)) },

	[HT_RECORD_SCAN] = { .tag = "#scan", FIELDS(
		CHOICE(scan.cause, scan_causes, HT_SCAN_ON_REQUEST),
		NUMBER(scan.pause_us, "a pause", HT_MAX_AMOUNT),
		BLOCK_SUM(scan.live.bytes, scan.live.blocks)) },
	[HT_RECORD_UNREACHABLE] = { .tag = "#unreachable", FIELDS(
		TRACE(unreachable.trace),
		BLOCK_SUM(unreachable.direct.bytes, unreachable.direct.blocks),
		BLOCK_SUM(unreachable.indirect.bytes, unreachable.indirect.blocks)) },
	[HT_RECORD_HOLDER] = { .tag = "#holder", FIELDS(
		CHOICE(holder.kind, root_kinds, HT_ROOT_OTHER),
		NUMBER(holder.is_shared, "a flag", 1),
		THREAD(holder.thread),
		TRACE(holder.trace),
		BLOCK_SUM(holder.held.bytes, holder.held.blocks),
		TEXT(holder.name, HT_FIELD_OMITTED_IF_ZERO)) },
	[HT_RECORD_HELD] = { .tag = "#held", FIELDS(
		NUMBER(held.depth, "a depth", UINT8_MAX),
		TRACE(held.trace),
		BLOCK_SUM(held.held.bytes, held.held.blocks),
		BLOCK_SUM(held.own.bytes, held.own.blocks)) },
	[HT_RECORD_SCAN_END] = { .tag = "#scan-end", NO_FIELDS },
	[HT_RECORD_UNSCANNED] = { .tag = "#unscanned", FIELDS(
		CHOICE(unscanned.cause, scan_causes, HT_SCAN_ON_REQUEST),
		TEXT(unscanned.reason)) },

	[HT_RECORD_WARNING] = { .tag = "#warning", FIELDS(TEXT(warning)) },
	[HT_RECORD_LOST] = { .tag = "#lost", FIELDS(
		NUMBER(lost_events, "a count", HT_MAX_AMOUNT >> 16)) },
	[HT_RECORD_CHILDREN] = { .tag = "#children", FIELDS(
		NUMBER(children.count, "a count", UINT32_MAX),
		UNCHECKED(children.followed)) },
	[HT_RECORD_VERIFIED] = { .tag = "#verified", FIELDS(
		UNCHECKED(verified.compared),
		UNCHECKED(verified.differing)) },
	[HT_RECORD_END] = { .tag = "#end", FIELDS(FIELD(WORD, end, NULL)) },

	[HT_RECORD_RAW_EXECUTABLE] = { .tag = "x", FIELDS(
		FIELD(PATH, raw_executable, "a path's length")) },
	[HT_RECORD_RAW_MODULE] = { .tag = "m", FIELDS(
		FIELD(MODULE_NAME, raw_module.name, "a path's length"),
		ADDRESS(raw_module.bias),
		FIELD(SEGMENTS, raw_module.segments, "a segment")) },
	[HT_RECORD_RAW_TRACE] = { .tag = "t", FIELDS(
		ADDRESS(raw_trace.address),
		NUMBER(raw_trace.parent, "a stack index", UINT64_MAX)) },
	[HT_RECORD_RAW_ALLOCATION] = { .tag = "+", FIELDS(
		NUMBER(raw_allocation.size, "a size", UINT64_MAX),
		NUMBER(raw_allocation.trace, "a stack index", UINT32_MAX),
		ADDRESS(raw_allocation.pointer)) },
	[HT_RECORD_RAW_RELEASE] = { .tag = "-", FIELDS(ADDRESS(raw_release_pointer)) },
};
/* clang-format on */
