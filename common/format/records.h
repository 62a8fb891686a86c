/*
 * The records of a recording, as C types. heaptrace-format(5) says what each one means; emit.h
 * turns them into lines, and decode.h turns lines back into them.
 *
 * To add a record, give it a type and a member of struct ht_record here, a row in table.c and an
 * entry in the manual page, in the same order. A member's fields are in the order that they have in
 * the line.
 *
 * Every number is a uint64_t. The table states each one's limit, which the decoder enforces, so
 * the user of a decoded record may narrow it accordingly. A record owns nothing that it points to.
 */
#pragma once

#include <stdint.h>

#include "common/format/memory_words.h"
#include "common/format/scan_words.h"
#include "common/format/slice.h"

enum ht_record_type {
	HT_RECORD_VERSION,
	HT_RECORD_EXTENSIONS,
	HT_RECORD_COMMAND,
	HT_RECORD_SYSTEM,
	HT_RECORD_PROCESS,
	HT_RECORD_RUN,
	HT_RECORD_CLOCK,
	HT_RECORD_DATE,
	HT_RECORD_SUPPRESSION,
	HT_RECORD_ATTACHED,
	HT_RECORD_SAMPLE,
	HT_RECORD_ALLOCATOR,

	HT_RECORD_PART,
	HT_RECORD_RESTATED,

	HT_RECORD_STRING,
	HT_RECORD_MODULE,
	HT_RECORD_UNLOAD,
	HT_RECORD_UNNAMED,
	HT_RECORD_INFERRED,
	HT_RECORD_IP,
	HT_RECORD_ALIAS,
	HT_RECORD_LATE_NAME,
	HT_RECORD_TRACE,

	HT_RECORD_ALLOCATION_INFO,
	HT_RECORD_REALLOC,
	HT_RECORD_ALLOCATION,
	HT_RECORD_RELEASE,
	HT_RECORD_SIZE,

	HT_RECORD_TIME,
	HT_RECORD_RSS,
	HT_RECORD_MARK,

	HT_RECORD_THREAD,
	HT_RECORD_THREAD_NAME,
	HT_RECORD_THREAD_END,
	HT_RECORD_STACK,
	HT_RECORD_STACK_USED,

	HT_RECORD_MAP,
	HT_RECORD_UNMAP,
	HT_RECORD_PROTECT,
	HT_RECORD_DISCARD,
	HT_RECORD_PAGES,

	HT_RECORD_AREA,
	HT_RECORD_USAGE,
	HT_RECORD_MEMORY,
	HT_RECORD_UNSAMPLED,

	HT_RECORD_SCAN,
	HT_RECORD_UNREACHABLE,
	HT_RECORD_HOLDER,
	HT_RECORD_HELD,
	HT_RECORD_SCAN_END,
	HT_RECORD_UNSCANNED,

	HT_RECORD_WARNING,
	HT_RECORD_LOST,
	HT_RECORD_CHILDREN,
	HT_RECORD_VERIFIED,
	HT_RECORD_END,

	/* These occur only in the raw streams of heaptrack's tracer. */
	HT_RECORD_RAW_EXECUTABLE,
	HT_RECORD_RAW_MODULE,
	HT_RECORD_RAW_TRACE,
	HT_RECORD_RAW_ALLOCATION,
	HT_RECORD_RAW_RELEASE,

	/* Not a record: the number of types, and the type of a line whose tag is in no row. */
	HT_RECORD_UNKNOWN
};

static inline bool ht_record_is_raw(enum ht_record_type type)
{
	return type >= HT_RECORD_RAW_EXECUTABLE && type < HT_RECORD_UNKNOWN;
}

/* The words of an `#end` record. A later version may add others. */
#define HT_END_EXIT "exit"
#define HT_END_EXEC "exec"
#define HT_END_DETACH "detach"
#define HT_END_KILLED "killed"
#define HT_END_ROTATION "rotation"

struct ht_version_record {
	uint64_t tool;
	uint64_t format;
};

struct ht_system_record {
	uint64_t page_size;
	uint64_t pages;
};

struct ht_process_record {
	uint64_t pid;
	struct ht_slice host;
};

struct ht_part_record {
	uint64_t number;
	uint64_t start_ms;
};

/* What tells one build of a module from another. */
struct ht_module_identity {
	const uint8_t *build_id;
	size_t build_id_size;
	uint64_t load_size; /* Recorded only if there is no build id. 0 if it is unknown. */
};

struct ht_module_record {
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	struct ht_module_identity identity;
	struct ht_slice path;
};

/* function and file are numbers of strings, or 0. A line above INT32_MAX is decoded as 0. */
struct ht_frame_fields {
	uint64_t function;
	uint64_t file;
	uint64_t line;
};

struct ht_frame_list {
	const struct ht_frame_fields *items; /* The innermost frame is first. */
	size_t count;
};

struct ht_ip_record {
	uint64_t address;
	uint64_t module;
	struct ht_frame_list frames;
};

struct ht_late_name_record {
	uint64_t ip;
	struct ht_slice function;
};

struct ht_trace_record {
	uint64_t ip;
	uint64_t parent;
};

struct ht_allocation_info_record {
	uint64_t size;
	uint64_t trace;
	uint64_t requested; /* 0 unless allocations were sampled. */
};

/* Either `+`, which has only info and thread, or `-`. The decoder fills in omitted threads. */
struct ht_event_record {
	uint64_t info;
	uint64_t age;
	uint64_t thread;
	uint64_t owner;
	uint64_t temporary;
};

