#include "preload/writer/output/output.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/array.h"
#include "common/format/emit.h"
#include "preload/protocol/doorbell.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/futex.h"
#include "preload/writer/base/journal.h"
#include "preload/writer/base/threads.h"
#include "preload/writer/output/deferred.h"
#include "preload/writer/output/naming.h"

enum {
	CHUNK_BYTES = 256 << 10,
	DEFERRING_CHUNK_BYTES = 768 << 10, /* For about as much text. */
	MAX_CHUNKS = 24,
	MAX_STANDING_BYTES = 128 << 10,
	MAX_MODULES_IN_CHUNK = 64 /* Each holds a descriptor, even if it is unloaded again. */
};

struct text_chunk {
	struct text_chunk *next;
	HT_ARRAY(struct ht_naming_job) jobs;
	size_t module_count;
	uint64_t number; /* From 1, in the order of submission. */
	enum ht_flush flush;
	bool is_pressed;
	bool has_deferred_records;
	bool is_packed;
	struct ht_packing_job packing;
	size_t size;
	char text[DEFERRING_CHUNK_BYTES + HT_HOT_RECORD_ROOM];
};

struct ht_output_queue {
	/* The main thread's. */
	struct text_chunk *filling;
	size_t chunk_count;
	uint64_t submitted_chunks;
	bool has_unflushed_chunks;
	bool uses_packers;
	struct ht_packers packers;
	struct ht_text line;	 /* Scratch space for one record. */
	struct ht_text standing; /* The lines that hold for every later part too. */

	/* The mutex guards these lists. A chunk belongs to the thread that took it off one. */
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct text_chunk *first_full; /* Stays listed while it is being written. */
	struct text_chunk *last_full;
	struct text_chunk *spare;

	/* The doorbell is rung when the first of these reaches the second. */
	_Atomic uint64_t named_chunks;
	_Atomic uint64_t awaited_chunks;
	_Atomic uint32_t *doorbell;

	_Atomic uint64_t queued_bytes; /* Of text. */

	/* The output thread's, or the main thread's while no chunk is full. */
	struct ht_naming_stage naming;
	struct ht_compressor *compressor;
};

static size_t most_text(const struct text_chunk *chunk, size_t size)
{
	return chunk->has_deferred_records ? size * HT_DEFERRED_GROWTH : size;
}

static void write_chunk(struct ht_output_queue *queue, struct text_chunk *chunk)
{
	ht_naming_stage_run(&queue->naming, chunk->jobs.items, chunk->jobs.count,
			    queue->compressor);
	if (++queue->named_chunks == queue->awaited_chunks && ht_doorbell_ring(queue->doorbell))
		ht_futex_wake(queue->doorbell);
	if (chunk->is_packed)
		ht_packers_await(&queue->packers, &chunk->packing);
	if (chunk->is_pressed)
		ht_compressor_note_pressed_text(queue->compressor,
						chunk->is_packed ? chunk->packing.text_size
								 : chunk->size);
	ht_check(chunk->is_packed ? ht_compressor_write_packed(queue->compressor, &chunk->packing)
				  : ht_compressor_write(queue->compressor, chunk->text, chunk->size,
							chunk->flush));
	queue->queued_bytes -= most_text(chunk, chunk->size);
}

static void *write_chunks(void *argument)
{
	struct ht_output_queue *queue = argument;
	pthread_mutex_lock(&queue->mutex);
	for (;;) {
		while (!queue->first_full)
			pthread_cond_wait(&queue->changed, &queue->mutex);
		struct text_chunk *chunk = queue->first_full;
		pthread_mutex_unlock(&queue->mutex);
		write_chunk(queue, chunk);
		pthread_mutex_lock(&queue->mutex);
		queue->first_full = chunk->next;
		chunk->next = queue->spare;
		queue->spare = chunk;
		pthread_cond_broadcast(&queue->changed);
	}
	return NULL;
}

