#include "analyzer/read/blocks.h"

#include <pthread.h>

#include "analyzer/read/lines.h"

enum {
	BLOCK_BYTES = 128 << 10,
	/* A small file is over before a thread would pay. */
	BLOCKS_BEFORE_THREAD = 4,
	MOST_READY = 8,
	/* Waking a thread costs as much as a small block, so each waits for several. */
	WAKING_BATCH = 4,
	/* With fewer blocks ready the caller is about to wait, so the splitting is left to it. */
	FEWEST_READY_TO_SPLIT = 4
};

struct ht_block_reader {
	struct ht_lines lines; /* The thread's, once that runs. */
	uint64_t blocks_read;
	bool has_thread;
	pthread_t thread;

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t changed;
	struct ht_block_list ready;
	struct ht_block_list spare;
	bool is_over; /* Either thread wants no more blocks to be read. */
};

void ht_block_list_append(struct ht_block_list *list, struct ht_text_block *block)
{
	block->next = NULL;
	*(list->count++ ? &list->last->next : &list->first) = block;
	list->last = block;
}

struct ht_text_block *ht_block_list_take(struct ht_block_list *list)
{
	struct ht_text_block *block = list->first;
	if (block) {
		list->first = block->next;
		list->count--;
	}
	return block;
}

void ht_block_split(struct ht_text_block *block)
{
	if (!block->is_split)
		ht_split_text(ht_best_splitter(), block->text.bytes, block->text.length,
			      &block->lines);
	block->is_split = true;
}

void ht_block_unsplit(struct ht_text_block *block)
{
	free(block->lines.items);
	block->lines = (struct ht_split_lines){ 0 };
	block->is_split = false;
}

static void destroy_block(struct ht_text_block *block)
{
	ht_text_deinit(&block->text);
	free(block->lines.items);
	ht_error_destroy(block->error);
	free(block);
}

static struct ht_text_block *read_block(struct ht_block_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	struct ht_text_block *block = ht_block_list_take(&reader->spare);
	pthread_mutex_unlock(&reader->lock);
	if (!block)
		block = ht_new(struct ht_text_block, 1);
	block->error = ht_lines_fill(&reader->lines);
	block->is_split = false;
	block->is_last = reader->lines.ended || block->error;
	block->is_unterminated = reader->lines.is_unterminated;
	ht_lines_hand_over(&reader->lines, &block->text);
	return block;
}

static void *read_ahead(void *argument)
{
	struct ht_block_reader *reader = argument;
	for (bool is_over = false, has_time = false; !is_over;) {
		struct ht_text_block *block = read_block(reader);
		if (has_time)
			ht_block_split(block);
		pthread_mutex_lock(&reader->lock);
		ht_block_list_append(&reader->ready, block);
		reader->is_over |= block->is_last;
		if (reader->ready.count == WAKING_BATCH || reader->is_over)
			pthread_cond_signal(&reader->changed);
		if (reader->ready.count == MOST_READY)
			while (reader->ready.count > MOST_READY - WAKING_BATCH && !reader->is_over)
				pthread_cond_wait(&reader->changed, &reader->lock);
		has_time = reader->ready.count >= FEWEST_READY_TO_SPLIT;
		is_over = reader->is_over;
		pthread_mutex_unlock(&reader->lock);
	}
	return NULL;
}

static struct ht_text_block *take_ready(struct ht_block_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	if (!reader->ready.count)
		while (reader->ready.count < WAKING_BATCH && !reader->is_over)
			pthread_cond_wait(&reader->changed, &reader->lock);
	struct ht_text_block *block = ht_block_list_take(&reader->ready);
	bool has_room = reader->ready.count == MOST_READY - WAKING_BATCH;
	pthread_mutex_unlock(&reader->lock);
	if (has_room)
		pthread_cond_signal(&reader->changed);
	return block;
}

struct ht_error *ht_block_reader_next(struct ht_block_reader *reader, struct ht_text_block **ret)
{
	if (reader->blocks_read++ == BLOCKS_BEFORE_THREAD && reader->lines.source->allows_thread)
		reader->has_thread = !pthread_create(&reader->thread, NULL, read_ahead, reader);
	struct ht_text_block *block = reader->has_thread ? take_ready(reader) : read_block(reader);
	struct ht_error *error = block->error;
	block->error = NULL;
	if (error)
		ht_block_reader_give_back(reader, block);
	else
		*ret = block;
	return error;
}

void ht_block_reader_give_back(struct ht_block_reader *reader, struct ht_text_block *block)
{
	pthread_mutex_lock(&reader->lock);
	bool is_needed = reader->spare.count < MOST_READY;
	if (is_needed)
		ht_block_list_append(&reader->spare, block);
	pthread_mutex_unlock(&reader->lock);
	if (!is_needed)
		destroy_block(block);
}

struct ht_block_reader *ht_block_reader_create(struct ht_source *source)
{
	struct ht_block_reader *reader = ht_new(struct ht_block_reader, 1);
	reader->lines = (struct ht_lines){ .source = source, .read_bytes = BLOCK_BYTES };
	pthread_mutex_init(&reader->lock, NULL);
	pthread_cond_init(&reader->changed, NULL);
	return reader;
}

void ht_block_reader_destroy(struct ht_block_reader *reader)
{
	if (reader->has_thread) {
		pthread_mutex_lock(&reader->lock);
		reader->is_over = true;
		pthread_mutex_unlock(&reader->lock);
		pthread_cond_signal(&reader->changed);
		pthread_join(reader->thread, NULL);
	}
	while (reader->ready.count)
		destroy_block(ht_block_list_take(&reader->ready));
	while (reader->spare.count)
		destroy_block(ht_block_list_take(&reader->spare));
	ht_lines_deinit(&reader->lines);
	free(reader);
}
