/* pprof's format: the Profile message of its profile.proto, gzipped, written as it is made. */
#define ZLIB_CONST
#include <sys/param.h>
#include <zlib.h>

#include "analyzer/base/times.h"
#include "analyzer/report/format.h"

/* Field numbers. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT = 2,
	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_STRING = 2,
	ANY_ID = 1,
	MAPPING_FILENAME = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	LOCATION_MAPPING_ID = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION_ID = 1,
	LINE_LINE = 2,
	FUNCTION_NAME = 2,
	FUNCTION_FILENAME = 4,
};

enum {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2,
	CHUNK_BYTES = 32 << 10,
	GZIP_HEADER = 16,
	DEFAULT_MEMORY_LEVEL = 8,
	/* What a frame of a sample takes: a few bytes here, but more in the reader's memory. */
	FRAME_BYTES = 8
};

/* Where Go's heap profiles have the same figure, it has their name. */
static const char *const sample_types[HT_COST_COUNT] = {
	[HT_COST_PEAK] = "peak_space",
	[HT_COST_ALLOCATIONS] = "alloc_objects",
	[HT_COST_ALLOCATED] = "alloc_space",
	[HT_COST_TEMPORARY] = "temporary_objects",
	[HT_COST_TEMPORARY_BYTES] = "temporary_space",
	[HT_COST_LEAKED] = "inuse_space",
	[HT_COST_UNREACHABLE] = "unreachable_space",
};

struct live_objects {
	int64_t own;
	int64_t below;
};

struct pprof_writer {
	struct ht_report *report;
	z_stream gzip;
	struct ht_text profile; /* What is not yet compressed. */
	struct ht_text message;
	struct ht_text inner;
	struct ht_interner strings;
	struct ht_index_map mappings;  /* A mapping's id is the string of its file. */
	struct ht_index_map functions; /* By name and file. */
	bool *has_location;	       /* A location's id is its span. */
	HT_ARRAY(uint32_t) path;
	struct ht_text label; /* The host, which every sample has. */

	struct live_objects *objects; /* By node. */
	/* For the last row of each depth: the live objects below it that no row has had yet. */
	HT_ARRAY(int64_t) unclaimed;
};

static void put_varint(struct ht_text *out, uint64_t value)
{
	char bytes[10];
	size_t length = 0;
	for (; value >= 0x80; value >>= 7)
		bytes[length++] = (char)(value | 0x80);
	bytes[length++] = (char)value;
	ht_text_append(out, bytes, length);
}

static void put_number(struct ht_text *out, unsigned field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_NUMBER);
	put_varint(out, value);
}

static void put_bytes(struct ht_text *out, unsigned field, struct ht_slice bytes)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, bytes.length);
	ht_text_append(out, bytes.bytes, bytes.length);
}

/* Empties the message. */
static void put_message(struct ht_text *out, unsigned field, struct ht_text *message)
{
	put_bytes(out, field, (struct ht_slice){ ht_text_string(message), message->length });
	message->length = 0;
}

static void compress_pending(struct pprof_writer *writer, int flush)
{
	writer->gzip.next_in = (const Bytef *)ht_text_string(&writer->profile);
	writer->gzip.avail_in = (uInt)writer->profile.length;
	do {
		Bytef chunk[CHUNK_BYTES];
		writer->gzip.next_out = chunk;
		writer->gzip.avail_out = sizeof(chunk);
		deflate(&writer->gzip, flush);
		fwrite(chunk, 1, sizeof(chunk) - writer->gzip.avail_out, writer->report->out);
	} while (!writer->gzip.avail_out);
	writer->gzip.next_out = NULL;
	writer->profile.length = 0;
}

static uint32_t string_index(struct pprof_writer *writer, const char *string)
{
	size_t known = writer->strings.entries.count;
	uint32_t index = ht_intern_string(&writer->strings, string);
	if (index > known)
		put_bytes(&writer->profile, PROFILE_STRING_TABLE, ht_slice_of(string));
	return index;
}

static uint32_t mapping_id(struct pprof_writer *writer, const char *module)
{
	uint32_t id = string_index(writer, module);
	if (!id || ht_index_map_get(&writer->mappings, id))
		return id;
	ht_map_put(&writer->mappings, id, 1);
	put_number(&writer->message, ANY_ID, id);
	put_number(&writer->message, MAPPING_FILENAME, id);
	put_number(&writer->message, MAPPING_HAS_FUNCTIONS, true);
	put_message(&writer->profile, PROFILE_MAPPING, &writer->message);
	return id;
}

