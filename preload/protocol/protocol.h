/*
 * All that the shim and the writer share: one memory file, which holds a control block and then the
 * threads' rings. The shim appends events to the rings, and the writer drains them.
 *
 * Every event takes a stamp from one counter before it is published. If event A happens before
 * event B, then A is published before B is stamped. The writer reads the counter, then the rings,
 * and emits the events whose stamps are below that value, in order. If it emits B, then A was
 * already in its ring, so the two are never inverted. An event that turns up later with a lower
 * stamp was still being published meanwhile, so nothing emitted so far can have depended on it.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/format/markers.h"
#include "preload/protocol/doorbell.h"
#include "preload/protocol/entry_search.h"
#include "preload/protocol/scan_request.h"
#include "preload/protocol/zoom.h"

#define HT_PROTOCOL_VERSION 4

/* Tells a program that exec starts which run it belongs to. The shim's run_marker.h has more. */
#define HT_RUN_MARKER_NAME "HEAPTRACE_RUN"
/* Keeps a process untraced, such as the writer when /etc/ld.so.preload names the shim. */
#define HT_RUN_MARKER_OFF HT_RUN_MARKER_NAME "=0:0:"

/* Globs for the names of the programs that are followed as children. */
#define HT_FOLLOW_NAMES_VARIABLE "HEAPTRACE_FOLLOW_NAMES"

enum {
	HT_MAX_FRAMES = 1024,
	HT_MAX_BUILD_ID = 64,
	HT_MAX_NOTE = PATH_MAX + 256,
	HT_SUPPRESSIONS_BYTES = 32 << 10,
	HT_CACHE_LINE = 128, /* Processors fetch lines in pairs. */
};

/* A marker is sent in place of a return address, from which the writer subtracts 1. */
static inline uintptr_t ht_marker_frame(enum ht_marker marker)
{
	return (uintptr_t)marker + 1;
}

/*
 * An event is made of 64-bit words: a header, the words named below, and then `added` return
 * addresses, outermost first. Its stack is the `kept` outermost frames of the ring's previous
 * stack, followed by those. The header holds:
 *
 *     bit 63                      28 27      17 16       6 5     0
 *        | the stamp's low 36 bits  |  added   |   kept   | kind  |
 */
enum ht_event_kind {
	HT_EVENT_NONE,
	HT_EVENT_ALLOC,		    /* address, size, stack */
	HT_EVENT_RESIZED,	    /* The same, and it releases the block of the last intent. */
	HT_EVENT_RELEASE,	    /* address */
	HT_EVENT_RELEASE_TEMPORARY, /* address; only when sampling */
	HT_EVENT_RESIZE_INTENT,	    /* address; other threads may be given it from now on */
	HT_EVENT_RESIZE_OUTCOME,    /* ht_resize_outcome, for the last intent's block */
	HT_EVENT_NOTE,		    /* ht_note_header, payload */
	HT_EVENT_STACK_NOTE,	    /* ht_note_header, payload, stack */
	HT_EVENT_WRAP,		    /* No stamp: the next event is at the ring's start. */
};

enum ht_resize_outcome {
	HT_BLOCK_STAYS,
	HT_BLOCK_IS_GONE,
	HT_BLOCK_WAS_TEMPORARY,
	/* The next two are no resizes. */
	HT_BLOCK_WAS_MISSED,  /* A sample's address has been handed out again. */
	HT_BLOCK_IS_RUNTIMES, /* It is the C or C++ runtime's, and only counts as released. */
};

enum {
	HT_KEPT_SHIFT = 6,
	HT_ADDED_SHIFT = 17,
	HT_STAMP_SHIFT = 28,
	HT_FRAME_COUNT_MASK = 0x7ff
};

static inline uint64_t ht_header(enum ht_event_kind kind, size_t kept, size_t added)
{
	return kind | (uint64_t)kept << HT_KEPT_SHIFT | (uint64_t)added << HT_ADDED_SHIFT;
}

static inline enum ht_event_kind ht_header_kind(uint64_t header)
{
	return header & ((1u << HT_KEPT_SHIFT) - 1);
}

/* The header's stamp minus `stamp`. It is right across wrap-around, while the two are near. */
static inline int64_t ht_header_distance(uint64_t header, uint64_t stamp)
{
	return (int64_t)(header - (stamp << HT_STAMP_SHIFT)) >> HT_STAMP_SHIFT;
}

