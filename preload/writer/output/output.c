#include "preload/writer/output/output.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/array.h"
#include "common/format/emit.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"

enum {
	CHUNK_BYTES = 256 << 10,
	MAX_CHUNKS = 24,
	NAMES_BYTES = 64 << 10
};

/* What the namer must be told before a chunk's text is written. */
struct naming_job {
	enum {
		DEFINE_ADDRESS,
		ADD_MODULE,
		REMOVE_MODULE
	} kind;
	uint64_t address;
	struct ht_module_info *module; /* Its path and build id are in the same allocation. */
};

struct text_chunk {
	struct text_chunk *next;
	HT_ARRAY(struct naming_job) jobs;
	enum ht_flush flush;
	bool is_parallel;
	size_t size;
	char text[CHUNK_BYTES + HT_HOT_RECORD_ROOM];
};

struct ht_output_queue {
	/* The main thread's. */
	struct text_chunk *filling;
	size_t chunk_count;
	bool has_unflushed_chunks;
	struct ht_text line; /* Scratch space for one record. */

	/* The mutex guards these lists. A chunk belongs to the thread that took it off one. */
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct text_chunk *first_full; /* Stays listed while it is being written. */
	struct text_chunk *last_full;
	struct text_chunk *spare;

	/* The output thread's. */
	struct ht_symbol_search search;
	struct ht_namer *namer;
	struct ht_compressor *compressor;
	struct ht_text names;
};

static void write_names(struct ht_output_queue *queue)
{
	ht_check_memory(!queue->names.failed);
	ht_check(ht_compressor_write(queue->compressor, queue->names.bytes, queue->names.length,
				     HT_FLUSH_NONE));
	queue->names.length = 0;
}

static void write_chunk(struct ht_output_queue *queue, struct text_chunk *chunk)
{
	for (size_t i = 0; i < chunk->jobs.count; i++) {
		const struct naming_job *job = &chunk->jobs.items[i];
		if (job->kind == DEFINE_ADDRESS)
			ht_check(ht_namer_add_address(queue->namer, job->address, &queue->names));
		else if (job->kind == ADD_MODULE)
			ht_check(ht_namer_add_module(queue->namer, job->module, &queue->names));
		else
			ht_namer_remove_module(queue->namer, job->address, &queue->names);
		free(job->module);
		if (queue->names.length >= NAMES_BYTES)
			write_names(queue);
	}
	if (chunk->jobs.count)
		write_names(queue);
	chunk->jobs.count = 0;
	if (chunk->is_parallel)
		ht_compressor_note_parallel_text(queue->compressor, chunk->size);
	ht_check(ht_compressor_write(queue->compressor, chunk->text, chunk->size, chunk->flush));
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
	/* Until an event names a thread, readers take it to be the first. */
	*output = (struct ht_output){ .last_thread = 1, .queue = queue };
	begin_chunk(output);
}

void ht_output_start_thread(struct ht_output *output, bool offsets_only)
{
	struct ht_output_queue *queue = output->queue;
	queue->search.offsets_only = offsets_only;
	ht_check(ht_namer_create(&queue->search, &queue->namer));

	/* The default stack size follows the program's ulimit -s, and demangling recurses. */
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 << 20);
	int errnum = pthread_create(&thread, &attributes, write_chunks, queue);
	pthread_attr_destroy(&attributes);
	if (errnum)
		ht_fail(ht_error_create("the writer cannot start its thread: %s "
					"(is ulimit -u or -v too low?)",
					strerror(errnum)));
}

void ht_output_connect(struct ht_output *output, struct ht_compressor *compressor)
{
	output->queue->compressor = compressor;
}

void ht_output_submit(struct ht_output *output, enum ht_flush flush)
{
	struct ht_output_queue *queue = output->queue;
	struct text_chunk *chunk = queue->filling;
	chunk->size = (size_t)(output->cursor - chunk->text);
	chunk->flush = flush;
	chunk->is_parallel = output->is_parallel;
	chunk->next = NULL;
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

static void add_job(struct ht_output *output, struct naming_job job)
{
	ht_check_memory(ht_array_push(&output->queue->filling->jobs, job));
}

void ht_output_define_address(struct ht_output *output, uint64_t address)
{
	add_job(output, (struct naming_job){ DEFINE_ADDRESS, address, NULL });
}

void ht_output_add_module(struct ht_output *output, const struct ht_module_info *info)
{
	size_t path_size = strlen(info->path) + 1;
	struct ht_module_info *copy = malloc(sizeof(*copy) + path_size + info->build_id_size);
	ht_check_memory(copy);
	*copy = *info;
	copy->path = memcpy(copy + 1, info->path, path_size);
	copy->build_id =
		memcpy((char *)(copy + 1) + path_size, info->build_id, info->build_id_size);
	add_job(output, (struct naming_job){ ADD_MODULE, 0, copy });
}

void ht_output_remove_module(struct ht_output *output, uint64_t start)
{
	add_job(output, (struct naming_job){ REMOVE_MODULE, start, NULL });
}

void ht_output_record(struct ht_output *output, const struct ht_record *record)
{
	struct ht_text *line = &output->queue->line;
	line->length = 0;
	ht_record_emit(line, record);
	ht_check_memory(!line->failed && line->length <= CHUNK_BYTES);

	/* Names are inserted between chunks, so a line must not span two. */
	if (output->limit - output->cursor < (ptrdiff_t)line->length)
		ht_output_submit(output, HT_FLUSH_NONE);
	output->cursor = mempcpy(output->cursor, line->bytes, line->length);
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

void ht_output_start_clock(struct ht_output *output, uint64_t now_ns)
{
	output->start_ns = output->tick_ns = now_ns;
}

void ht_print_tick(struct ht_output *output, uint64_t now_ns, uint64_t resident_pages)
{
	if (now_ns > output->tick_ns)
		output->tick_ns = now_ns;
	ht_print_record(output, HT_RECORD_TIME,
			.time_ms = (output->tick_ns - output->start_ns) / HT_NS_PER_MS);
	if (resident_pages)
		ht_print_record(output, HT_RECORD_RSS, .rss_pages = resident_pages);
	output->ticks++;
}