static void begin_chunk(struct ht_output *output)
{
	struct ht_output_queue *queue = output->queue;
	pthread_mutex_lock(&queue->mutex);
	while (!queue->spare && queue->chunk_count == MAX_CHUNKS)
		pthread_cond_wait(&queue->changed, &queue->mutex);
	struct text_chunk *chunk = queue->spare;
	if (chunk)
		queue->spare = chunk->next;
	pthread_mutex_unlock(&queue->mutex);

	if (!chunk) {
		chunk = calloc(1, sizeof(*chunk));
		ht_check_memory(chunk);
		queue->chunk_count++;
	}
	chunk->jobs.count = chunk->module_count = 0;
	chunk->has_deferred_records = false;
	chunk->number = queue->submitted_chunks + 1;
	queue->filling = chunk;
	output->cursor = chunk->text;
	output->limit = chunk->text + CHUNK_BYTES;
}

void ht_output_init(struct ht_output *output)
{
	struct ht_output_queue *queue = calloc(1, sizeof(*queue));
	ht_check_memory(queue);
	pthread_mutex_init(&queue->mutex, NULL);
	pthread_cond_init(&queue->changed, NULL);
	ht_packers_init(&queue->packers);
	/* Until an event names a thread, readers take it to be the first. */
	*output = (struct ht_output){ .last_thread = 1, .queue = queue };
	begin_chunk(output);
}

void ht_output_start_thread(struct ht_output *output, const struct ht_output_settings *settings)
{
	struct ht_output_queue *queue = output->queue;
	queue->doorbell = settings->doorbell;
	ht_naming_stage_init(&queue->naming, settings->offsets_only, settings->process,
			     settings->pid);
	queue->naming.is_rotated = settings->is_rotated;

	/* The naming process runs on a copy of this stack, and demangling recurses. */
	int errnum = ht_start_thread("ht-output", 8 << 20, write_chunks, queue);
	if (errnum)
		ht_fail(ht_error_create("the writer cannot start its thread: %s "
					"(is ulimit -u or -v too low?)",
					strerror(errnum)));
}

void ht_output_begin_file(struct ht_output *output, int fd, const char *name,
			  const struct ht_text *header)
{
	struct ht_output_queue *queue = output->queue;
	ht_check_memory(!header->failed);
	if (queue->compressor)
		ht_compressor_begin_file(queue->compressor, fd);
	else
		ht_check(ht_compressor_create(fd, name, &queue->compressor));
	/* With a frame of its own, a header can be read without decompressing any more. */
	ht_check(
		ht_compressor_write(queue->compressor, header->bytes, header->length,
				    queue->naming.is_rotated ? HT_FLUSH_FRAME : HT_FLUSH_READABLE));
	output->last_thread = 1;
}

struct ht_compressed_sizes ht_output_sizes(const struct ht_output *output)
{
	const struct ht_output_queue *queue = output->queue;
	/* This is read first, so that a chunk which is being written counts at least once. */
	uint64_t queued =
		queue->queued_bytes +
		most_text(queue->filling, (size_t)(output->cursor - queue->filling->text));
	struct ht_compressed_sizes sizes = ht_compressor_sizes(queue->compressor);
	sizes.waiting_bytes += queued;
	return sizes;
}

bool ht_output_use_packers(struct ht_output *output, unsigned count)
{
	struct ht_output_queue *queue = output->queue;
	queue->uses_packers = count && ht_packers_grow(&queue->packers, count);
	return queue->uses_packers || !count;
}

void ht_output_dismiss_packers(struct ht_output *output)
{
	output->queue->uses_packers = false;
	ht_output_submit(output, HT_FLUSH_NONE); /* It may have deferred records. */
	ht_packers_dismiss(&output->queue->packers);
}

char *ht_output_reserve_deferred(struct ht_output *output)
{
	struct ht_output_queue *queue = output->queue;
	if (output->cursor >= queue->filling->text + DEFERRING_CHUNK_BYTES)
		ht_output_submit(output, HT_FLUSH_NONE);
	queue->filling->has_deferred_records = true;
	output->limit = queue->filling->text + DEFERRING_CHUNK_BYTES;
	return output->cursor;
}

static bool try_packing(struct ht_output_queue *queue, struct text_chunk *chunk)
{
	/* A short chunk compresses better as a part of the output thread's stream. */
	if (!chunk->has_deferred_records && (!queue->uses_packers || chunk->size < CHUNK_BYTES / 2))
		return false;
	struct ht_packing_job *job = &chunk->packing;
	job->input = chunk->text;
	job->input_size = chunk->size;
	job->expand = chunk->has_deferred_records ? ht_expand_deferred : NULL;
	job->text_room = most_text(chunk, chunk->size) + HT_HOT_RECORD_ROOM;
	/* The thorough pace gains only over more text than a chunk holds. */
	enum ht_pace pace = ht_compressor_pace(queue->compressor);
	job->pace = pace == HT_PACE_THOROUGH ? HT_PACE_NORMAL : pace;
	ht_packers_submit(&queue->packers, job);
	return true;
}