struct ht_thread_record {
	uint64_t thread;
	uint64_t tid;
	uint64_t creator;
	uint64_t trace;
};

struct ht_thread_name_record {
	uint64_t thread;
	struct ht_slice name;
};

struct ht_stack_record {
	uint64_t thread;
	uint64_t size;
};

struct ht_stack_used_record {
	uint64_t thread;
	uint64_t bytes;
	enum ht_bound bound;
};

struct ht_map_record {
	uint64_t start;
	uint64_t size;
	uint64_t protection;
	enum ht_mapping_kind kind;
	uint64_t trace;
	uint64_t thread;
	struct ht_slice name; /* Empty if it has none. */
};

/* Either `#unmap` or `#discard`. */
struct ht_page_range_record {
	uint64_t start;
	uint64_t size;
	uint64_t trace;
};

struct ht_protect_record {
	uint64_t start;
	uint64_t size;
	uint64_t protection;
	uint64_t trace;
};

struct ht_area_record {
	enum ht_mapping_kind kind;
	uint64_t trace;
	struct ht_slice name; /* Empty if it has none. */
};

struct ht_usage_record {
	uint64_t area;
	uint64_t reserved;
	uint64_t accessible;
	uint64_t resident;
};

struct ht_memory_record {
	uint64_t reserved;
	uint64_t accessible;
	uint64_t resident;
	uint64_t live;
};

struct ht_block_sum {
	uint64_t bytes;
	uint64_t blocks;
};

struct ht_scan_record {
	enum ht_scan_cause cause;
	uint64_t pause_us;
	struct ht_block_sum live;
};

struct ht_unreachable_record {
	uint64_t trace;
	struct ht_block_sum direct;
	struct ht_block_sum indirect;
};

struct ht_holder_record {
	enum ht_root_kind kind;
	uint64_t is_shared;
	uint64_t thread;
	uint64_t trace;
	struct ht_block_sum held;
	struct ht_slice name; /* Empty if it has none. */
};

struct ht_held_record {
	uint64_t depth;
	uint64_t trace;
	struct ht_block_sum held;
	struct ht_block_sum own;
};

struct ht_unscanned_record {
	enum ht_scan_cause cause;
	struct ht_slice reason;
};

struct ht_children_record {
	uint64_t count;
	uint64_t followed;
};

struct ht_verified_record {
	uint64_t compared;
	uint64_t differing;
};

struct ht_segment_fields {
	uint64_t address; /* Without the module's bias. */
	uint64_t size;
};

struct ht_segment_list {
	const struct ht_segment_fields *items;
	size_t count;
};

/* Two names of a raw module are special. */
#define HT_RAW_MODULE_RESET "-"	     /* Forget every module. No other field follows. */
#define HT_RAW_MODULE_EXECUTABLE "x" /* The file that the `x` record names. */

struct ht_raw_module_record {
	struct ht_slice name;
	uint64_t bias;
	struct ht_segment_list segments;
};

struct ht_raw_trace_record {
	uint64_t address;
	uint64_t parent;
};

struct ht_raw_allocation_record {
	uint64_t size;
	uint64_t trace;
	uint64_t pointer;
};

/*
 * HT_RECORD_X uses the member x, or the one that has x at the start of its name. A record of one
 * field has no struct of its own, and a few, such as HT_RECORD_ATTACHED, have no field.
 *
 *	(struct ht_record){ HT_RECORD_STACK, .stack = { thread, size } }
 *	(struct ht_record){ HT_RECORD_WARNING, .warning = ht_slice_of(message) }
 */
struct ht_record {
	enum ht_record_type type;
	union {
		struct ht_version_record version;
		uint64_t extensions_version;
		struct ht_slice command;
		struct ht_system_record system;
		struct ht_process_record process;
		uint64_t run_id;
		uint64_t clock_ns;
		uint64_t date_ms;
		struct ht_slice suppression;
		struct ht_slice alias;
		uint64_t sample_bytes;
		struct ht_slice allocator;
		struct ht_part_record part;

		struct ht_slice string;
		struct ht_module_record module;
		uint64_t unload_start;
		struct ht_ip_record ip;
		struct ht_late_name_record late_name;
		struct ht_trace_record trace;

		struct ht_allocation_info_record allocation_info;
		struct ht_event_record allocation;
		struct ht_event_record release;

		uint64_t time_ms;
		uint64_t rss_pages;
		struct ht_slice mark;

		struct ht_thread_record thread;
		struct ht_thread_name_record thread_name;
		uint64_t thread_end;
		struct ht_stack_record stack;
		struct ht_stack_used_record stack_used;

		struct ht_map_record map;
		struct ht_page_range_record unmap;
		struct ht_protect_record protect;
		struct ht_page_range_record discard;
		enum ht_map_coverage pages;

		struct ht_area_record area;
		struct ht_usage_record usage;
		struct ht_memory_record memory;
		struct ht_slice unsampled;

		struct ht_scan_record scan;
		struct ht_unreachable_record unreachable;
		struct ht_holder_record holder;
		struct ht_held_record held;
		struct ht_unscanned_record unscanned;

		struct ht_slice warning;
		uint64_t true_size;
		uint64_t lost_events;
		struct ht_children_record children;
		struct ht_verified_record verified;
		struct ht_slice end;

		struct ht_slice raw_executable;
		struct ht_raw_module_record raw_module;
		struct ht_raw_trace_record raw_trace;
		struct ht_raw_allocation_record raw_allocation;
		uint64_t raw_release_pointer;
	};
};
