/* The words of the records that describe mappings and stacks, as heaptrace-format(5) lists them. */
#pragma once

enum ht_mapping_kind {
	HT_MAPPING_HEAP, /* This and the next two are the allocator's. */
	HT_MAPPING_ARENA,
	HT_MAPPING_BLOCK,
	HT_MAPPING_STACK,
	HT_MAPPING_ANONYMOUS,
	HT_MAPPING_FILE,
	HT_MAPPING_OWN,
	HT_MAPPING_KIND_COUNT
};

/* How the recorded depth of a thread's stack relates to the real one. */
enum ht_bound {
	HT_BOUND_ABOUT,
	HT_BOUND_EXACT,
	HT_BOUND_AT_LEAST,
	HT_BOUND_AT_MOST,
	HT_BOUND_COUNT
};

/* What glibc reserves at a time for an arena, on 64-bit processors. */
enum {
	HT_ARENA_BYTES = 64 << 20
};

/* Which calls the `#pages` record says were seen. */
enum ht_map_coverage {
	HT_COVERAGE_ALL,
	HT_COVERAGE_INTERPOSED, /* glibc's internal calls were not. */
	HT_COVERAGE_OVERWRITTEN /* All were, until another library patched glibc's functions. */
};

/* The word that stands for the value in a recording. */
const char *ht_bound_word(enum ht_bound bound);
