/*
 * A residency reading: one measurement, from outside, of what is resident where and of how deep
 * each stack has been touched. It shares nothing with the rest of the writer, so it can run on a
 * thread of its own.
 */
#pragma once

#include "common/proc/maps.h"

#define HT_NO_AREA UINT32_MAX

/* A range that lies within one area and, in the results, within one of the kernel's mappings. */
struct ht_reading_piece {
	uint64_t start;
	uint64_t end;
	uint64_t resident;
	uint32_t area;
	uint32_t entry; /* Its mapping's index in `maps`. */
};

struct ht_stack_probe {
	uint64_t low; /* With `high`, 0 for the process's own stack. */
	uint64_t high;
	uint64_t used; /* The result; 0 if unknown. */
	uint32_t thread;
	bool may_overstate; /* The deepest touch seems to have made a whole huge page resident. */
};

struct ht_reading_job {
	/* These are opened at the start, since they cannot be once the program is undumpable. */
	FILE *maps_file;
	FILE *smaps_file;
	int pagemap_fd;
	int open_errno; /* Why one of them could not be opened, or 0. */
	uint64_t page_size;

	/* The inputs. */
	bool wants_residency;
	HT_ARRAY(struct ht_reading_piece) known; /* The recorded ranges, ascending. */
	HT_ARRAY(struct ht_stack_probe) stacks;

	/* The results. The pieces are the mappings, cut wherever a known range begins or ends. */
	bool succeeded;
	struct ht_maps maps;
	HT_ARRAY(struct ht_reading_piece) pieces;
	uint64_t cost_ns; /* In CPU time. */

	uint64_t pages_left; /* How many more entries of pagemap this reading may read. */
};

void ht_reading_init(struct ht_reading_job *reading, int proc_fd);
void ht_reading_run(struct ht_reading_job *reading);
/* Measures one stack with known bounds. Only this may be called while the reading is running. */
void ht_reading_probe_stack(const struct ht_reading_job *reading, struct ht_stack_probe *probe);
