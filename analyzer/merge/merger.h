/* Adds and subtracts profiles. Stacks match by their names and lines, whatever the addresses. */
#pragma once

#include "analyzer/profile/profile.h"

/* A warning or a note of some of the parts. */
struct ht_shared_message {
	struct ht_messages *list;
	char *text;
	uint32_t path; /* A string: that of the first part to have it, or 0 if the text tells. */
	uint32_t others;
};

/* Set sum to an empty profile, and zero the rest. */
struct ht_merger {
	struct ht_profile *sum;
	struct ht_interner locations; /* Location N is the sum's ip N. */
	struct ht_index_map traces;   /* By ip and parent. */
	struct ht_index_map stacks;   /* This and the next hold an index plus 1. */
	struct ht_index_map habits;
	struct ht_size_index sizes;
	struct ht_index_map inference; /* From a module's base name to what is known of it. */
	HT_ARRAY(struct ht_shared_message) messages;
	int64_t magnitude;
};

/* Takes the part's timelines. A part with a sign of -1 is the base of a diff, and comes last. */
struct ht_error *ht_merger_add(struct ht_merger *merger, struct ht_profile *part, int sign);
/* Completes the sum, and frees the rest. */
void ht_merger_finish(struct ht_merger *merger);
