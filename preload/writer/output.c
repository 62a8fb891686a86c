#include "preload/writer/output.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/array.h"
#include "preload/writer/failure.h"
#include "preload/writer/tables.h"

enum {
	BLOCK_BYTES = 256 << 10,
	MAX_BLOCKS = 24,
	NAMES_BYTES = 64 << 10
};

struct definition {
	enum {
		DEFINE_ADDRESS,
		ADD_MODULE,
		REMOVE_MODULE
	} kind;
	uint64_t address;
	struct ht_module_info *module; /* Its path and build id are in the same allocation. */
};

struct block {
	struct block *next;
	HT_ARRAY(struct definition) definitions;
	enum ht_flush flush;
	bool is_parallel;
	size_t size;
	char text[BLOCK_BYTES + HT_OUTPUT_SLACK];
};

struct ht_output_queue {
	/* The draining thread's. */
	struct block *filling;
	size_t block_count;
	bool has_unflushed_blocks;

	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct block *first_full; /* Stays listed while it is being written. */
	struct block *last_full;
	struct block *spare;

	/* The output thread's. */
	struct ht_symbol_search search;
	struct ht_namer *namer;
	struct ht_compressor *compressor;
	struct ht_text names;
};

uint32_t ht_hex_triples[1 << 12];

static void fill_hex_triples(void)
{
	static const unsigned char digits[] = "0123456789abcdef";
	for (size_t i = 0; i < HT_COUNT(ht_hex_triples); i++)
		ht_hex_triples[i] = digits[i >> 8] | (uint32_t)digits[i >> 4 & 0xf] << 8 |
				    (uint32_t)digits[i & 0xf] << 16;
}

static void write_names(struct ht_output_queue *queue)
{
	ht_check_memory(!queue->names.failed);
	ht_check(ht_compressor_write(queue->compressor, queue->names.bytes, queue->names.length,
				     HT_FLUSH_NONE));
	queue->names.length = 0;
}

static void write_block(struct ht_output_queue *queue, struct block *block)
{
	for (size_t i = 0; i < block->definitions.count; i++) {
		const struct definition *definition = &block->definitions.items[i];
		if (definition->kind == DEFINE_ADDRESS)
			ht_check(ht_namer_add_address(queue->namer, definition->address,
						      &queue->names));
		else if (definition->kind == ADD_MODULE)
			ht_check(ht_namer_add_module(queue->namer, definition->module,
						     &queue->names));
		else
			ht_namer_remove_module(queue->namer, definition->address, &queue->names);
		free(definition->module);
		if (queue->names.length >= NAMES_BYTES)
			write_names(queue);
	}
	if (block->definitions.count)
		write_names(queue);
	block->definitions.count = 0;
	if (block->is_parallel)
		ht_compressor_note_parallel_text(queue->compressor, block->size);
	ht_check(ht_compressor_write(queue->compressor, block->text, block->size, block->flush));
}

static void *write_blocks(void *argument)
{
	struct ht_output_queue *queue = argument;
	pthread_mutex_lock(&queue->mutex);
	for (;;) {
		while (!queue->first_full)
			pthread_cond_wait(&queue->changed, &queue->mutex);
		struct block *block = queue->first_full;
		pthread_mutex_unlock(&queue->mutex);
		write_block(queue, block);
		pthread_mutex_lock(&queue->mutex);
		queue->first_full = block->next;
		block->next = queue->spare;
		queue->spare = block;
		pthread_cond_broadcast(&queue->changed);
	}
	return NULL;
}

static void begin_block(struct ht_output *output)
{
	struct ht_output_queue *queue = output->queue;
	pthread_mutex_lock(&queue->mutex);
	while (!queue->spare && queue->block_count == MAX_BLOCKS)
		pthread_cond_wait(&queue->changed, &queue->mutex);
	struct block *block = queue->spare;
	if (block)
		queue->spare = block->next;
	pthread_mutex_unlock(&queue->mutex);

	if (!block) {
		block = ht_allocate_table(sizeof(*block));
		queue->block_count++;
	}
	queue->filling = block;
	output->cursor = block->text;
	output->limit = block->text + BLOCK_BYTES;
}

void ht_output_init(struct ht_output *output, bool offsets_only)
{
	struct ht_output_queue *queue = output->queue = ht_allocate_table(sizeof(*queue));
	fill_hex_triples();
	pthread_mutex_init(&queue->mutex, NULL);
	pthread_cond_init(&queue->changed, NULL);
	queue->search.offsets_only = offsets_only;
	ht_check(ht_namer_create(&queue->search, &queue->namer));
	begin_block(output);

	/* The default size follows the program's ulimit -s, and demangling recurses. */
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 << 20);
	int errnum = pthread_create(&thread, &attributes, write_blocks, queue);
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
	struct block *block = queue->filling;
	block->size = (size_t)(output->cursor - block->text);
	block->flush = flush;
	block->is_parallel = output->is_parallel;
	block->next = NULL;
	queue->has_unflushed_blocks = flush == HT_FLUSH_NONE;

	pthread_mutex_lock(&queue->mutex);
	*(queue->first_full ? &queue->last_full->next : &queue->first_full) = block;
	queue->last_full = block;
	pthread_mutex_unlock(&queue->mutex);
	pthread_cond_broadcast(&queue->changed);
	begin_block(output);
}

void ht_output_wait(struct ht_output *output)
{
	struct ht_output_queue *queue = output->queue;
	pthread_mutex_lock(&queue->mutex);
	while (queue->first_full)
		pthread_cond_wait(&queue->changed, &queue->mutex);
	pthread_mutex_unlock(&queue->mutex);
}

bool ht_output_has_news(const struct ht_output *output)
{
	const struct ht_output_queue *queue = output->queue;
	return queue->has_unflushed_blocks || output->cursor != queue->filling->text ||
	       queue->filling->definitions.count;
}

static void define(struct ht_output *output, struct definition definition)
{
	ht_check_memory(ht_array_push(&output->queue->filling->definitions, definition));
}

void ht_output_define_address(struct ht_output *output, uint64_t address)
{
	define(output, (struct definition){ DEFINE_ADDRESS, address, NULL });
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
	define(output, (struct definition){ ADD_MODULE, 0, copy });
}

void ht_output_remove_module(struct ht_output *output, uint64_t start)
{
	define(output, (struct definition){ REMOVE_MODULE, start, NULL });
}

static HT_PRINTF(4, 0) void add_line(struct ht_output *output, const char *text, size_t size,
				     const char *format, va_list args)
{
	static struct ht_text line;
	char prefix[1024];
	vsnprintf(prefix, sizeof(prefix), format, args);
	line.length = 0;
	ht_text_append(&line, prefix, strlen(prefix));
	ht_text_append_printable(&line, text, size);
	ht_text_append(&line, "\n", 1);
	ht_check_memory(!line.failed && line.length <= BLOCK_BYTES);

	/* Names go between blocks, so a line never spans two. */
	if (output->limit - output->cursor < (ptrdiff_t)line.length)
		ht_output_submit(output, HT_FLUSH_NONE);
	output->cursor = mempcpy(output->cursor, line.bytes, line.length);
}

void ht_output_line(struct ht_output *output, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	add_line(output, "", 0, format, args);
	va_end(args);
}

void ht_output_text_line(struct ht_output *output, const char *text, size_t size,
			 const char *format, ...)
{
	va_list args;
	va_start(args, format);
	add_line(output, text, size, format, args);
	va_end(args);
}