void ht_output_submit(struct ht_output *output, enum ht_flush flush)
{
	struct ht_output_queue *queue = output->queue;
	struct text_chunk *chunk = queue->filling;
	chunk->size = (size_t)(output->cursor - chunk->text);
	chunk->flush = flush;
	chunk->is_pressed = output->is_pressed;
	chunk->is_packed = try_packing(queue, chunk);
	chunk->next = NULL;
	queue->submitted_chunks++;
	queue->queued_bytes += most_text(chunk, chunk->size);
	queue->has_unflushed_chunks = flush == HT_FLUSH_NONE;

	pthread_mutex_lock(&queue->mutex);
	*(queue->first_full ? &queue->last_full->next : &queue->first_full) = chunk;
	queue->last_full = chunk;
	pthread_mutex_unlock(&queue->mutex);
	pthread_cond_broadcast(&queue->changed);
	begin_chunk(output);
}

void ht_output_wait(struct ht_output *output)
{
	struct ht_output_queue *queue = output->queue;
	pthread_mutex_lock(&queue->mutex);
	while (queue->first_full)
		pthread_cond_wait(&queue->changed, &queue->mutex);
	pthread_mutex_unlock(&queue->mutex);
}

bool ht_output_has_unflushed(const struct ht_output *output)
{
	const struct ht_output_queue *queue = output->queue;
	return queue->has_unflushed_chunks || output->cursor != queue->filling->text ||
	       queue->filling->jobs.count;
}

static void add_job(struct ht_output *output, struct ht_naming_job job)
{
	ht_check_memory(ht_array_push(&output->queue->filling->jobs, job));
}

void ht_output_start_naming(struct ht_output *output)
{
	/* This leaves a spare chunk, so that we need not allocate one during the fork. */
	ht_output_submit(output, HT_FLUSH_NONE);
	ht_output_wait(output);
	add_job(output, (struct ht_naming_job){ .kind = HT_JOB_PREPARE });
	ht_output_submit(output, HT_FLUSH_NONE);
	ht_output_wait(output);
}

void ht_output_share_names(struct ht_output *output, uint64_t family, bool is_forked)
{
	struct ht_naming_stage *naming = &output->queue->naming;
	ht_name_sharing_init(&naming->sharing, family, ht_namer_lookup(naming->namer),
			     &naming->lookup_mutex);
	if (is_forked)
		ht_name_sharing_borrow(&naming->sharing);
}

void ht_output_lend_names(struct ht_output *output)
{
	ht_name_sharing_lend(&output->queue->naming.sharing);
}

void ht_output_define_address(struct ht_output *output, uint64_t address)
{
	add_job(output, (struct ht_naming_job){ HT_JOB_DEFINE_ADDRESS, address, NULL });
}

void ht_output_add_module(struct ht_output *output, const struct ht_module_info *info)
{
	struct ht_module *module = ht_module_create(info);
	ht_check_memory(module);
	add_job(output, (struct ht_naming_job){ HT_JOB_ADD_MODULE, 0, module });
	/* A child may be forked at any moment, and ask for names in this module. */
	if (++output->queue->filling->module_count == MAX_MODULES_IN_CHUNK ||
	    output->queue->naming.sharing.has_thread)
		ht_output_submit(output, HT_FLUSH_NONE);
}

void ht_output_remove_module(struct ht_output *output, uint64_t start)
{
	add_job(output, (struct ht_naming_job){ HT_JOB_REMOVE_MODULE, start, NULL });
}

void ht_output_add_late_names(struct ht_output *output)
{
	add_job(output, (struct ht_naming_job){ .kind = HT_JOB_ADD_LATE_NAMES });
}

static bool has_address_in(const struct text_chunk *chunk, uint64_t start, uint64_t end)
{
	for (size_t i = chunk->jobs.count; i--;) {
		const struct ht_naming_job *job = &chunk->jobs.items[i];
		if (job->kind == HT_JOB_DEFINE_ADDRESS && job->address - start < end - start)
			return true;
	}
	return false;
}