/* Notes are the rare events. Each kind names its payload. */
enum ht_note_kind {
	HT_NOTE_SPAWN,	       /* ht_thread_note, with the stack of pthread_create */
	HT_NOTE_THREAD_START,  /* ht_thread_note; the ring is that thread's from here on */
	HT_NOTE_THREAD_NESTED, /* The same, for a thread that has had another ring. */
	HT_NOTE_THREAD_NAME,   /* ht_thread_note, for the thread with that tid */
	HT_NOTE_THREAD_STACK,  /* ht_stack_note */
	HT_NOTE_THREAD_END,    /* ht_thread_note */
	HT_NOTE_PAGES,	       /* ht_page_note, with a stack unless it is an intent */
	HT_NOTE_WARNING,       /* text */
	HT_NOTE_ALLOCATOR,     /* text */
	HT_NOTE_MARK,	       /* ht_mark_note, up to the end of its name */
	HT_NOTE_ZOOM,	       /* ht_zoom_note */
};

struct ht_note_header {
	uint32_t kind;
	uint32_t size; /* Of the payload, which is padded to whole words. */
};

struct ht_thread_note {
	uint32_t thread;
	uint32_t tid;
	char name[16];
};

struct ht_mark_note {
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	char name[256];
};

enum ht_stack_origin {
	HT_STACK_UNKNOWN,
	HT_STACK_OF_PROCESS, /* It grows, so it has no bounds, and its size is its limit or 0. */
	HT_STACK_FRESH,
	HT_STACK_TOUCHED, /* Resident in depth before the thread began. */
	HT_STACK_SUPPLIED,
};

struct ht_stack_note {
	uint32_t thread;
	uint32_t origin;
	uint64_t low;
	uint64_t size;
	uint64_t used; /* 0 at the thread's start. */
};

/* As `used`: the writer is to measure it, while the thread waits. */
#define HT_STACK_UNMEASURED UINT64_MAX

enum ht_page_action {
	HT_PAGES_MAP,
	HT_PAGES_BREAK, /* The program break has risen. */
	HT_PAGES_UNMAP,
	HT_PAGES_REMAP_INTENT, /* Before the call, while the old range is surely still there. */
	HT_PAGES_REMAP,
	HT_PAGES_PROTECT,
	HT_PAGES_DISCARD,
	HT_PAGES_LOAD, /* The modules that follow are loaded for this stack. */
};

/*
 * This is published after the call has succeeded. By then another thread may have been given a
 * range that this call released, and may have published its own note first. So `began` and `ended`
 * hold the value of calls_begun before and after the call, and the writer applies a release only to
 * mappings whose call had ended before the release began.
 */
struct ht_page_note {
	uint8_t action;
	uint8_t protection;
	bool is_from_libc;
	uint32_t flags; /* mmap's. */
	uint64_t start;
	uint64_t size;
	uint64_t old_start;
	uint64_t old_size;
	uint64_t began;
	uint64_t ended;
	uint64_t caller;
};

/* The shim advances the head and the writer the tail, in words. They are equal if it is empty. */
struct ht_ring {
	_Alignas(HT_CACHE_LINE) _Atomic uint32_t head;
	_Alignas(HT_CACHE_LINE) _Atomic uint32_t tail;
	_Atomic uint32_t waiting; /* A futex: the thread wants room, and the writer clears it. */
	_Alignas(HT_CACHE_LINE) uint64_t words[];
};

/*
 * Large rings absorb the writer's pauses; small ones keep many threads affordable. They follow the
 * control block in the order in which they are added.
 */
enum {
	HT_CONTROL_BYTES = 192 << 10,
	HT_MAX_RINGS = 1 << 16,
	HT_LARGE_RING_BYTES = 2 << 20,
	HT_SMALL_RING_BYTES = 128 << 10,
};

/* Where a ring lies in the memory file. */
struct ht_ring_place {
	uint64_t offset;
	size_t bytes;
};

/* In words. A cache line stays spare, since the writer may read a little past an event's end. */
static inline uint32_t ht_ring_capacity(struct ht_ring_place place)
{
	return (uint32_t)((place.bytes - sizeof(struct ht_ring) - HT_CACHE_LINE) /
			  sizeof(uint64_t));
}

