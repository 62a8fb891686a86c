#include "analyzer/views/memory_table.h"

#include "analyzer/views/memory_findings.h"

static void add_row(struct ht_memory_table *table, const char *key, const char *label,
		    struct ht_footprint footprint, bool is_part)
{
	ht_push(&table->rows,
		(struct ht_memory_row){
			.footprint = footprint, .key = key, .label = label, .is_part = is_part });
}

/* A large reservation is worth a line even if it is not resident. */
static int64_t weight(const struct ht_memory_row *row)
{
	return row->footprint.resident + row->footprint.reserved / 16;
}

static int heaviest_first(const void *a, const void *b)
{
	const struct ht_memory_row *first = a, *second = b;
	int order = ht_compare(weight(second), weight(first));
	return order ? order : strcmp(first->label, second->label);
}

static struct ht_memory_row part_for(struct ht_folding *folding, const struct ht_memory_area *area)
{
	struct ht_memory_row part = { .key = area->kind == HT_MAPPING_FILE ? "file" : "site",
				      .label = ht_profile_string(folding->profile, area->name),
				      .is_part = true };
	if (area->trace) {
		struct ht_ascent ascent;
		part.span = ht_folding_site(folding, area->trace, &ascent);
		part.label = ht_span_at(folding, part.span)->name;
	} else if (!area->name) {
		part.label = "[no call seen]";
	}
	return part;
}

static void add_parts(struct ht_memory_table *table, struct ht_folding *folding,
		      enum ht_mapping_kind kind, size_t most)
{
	size_t first = table->rows.count;
	struct ht_index_map rows = { 0 };
	ht_for_each (area, &folding->profile->memory.areas) {
		if (area->kind != kind || !area->footprint.reserved)
			continue;
		struct ht_memory_row part = part_for(folding, area);
		uint64_t key = ht_pair(part.span, part.span ? 0 : area->name);
		if (!ht_index_map_get(&rows, key)) {
			ht_push(&table->rows, part);
			ht_map_put(&rows, key, table->rows.count);
		}
		ht_footprint_add(&table->rows.items[ht_index_map_get(&rows, key) - 1].footprint,
				 area->footprint, 1);
	}
	ht_index_map_deinit(&rows);

	size_t count = table->rows.count - first;
	qsort(table->rows.items + first, count, sizeof(*table->rows.items), heaviest_first);
	if (count <= most + 1)
		return;
	struct ht_footprint rest = { 0 };
	while (table->rows.count > first + most)
		ht_footprint_add(&rest, table->rows.items[--table->rows.count].footprint, 1);
	add_row(table, "other", "[other]", rest, true);
}

void ht_memory_table_init(struct ht_memory_table *table, struct ht_folding *folding,
			  size_t most_parts)
{
	const struct ht_memory *memory = &folding->profile->memory;
	const struct ht_footprint *of_kind = memory->reading.of_kind;
	*table = (struct ht_memory_table){ .total = memory->reading.kernel };
	struct ht_heap_split heap = ht_split_heap(&memory->reading);
	add_row(table, "heap", "allocator's heap", heap.all, false);
	add_row(table, "live", "live blocks", heap.live, true);
	ht_last(&table->rows)->is_estimate = folding->profile->sample_bytes != 0;
	add_row(table, "free",
		memory->has_older_heap ? "free, overhead, or blocks older than the recording"
				       : "free or overhead",
		heap.free, true);
	ht_last(&table->rows)->is_estimate = folding->profile->sample_bytes != 0;
	add_row(table, "stacks", "thread stacks", of_kind[HT_MAPPING_STACK], false);
	add_row(table, "anonymous", "other anonymous mappings", of_kind[HT_MAPPING_ANONYMOUS],
		false);
	add_parts(table, folding, HT_MAPPING_ANONYMOUS, most_parts);
	add_row(table, "files", "mapped files and code", of_kind[HT_MAPPING_FILE], false);
	add_parts(table, folding, HT_MAPPING_FILE, most_parts);
	add_row(table, "heaptrace", "heaptrace's own", of_kind[HT_MAPPING_OWN], false);

	struct ht_footprint remainder = table->total;
	for (enum ht_mapping_kind kind = 0; kind < HT_MAPPING_KIND_COUNT; kind++)
		ht_footprint_add(&remainder, of_kind[kind], -1);
	add_row(table, "remainder", "remainder", remainder, false);
	ht_add_memory_findings(folding->profile, &table->findings);
}

void ht_memory_table_deinit(struct ht_memory_table *table)
{
	free(table->rows.items);
	ht_messages_deinit(&table->findings);
}