static uint32_t function_id(struct pprof_writer *writer, const struct ht_span *span)
{
	uint32_t name = string_index(writer, span->name);
	struct ht_string_pool *strings = writer->report->folding->strings;
	struct ht_text marked = { 0 };
	ht_text_printf(&marked, "%s%s", span->file, ht_span_mark(span));
	uint32_t pooled = ht_pool_add(strings, ht_slice_of(ht_text_string(&marked)));
	ht_text_deinit(&marked);
	uint32_t file = string_index(writer, ht_pool_string(strings, pooled));
	if (!ht_index_map_get(&writer->functions, ht_pair(name, file))) {
		ht_map_put(&writer->functions, ht_pair(name, file), writer->functions.count + 1);
		put_number(&writer->message, ANY_ID, writer->functions.count);
		put_number(&writer->message, FUNCTION_NAME, name);
		put_number(&writer->message, FUNCTION_FILENAME, file);
		put_message(&writer->profile, PROFILE_FUNCTION, &writer->message);
	}
	return ht_index_map_get(&writer->functions, ht_pair(name, file));
}

static void put_location(struct pprof_writer *writer, uint32_t index)
{
	const struct ht_span *span = ht_span_at(writer->report->folding, index);
	uint32_t mapping = mapping_id(writer, span->module);
	put_number(&writer->inner, LINE_FUNCTION_ID, function_id(writer, span));
	put_number(&writer->inner, LINE_LINE, span->line);
	put_number(&writer->message, ANY_ID, index);
	put_number(&writer->message, LOCATION_MAPPING_ID, mapping);
	put_message(&writer->message, LOCATION_LINE, &writer->inner);
	put_message(&writer->profile, PROFILE_LOCATION, &writer->message);
	writer->has_location[index] = true;
}

static int count_sample_types(const struct pprof_writer *writer)
{
	return writer->report->options->cost == HT_COST_UNREACHABLE ? HT_COST_COUNT
								    : HT_EVENT_COST_COUNT;
}

static struct live_objects *count_objects(const struct ht_tree *tree,
					  const struct ht_stacks *stacks,
					  const uint32_t *nodes_of_stacks)
{
	struct live_objects *objects = ht_new(struct live_objects, tree->nodes.count);
	for (size_t i = 0; i < stacks->count; i++)
		objects[nodes_of_stacks[i]].own += stacks->items[i].blocks.live;
	for (size_t i = tree->nodes.count; i-- > 1;)
		objects[tree->nodes.items[i].parent].below += objects[i].own + objects[i].below;
	return objects;
}

/* A remainder comes after its siblings, and has what they have left. */
static int64_t claim_objects(struct pprof_writer *writer, const struct ht_row *row)
{
	writer->unclaimed.count = row->depth;
	if (row->pooled)
		return *ht_last(&writer->unclaimed);
	struct live_objects objects = writer->objects[row->node];
	if (row->depth)
		*ht_last(&writer->unclaimed) -= objects.own + objects.below;
	ht_push(&writer->unclaimed, objects.below);
	return objects.own;
}

static void put_row(void *context, const struct ht_row *row)
{
	struct pprof_writer *writer = context;
	int64_t objects = claim_objects(writer, row);
	if (!row->depth)
		return;
	if (!writer->has_location[row->span])
		put_location(writer, row->span);
	writer->path.count = row->depth - 1;
	ht_push(&writer->path, row->span);
	if (ht_costs_are_zero(&row->self))
		return;
	for (size_t i = writer->path.count; i-- > 0;)
		put_varint(&writer->inner, writer->path.items[i]);
	put_message(&writer->message, SAMPLE_LOCATION_ID, &writer->inner);
	for (int cost = 0; cost < count_sample_types(writer); cost++)
		put_varint(&writer->inner, (uint64_t)row->self.of[cost]);
	put_varint(&writer->inner, (uint64_t)objects);
	put_message(&writer->message, SAMPLE_VALUE, &writer->inner);
	ht_text_append(&writer->message, ht_text_string(&writer->label), writer->label.length);
	put_message(&writer->profile, PROFILE_SAMPLE, &writer->message);
	if (writer->profile.length > CHUNK_BYTES)
		compress_pending(writer, Z_NO_FLUSH);
}