/* A run is a program, and all that it starts by fork and exec. */
enum ht_role {
	HT_ROLE_FIRST, /* The run's first program. */
	HT_ROLE_EXEC,  /* A later program in the same process. */
	HT_ROLE_CHILD,
};

/* Written by the shim before the writer starts. */
struct ht_start {
	uint32_t role;
	int32_t pid;
	bool attached;
	bool is_forked; /* It has inherited a heap, and not begun with an exec. */
	bool following;
	bool verifying;
	bool follows_pages; /* If so, a first reading is asked for before any stack is sent. */
	uint32_t leaks;	    /* An ht_leaks_setting. */
	uint64_t sample_bytes;
	uint64_t shim_start; /* Its frames are left out of stacks. */
	uint64_t shim_end;
	char program[NAME_MAX + 1];
	uint32_t command_size;
	char command[32 << 10]; /* The arguments, each ending in NUL. */
	char suppressions[HT_SUPPRESSIONS_BYTES];
};

enum {
	HT_MAX_SEGMENTS = 16,
	HT_MODULES_AT_ONCE = 12
};

/* A loaded segment, in whole pages. What follows file_end is zeroed data. */
struct ht_module_segment {
	uint64_t start;
	uint64_t file_end;
	uint64_t end;
	uint8_t protection;
};

struct ht_module_change {
	bool loaded;
	uint8_t build_id_size;
	uint8_t build_id[HT_MAX_BUILD_ID];
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	uint32_t segment_count; /* 0 at an unload, and for what a forked child has inherited. */
	struct ht_module_segment segments[HT_MAX_SEGMENTS];
	char name[PATH_MAX];
};

/* See entry_search.h. The side whose turn it is fills in `step` and what goes with it. */
struct ht_entry_search {
	struct ht_request request;
	uint32_t step;
	uint32_t family;
	union {
		struct ht_module_change module;
		struct ht_entry_candidates candidates;
		struct ht_entry_plan plan;
	};
};

/* What the writer needs to check that no call of a redirected allocator goes unseen. */
struct ht_redirection_checks {
	char allocators[256];		/* For a warning: those that were redirected, if any. */
	_Atomic bool has_unknown_calls; /* A tripwire has been called. */
};

enum ht_page_coverage {
	HT_PAGES_OFF,
	HT_PAGES_INTERPOSED,
	HT_PAGES_ALL, /* glibc's internal calls too. */
};

enum {
	HT_OWN_QUEUE = 512
};

/* An entry in the queue of the shim's own mappings, which it makes where it cannot write notes. */
struct ht_own_mapping {
	_Atomic uint64_t start; /* Stored last, and zeroed by the writer. */
	uint64_t size;
	uint64_t time; /* As a note's `ended`. */
};

struct ht_pages_control {
	_Alignas(HT_CACHE_LINE) _Atomic uint64_t calls_begun;
	_Atomic uint64_t calls_ended; /* Counts a call once its note is published. */
	_Atomic uint32_t coverage;
	_Atomic bool is_overwritten; /* Another library has patched a function that we hook. */
	bool allows_mincore;	     /* Under the seccomp filter that the program started with. */
	/*
	 * A residency reading is asked for at the start, and to measure an ending thread's stack.
	 */
	struct ht_request reading;
	/* If not 0, a reading is also asked for before any release of at least this size. */
	_Atomic uint64_t read_before_bytes;
	_Atomic uint32_t own_claimed;
	_Atomic uint32_t own_taken;
	struct ht_own_mapping own[HT_OWN_QUEUE];
};

enum ht_ending {
	HT_ENDING_KILLED,
	HT_ENDING_EXIT,
	HT_ENDING_EXEC,
	HT_ENDING_DETACH
};

/* Of suppressions that are not known at the start. The shim puts them in ht_start later. */
enum ht_late_suppressions {
	HT_SUPPRESSIONS_NONE,
	HT_SUPPRESSIONS_UNREAD,
	HT_SUPPRESSIONS_READ,
	HT_SUPPRESSIONS_CUT,
};

enum {
	HT_BEAT_MS = 100
};

/* Shows a waiting shim whether the writer is stalled, or only busy. */
struct ht_pulse {
	_Atomic uint32_t beats;	 /* Rises every HT_BEAT_MS, unless the writer is stopped. */
	_Atomic uint32_t writes; /* Rises before and after each write to the recording. */
	bool has_no_beats;	 /* The writer could not start the thread that counts them. */
};

