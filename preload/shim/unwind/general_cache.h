/* What fast/general_walk.h keeps for one thread buffer. Zero-initialize it. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/base/arch.h"

enum {
	HT_CHECK_GROUP = 4, /* Cached frames are checked this many at a time. */
	HT_FIRST_FRAME_CAPACITY = HT_MAX_FRAMES + 8,
	HT_CHECKS_PER_FRAME = 2, /* On average: a return address and a frame pointer. */
	HT_MAX_OWN_FRAMES = 24
};

/*
 * Where a call is on the stack. `slot` holds its return address. `top` is the word below the
 * caller's stack pointer, and tells calls apart. Without a link register they are the same word.
 */
#if HT_HAS_LINK_REGISTER
#define HT_PLACE_OF_CALL const uintptr_t *slot, *top
#else
#define HT_PLACE_OF_CALL                     \
	union {                              \
		const uintptr_t *slot, *top; \
	}
#endif

/* A word of the stack and what it held. For the inline walk, that is a return address. */
struct ht_cached_frame {
	HT_PLACE_OF_CALL; /* NULL forbids reusing the frame. */
	uintptr_t ip;
};

#if HT_HAS_FAST_WALK
/* A frame of the walk in progress. Its CFA is the next one's `sp`. */
struct ht_general_step {
	uintptr_t sp;
	uintptr_t ip;
	uintptr_t base; /* The value of its layout's base register. */
	uint64_t rule;
};

/* A frame of the previous walk, with all that the walk from there outwards depended on. */
struct ht_known_frame {
	uintptr_t sp;
	uintptr_t ip;
	uintptr_t needed_values; /* A digest of the registers in `needs`. */
	uint32_t check_count;	 /* The checks below this index are its own and its callers'. */
	ht_register_bits needs;
	bool is_unusual;       /* The inline walk would give up, here or further out. */
	bool leaves_own_stack; /* Some of those checks lie outside the thread's own stack. */
};

/* The shim's frames between a hook and the walk. Places are in words from the walk's own sp. */
struct ht_own_frames {
	intptr_t caller_place; /* That of the stack pointer of the hook's caller; 0 if unknown. */
	uint32_t count;
	ht_register_bits saved; /* Those that have a place. */
	intptr_t register_places[HT_IP];
	struct {
		intptr_t place;
		uintptr_t ip;
	} returns[HT_MAX_OWN_FRAMES];
};

struct ht_general_cache {
	/* For this many more usual stacks, the inline walk is not tried. */
	uint32_t stays_for;
	uint32_t depth;
	uint32_t sent;	      /* The previous stack of the ring has the frames below this level. */
	uint32_t outer_count; /* How many outer frames a deep stack keeps; 0 if not worked out. */
	uint32_t rules_epoch;

	/* The arrays below, until a deep stack needs a mapping with larger ones. */
	size_t capacity;
	struct ht_general_step *steps;
	struct ht_known_frame *frames; /* By level. The `ip` of level 0 is a marker, or 0. */
	struct ht_cached_frame *checks;

	struct ht_own_frames own;
	struct ht_known_frame first_frames[HT_FIRST_FRAME_CAPACITY];
	struct ht_cached_frame first_checks[HT_FIRST_FRAME_CAPACITY * HT_CHECKS_PER_FRAME];
};
#endif