static void put_value_type(struct pprof_writer *writer, unsigned field, const char *type,
			   bool is_bytes)
{
	put_number(&writer->message, VALUE_TYPE_TYPE, string_index(writer, type));
	put_number(&writer->message, VALUE_TYPE_UNIT,
		   string_index(writer, is_bytes ? "bytes" : "count"));
	put_message(&writer->profile, field, &writer->message);
}

/* What a store of profiles files them by. */
static void put_origin(struct pprof_writer *writer)
{
	const struct ht_profile *profile = writer->report->profile;
	struct ht_text *out = &writer->profile;
	if (profile->wall_ms)
		put_number(out, PROFILE_TIME_NANOS,
			   (uint64_t)(profile->wall_ms + profile->start_ms) * HT_NS_IN_MS);
	if (!profile->is_diff)
		put_number(out, PROFILE_DURATION_NANOS,
			   (uint64_t)(profile->totals.runtime_ms - profile->start_ms) *
				   HT_NS_IN_MS);
	put_value_type(writer, PROFILE_PERIOD_TYPE, "space", true);
	put_number(out, PROFILE_PERIOD, (uint64_t)MAX(profile->sample_bytes, 1));
	if (!profile->host)
		return;
	put_number(&writer->message, LABEL_KEY, string_index(writer, "host"));
	put_number(&writer->message, LABEL_STRING,
		   string_index(writer, ht_profile_string(profile, profile->host)));
	put_message(&writer->label, SAMPLE_LABEL, &writer->message);
}

static void put_header(struct pprof_writer *writer)
{
	const struct ht_profile *profile = writer->report->profile;
	struct ht_text *out = &writer->profile;
	put_bytes(out, PROFILE_STRING_TABLE, ht_slice_of(""));
	for (int cost = 0; cost < count_sample_types(writer); cost++)
		put_value_type(writer, PROFILE_SAMPLE_TYPE, sample_types[cost],
			       ht_cost_infos[cost].is_bytes);
	put_value_type(writer, PROFILE_SAMPLE_TYPE, "inuse_objects", false);
	put_number(out, PROFILE_DEFAULT_SAMPLE_TYPE,
		   string_index(writer, sample_types[writer->report->options->cost]));
	put_origin(writer);
	if (profile->command)
		put_number(out, PROFILE_COMMENT,
			   string_index(writer, ht_profile_string(profile, profile->command)));
	ht_for_each (line, &profile->scope)
		put_number(out, PROFILE_COMMENT, string_index(writer, *line));
	ht_for_each (warning, &profile->warnings)
		put_number(out, PROFILE_COMMENT, string_index(writer, *warning));
}

static size_t frame_bytes(const struct ht_span *span)
{
	(void)span;
	return FRAME_BYTES;
}

static struct ht_error *write_pprof(struct ht_report *report)
{
	struct ht_tree tree;
	const struct ht_stacks *stacks = &report->profile->stacks;
	HT_AUTO_FREE uint32_t *nodes_of_stacks = ht_new(uint32_t, stacks->count);
	struct ht_pruning pruning = ht_pruning_by_share(
		stacks, ~0u, MAX(report->options->threshold, 0), report->options->cost);
	pruning.depth = report->options->depth;
	ht_tree_init_top_down(&tree, report->folding, stacks, &pruning, nodes_of_stacks);
	pruning = ht_report_export_pruning(report, &tree, ~0u, frame_bytes);
	struct pprof_writer writer = { .report = report,
				       .objects = count_objects(&tree, stacks, nodes_of_stacks),
				       .has_location = ht_new(bool, report->folding->spans.count) };
	ht_must(deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_HEADER + MAX_WBITS,
			     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
	put_header(&writer);
	ht_tree_walk(&tree, &pruning, put_row, &writer);
	compress_pending(&writer, Z_FINISH);

	deflateEnd(&writer.gzip);
	ht_text_deinit(&writer.profile);
	ht_text_deinit(&writer.message);
	ht_text_deinit(&writer.inner);
	ht_interner_deinit(&writer.strings);
	ht_index_map_deinit(&writer.mappings);
	ht_index_map_deinit(&writer.functions);
	free(writer.has_location);
	free(writer.path.items);
	ht_text_deinit(&writer.label);
	free(writer.objects);
	free(writer.unclaimed.items);
	ht_tree_deinit(&tree);
	return NULL;
}

const struct ht_format ht_pprof_format = {
	.name = "pprof",
	.file_names = "*.pprof *.pb.gz *.pprof.gz *.prof",
	.write = write_pprof,
	.is_binary = true,
};
