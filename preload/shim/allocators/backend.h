/*
 * A back end knows one kind of allocator. allocators.c shows each loaded module to the back ends in
 * its table, in order, until one recognises it.
 */
#pragma once

#include "preload/shim/allocators/recognition.h"

/* Why an allocator's entry points were not redirected, in words for a warning. */
struct ht_redirection_obstacle {
	const char *cause;
	const char *remedy; /* NULL if it has none of its own. */
};

struct ht_allocator_candidate {
	struct ht_image image;
	bool precedes_shim; /* The loader prefers its malloc to ours. */
	bool has_run;	    /* Other threads may be using it, as after an attach. */
	enum ht_allocator_family family;
	struct ht_jemalloc jemalloc; /* All 0 for another family. */
	struct ht_redirection_obstacle obstacle;
};

enum ht_allocator_verdict {
	HT_ALLOCATOR_NOT_FOUND,
	HT_ALLOCATOR_INTERCEPTED, /* The back end has named it, with ht_name_intercepted(). */
	HT_ALLOCATOR_UNTRACEABLE, /* It has warned, with ht_warn_of_allocator(). */
};

struct ht_allocator_backend {
	/*
	 * Called within the shim's scope, under a lock of the loader's that keeps the module
	 * loaded.
	 */
	enum ht_allocator_verdict (*examine)(struct ht_allocator_candidate *candidate);
	/* Undoes at a detach what would slow the program. May be NULL. */
	void (*stop)(void);
};

extern const struct ht_allocator_backend ht_redirection_backend;
extern const struct ht_allocator_backend ht_jemalloc_backend;
extern const struct ht_allocator_backend ht_shared_library_backend;
extern const struct ht_allocator_backend ht_untraceable_backend;

/* Names the candidate's allocator in the recording, and returns HT_ALLOCATOR_INTERCEPTED. */
enum ht_allocator_verdict ht_name_intercepted(const struct ht_allocator_candidate *candidate);

/* Phrases that the warnings share. */
#define HT_BLOCKS_ARE_MISSING ", so its blocks are missing from this recording; "
#define HT_OR_REPORT_THEM ", or report its blocks through heaptrace.h"
