/*
 * A stack as heaptrack_print lists it: without operator new, up to a function such as main, and
 * with recursion left as it is. Crates collapse as in every other output.
 */
#pragma once

#include "analyzer/fold/folding.h"

struct ht_backtrace_frame {
	const struct ht_ip *ip; /* This and the next are NULL for a run of collapsed crates. */
	const struct ht_frame *frame;
	uint32_t collapsed; /* Its span. */
};

/* Set folding and zero the rest. */
struct ht_backtrace {
	struct ht_folding *folding;
	HT_ARRAY(struct ht_backtrace_frame) frames; /* Innermost first. */
	struct ht_index_map names;		    /* From the table's strings to those shown. */
};

/* Stops soon after it has `most` frames. */
void ht_backtrace_read(struct ht_backtrace *backtrace, uint32_t trace, size_t most);
/* Empty if the frame has no symbol. */
const char *ht_backtrace_name(struct ht_backtrace *backtrace,
			      const struct ht_backtrace_frame *frame);
void ht_backtrace_deinit(struct ht_backtrace *backtrace);