struct ht_control {
	uint32_t version;
	_Alignas(HT_CACHE_LINE) _Atomic uint64_t next_stamp;

	_Alignas(HT_CACHE_LINE) _Atomic uint32_t doorbell; /* A futex that holds an ht_doorbell. */
	_Atomic uint32_t ring_count;
	_Atomic uint32_t ending;      /* What it means if the address space goes away now. */
	_Atomic bool heap_is_partial; /* Some blocks are left out by choice, as in a pause. */
	_Atomic uint64_t lost_events;
	_Atomic uint64_t children;
	_Atomic uint64_t stacks_compared;
	_Atomic uint64_t stacks_differing;
	_Atomic uint32_t late_suppressions;

	/* The writer holds this robust mutex for life, so the kernel marks its death. */
	pthread_mutex_t writer_alive;
	int32_t writer_pid;
	_Atomic uint32_t cores; /* How many the program may keep busy; 0 until the writer knows. */
	bool lacks_robust_mutexes;    /* As under emulation. */
	char failure[PATH_MAX + 256]; /* Why the writer gave up, if it did. */
	struct ht_pulse pulse;
	_Atomic bool is_abandoned; /* The shim has stopped waiting for the writer, and recording. */

	/*
	 * The writer answers each only after it has handled every event stamped before the request.
	 */
	struct ht_request finish;
	struct ht_request change_module;
	uint32_t module_count; /* More than one only for what a forked child has inherited. */
	struct ht_module_change modules[HT_MODULES_AT_ONCE];
	struct ht_entry_search search;
	struct ht_redirection_checks redirection;
	struct ht_pages_control pages;
	struct ht_scan_control scan;
	struct ht_zoom_control zoom;
	/* A bit for each ring, which is set before ring_count includes it. */
	_Atomic uint32_t large_rings[HT_MAX_RINGS / 32];

	struct ht_start start;
	/* The recording's name, for the shim to print; empty if nothing is to be printed. */
	char path[PATH_MAX];
	/*
	 * What a run's writers need to name their files. The shim passes it in, the writer updates
	 * it.
	 */
	char run[3 * PATH_MAX];
};

_Static_assert(sizeof(struct ht_control) <= HT_CONTROL_BYTES, "the control block has outgrown");

static inline bool ht_is_large_ring(const struct ht_control *control, uint32_t index)
{
	return control->large_rings[index / 32] >> index % 32 & 1;
}

static inline void ht_make_ring_large(struct ht_control *control, uint32_t index)
{
	control->large_rings[index / 32] |= 1u << index % 32;
}

static inline struct ht_ring_place ht_ring_place_of(const struct ht_control *control,
						    uint32_t index)
{
	uint64_t large = (uint64_t)__builtin_popcount(control->large_rings[index / 32] &
						      ((1u << index % 32) - 1));
	for (uint32_t i = 0; i < index / 32; i++)
		large += (uint64_t)__builtin_popcount(control->large_rings[i]);
	return (struct ht_ring_place){ HT_CONTROL_BYTES + large * HT_LARGE_RING_BYTES +
					       (index - large) * HT_SMALL_RING_BYTES,
				       ht_is_large_ring(control, index) ? HT_LARGE_RING_BYTES
									: HT_SMALL_RING_BYTES };
}

/* When the owner of a robust mutex dies, the kernel clears its id from the lock word. */
static inline bool ht_alive_mutex_is_held(const struct ht_control *control)
{
	return __atomic_load_n(&control->writer_alive.__data.__lock, __ATOMIC_ACQUIRE) &
	       FUTEX_TID_MASK;
}

/*
 * The writer's arguments are these descriptors, in decimal.
 *
 * The lifeline is a memory file that only the program has mapped for writing. The kernel refuses to
 * seal it against writes while that mapping exists, so the writer learns of the program's end, be
 * it by exit, a signal or exec, when sealing succeeds.
 *
 * An int comes down the `ready` pipe once the writer has started or failed: 0, or an error number.
 */
#define HT_WRITER_ATTACHED_FLAG "attached" /* Follows them if the launcher starts the writer. */
enum {
	HT_FD_SHARED,
	HT_FD_LIFELINE,
	HT_FD_READY,
	HT_FD_PROC,
	HT_FD_COUNT,
	HT_WRITER_FIRST_FD = 3 /* The writer moves them here, in this order. */
};
