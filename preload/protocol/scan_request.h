/* How the shim and the launcher ask the writer to scan for leaks, and what it must know for that.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base/compiler.h"
#include "preload/protocol/request.h"

enum ht_leaks_setting {
	HT_LEAKS_AUTO, /* Scan at exit unless the program is large, and on request. */
	HT_LEAKS_ALWAYS,
	HT_LEAKS_NEVER,
};

#define HT_LEAKS_VARIABLE "HEAPTRACE_LEAKS"
#define HT_LEAKS_FORMS "1, 0 or auto"

static inline bool ht_parse_leaks_setting(const char *text, enum ht_leaks_setting *ret)
{
	static const char *const words[][4] = {
		[HT_LEAKS_AUTO] = { "auto" },
		[HT_LEAKS_ALWAYS] = { "1", "yes", "on", "true" },
		[HT_LEAKS_NEVER] = { "0", "no", "off", "false" },
	};
	for (size_t setting = 0; setting < HT_COUNT(words); setting++) {
		for (size_t i = 0; i < HT_COUNT(words[0]) && words[setting][i]; i++) {
			if (strcmp(text, words[setting][i]) != 0)
				continue;
			*ret = (enum ht_leaks_setting)setting;
			return true;
		}
	}
	return false;
}

enum {
	HT_CALLER_REGISTERS = 17,
	HT_MAX_EARLY_HEAPS = 8,
	HT_MAX_KNOWN_ALLOCATORS = 8,
	HT_MAX_BREAK_PIECES = 32
};

struct ht_address_span {
	uint64_t start;
	uint64_t end;
};

struct ht_break_piece {
	struct ht_address_span span;
	uint64_t caller; /* 0 if the span stands for several. */
};

/* The thread that asks from inside the program. It waits with its signals blocked. */
struct ht_scan_caller {
	_Atomic int32_t tid; /* 0 again if it has given up the wait. */
	bool is_exiting;
	/* As they were before the call, so that the shim's own frames are no roots. */
	uint64_t stack_pointer;
	uint64_t registers[HT_CALLER_REGISTERS];
	uint64_t thread_pointer;
};

/* What the shim knows of the program's memory, and the kernel does not. */
struct ht_scan_hints {
	bool has_untraced_allocator;
	bool uses_pvalloc;	     /* That rounds sizes up to pages. */
	bool has_unseen_glibc_calls; /* A module imports __libc_malloc or the like. */
	bool uses_slack;	     /* A module imports malloc_usable_size. */
	/* The allocator reports a block's move before it makes it, as jemalloc's hooks do. */
	bool reports_moves_early;

	/* The code of the modules in which jemalloc or the like is traced. */
	uint32_t known_allocator_count;
	struct ht_address_span known_allocators[HT_MAX_KNOWN_ALLOCATORS];

	uint64_t fiber_return_address; /* What makecontext puts at the top of a stack, or 0. */
	uint32_t descriptor_bytes;     /* Of glibc's thread descriptor. */
	uint32_t static_tls_bytes;     /* With the descriptor. */
	/* The parts of the shim's own memory that the C library uses. */
	struct ht_address_span private_heap;
	struct ht_address_span environment;
	/* Calls of sbrk and brk, other than those of glibc's malloc. */
	_Atomic uint32_t break_count;
	struct ht_break_piece breaks[HT_MAX_BREAK_PIECES];
	/* What the program's malloc had mapped before mappings were recorded. */
	struct ht_address_span early_heaps[HT_MAX_EARLY_HEAPS];
};

struct ht_scan_result {
	bool is_valid;
	uint64_t pause_us;
	uint64_t time_ms; /* On the recording's clock. */
	uint64_t unreachable_bytes;
	uint64_t unreachable_blocks;
	char obstacle[512]; /* If it is not valid. */
};

/* A request of either side. The result is written before the answer. */
struct ht_scan_request {
	struct ht_request request;
	struct ht_scan_result result;
};

struct ht_scan_control {
	struct ht_scan_request from_shim;
	struct ht_scan_caller caller;
	struct ht_scan_request from_launcher;
	struct ht_scan_hints hints;
	/*
	 * A setuid program would lose its rights if a seized thread ran it. So the writer sets this
	 * and then reads `ending`, and before an exec the shim sets `ending` and then waits until
	 * this is clear. At least one of them sees the other's store.
	 */
	_Atomic uint32_t is_stopping;
};
