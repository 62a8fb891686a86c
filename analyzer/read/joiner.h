/*
 * Makes the parts of a rotated recording read as one. Each part numbers its addresses, stacks and
 * allocation infos afresh. The joiner gives equal ones the same number in every part, so that a
 * block can be allocated in one part and released in another.
 */
#pragma once

#include "analyzer/base/stack_table.h"
#include "common/format/decode_hot.h"

/* Zero-initialise it. */
struct ht_joiner {
	struct ht_interner known_ips; /* A number here is one in the table too. */
	struct ht_index_map known_traces;
	struct ht_index_map known_infos;
	struct ht_index_map large_sizes;
	uint64_t area_count;
	struct ht_text key;

	/* From the current part's numbers to the joined ones. */
	HT_ARRAY(uint32_t) ips;
	HT_ARRAY(uint32_t) traces;
	HT_ARRAY(uint32_t) infos;
	uint64_t earlier_areas;
};

void ht_joiner_begin_part(struct ht_joiner *joiner);
void ht_joiner_deinit(struct ht_joiner *joiner);

/*
 * Each of these takes the part's next definition, and returns whether it is new. The first removes
 * the table's last address again if it is not. The others change its numbers to joined ones.
 */
bool ht_joiner_add_ip(struct ht_joiner *joiner, struct ht_stack_table *table);
bool ht_joiner_add_trace(struct ht_joiner *joiner, struct ht_trace *trace);
bool ht_joiner_add_info(struct ht_joiner *joiner, struct ht_allocation_info_record *info);

void ht_joiner_renumber_events(const struct ht_joiner *joiner, struct ht_heap_event *events,
			       size_t count);
/* For any record but those above. */
void ht_joiner_renumber(struct ht_joiner *joiner, struct ht_record *record);