bool ht_output_has_unnamed(struct ht_output *output, uint64_t start, uint64_t end)
{
	struct ht_output_queue *queue = output->queue;
	bool is_found = has_address_in(queue->filling, start, end);
	pthread_mutex_lock(&queue->mutex);
	for (const struct text_chunk *chunk = queue->first_full; chunk && !is_found;
	     chunk = chunk->next)
		is_found = chunk->number > queue->named_chunks && has_address_in(chunk, start, end);
	pthread_mutex_unlock(&queue->mutex);
	return is_found;
}

uint64_t ht_output_hurry(struct ht_output *output)
{
	uint64_t number = output->queue->filling->number;
	output->queue->awaited_chunks = number;
	ht_output_submit(output, HT_FLUSH_NONE);
	return number;
}

uint64_t ht_output_named_chunks(const struct ht_output *output)
{
	return output->queue->named_chunks;
}

struct ht_lookup *ht_output_take_lookup(struct ht_output *output)
{
	ht_output_wait(output);
	pthread_mutex_lock(&output->queue->naming.lookup_mutex);
	return ht_namer_lookup(output->queue->naming.namer);
}

void ht_output_return_lookup(struct ht_output *output)
{
	pthread_mutex_unlock(&output->queue->naming.lookup_mutex);
}

static void append_lines(struct ht_output *output, const struct ht_text *lines)
{
	ht_check_memory(!lines->failed && lines->length <= CHUNK_BYTES);
	/* Names are inserted between chunks, so a line must not span two. */
	if (output->limit - output->cursor < (ptrdiff_t)lines->length)
		ht_output_submit(output, HT_FLUSH_NONE);
	output->cursor = mempcpy(output->cursor, lines->bytes, lines->length);
}

void ht_output_begin_restating(struct ht_output *output)
{
	add_job(output, (struct ht_naming_job){ .kind = HT_JOB_BEGIN_RESTATING });
	if (output->queue->standing.length)
		append_lines(output, &output->queue->standing);
}

void ht_output_repeat_address(struct ht_output *output, uint32_t earlier_number)
{
	add_job(output, (struct ht_naming_job){ HT_JOB_REPEAT_ADDRESS, earlier_number, NULL });
}

void ht_output_end_restating(struct ht_output *output)
{
	add_job(output, (struct ht_naming_job){ .kind = HT_JOB_END_RESTATING });
	ht_print_record(output, .type = HT_RECORD_RESTATED);
}

static void keep_if_standing(struct ht_output_queue *queue, enum ht_record_type type)
{
	struct ht_text *standing = &queue->standing;
	if ((type == HT_RECORD_WARNING || type == HT_RECORD_ALLOCATOR ||
	     type == HT_RECORD_UNSAMPLED) &&
	    standing->length + queue->line.length <= MAX_STANDING_BYTES &&
	    !(standing->length && strstr(standing->bytes, queue->line.bytes)))
		ht_text_append(standing, queue->line.bytes, queue->line.length);
}

void ht_output_record(struct ht_output *output, const struct ht_record *record)
{
	struct ht_text *line = &output->queue->line;
	line->length = 0;
	ht_record_emit(line, record);
	append_lines(output, line);
	keep_if_standing(output->queue, record->type);
	if (record->type == HT_RECORD_WARNING)
		ht_journal_warnings(line->bytes, line->length);
}

void ht_print_warning(struct ht_output *output, const char *format, ...)
{
	char message[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	ht_print_record(output, HT_RECORD_WARNING, .warning = ht_slice_of(message));
}

uint64_t ht_output_time_ms(const struct ht_output *output)
{
	return (output->tick_ns - output->start_ns) / HT_NS_PER_MS;
}

void ht_print_tick(struct ht_output *output, uint64_t now_ns, uint64_t resident_pages)
{
	now_ns -= output->skipped_ns;
	if (now_ns > output->tick_ns)
		output->tick_ns = now_ns;
	ht_print_record(output, HT_RECORD_TIME,
			.time_ms = ht_output_time_ms(output) - output->part_start_ms);
	if (resident_pages)
		ht_print_record(output, HT_RECORD_RSS, .rss_pages = resident_pages);
	if (resident_pages > output->peak_resident_pages)
		output->peak_resident_pages = resident_pages;
	output->ticks++;
}
