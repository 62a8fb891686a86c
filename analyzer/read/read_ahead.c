/* Decompresses on one core while the parser runs on another. */
/* Overlaps decompression with parsing: a thread fills a queue of blocks from the inner source. */
#include <pthread.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/read/source.h"

enum {
	BLOCKS = 4,
	BLOCK_BYTES = 128 << 10
};

struct text_block {
	size_t length; /* 0 at the end, and after an error. */
	char bytes[BLOCK_BYTES];
};

struct read_ahead {
	struct ht_source source;
	struct ht_source *inner;
	pthread_t thread;
	/*
	 * Guards the next three. The counters only grow, and index `blocks` modulo its size. Blocks
	 * from `taken` up to `filled` are the consumer's, and the rest are the producer's.
	 */
	pthread_mutex_t lock;
	size_t filled;
	size_t taken;
	bool abandoned;
	pthread_cond_t changed;
	struct ht_error *error; /* Set before `filled` passes the last block. */
	size_t offset;		/* Into the block being taken. */
	struct text_block blocks[BLOCKS];
};

static void advance(struct read_ahead *ahead, size_t *counter)
{
	pthread_mutex_lock(&ahead->lock);
	++*counter;
	pthread_mutex_unlock(&ahead->lock);
	pthread_cond_signal(&ahead->changed);
}

static bool wait_for_room(struct read_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	while (ahead->filled - ahead->taken == BLOCKS && !ahead->abandoned)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	bool wanted = !ahead->abandoned;
	pthread_mutex_unlock(&ahead->lock);
	return wanted;
}

static void *produce(void *argument)
{
	struct read_ahead *ahead = argument;
	for (size_t length = 1; length && wait_for_room(ahead);) {
		struct text_block *block = &ahead->blocks[ahead->filled % BLOCKS];
		struct ht_error *error =
			ahead->inner->read(ahead->inner, block->bytes, BLOCK_BYTES, &length);
		if (error) {
			ahead->error = error;
			length = 0;
		}
		block->length = length;
		advance(ahead, &ahead->filled);
	}
	return NULL;
}

static struct ht_error *consume(struct ht_source *source, char *buffer, size_t capacity,
				size_t *ret)
{
	struct read_ahead *ahead = (struct read_ahead *)source;
	pthread_mutex_lock(&ahead->lock);
	while (ahead->filled == ahead->taken)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);

	const struct text_block *block = &ahead->blocks[ahead->taken % BLOCKS];
	size_t available = block->length - ahead->offset;
	*ret = available < capacity ? available : capacity;
	if (!block->length) {
		struct ht_error *error = ahead->error;
		ahead->error = NULL;
		return error;
	}
	memcpy(buffer, block->bytes + ahead->offset, *ret);
	ahead->offset += *ret;
	if (ahead->offset == block->length) {
		ahead->offset = 0;
		advance(ahead, &ahead->taken);
	}
	return NULL;
}

static void destroy_read_ahead(struct ht_source *source)
{
	struct read_ahead *ahead = (struct read_ahead *)source;
	pthread_mutex_lock(&ahead->lock);
	ahead->abandoned = true;
	pthread_mutex_unlock(&ahead->lock);
	pthread_cond_signal(&ahead->changed);
	pthread_join(ahead->thread, NULL);
	ahead->inner->destroy(ahead->inner);
	ht_error_destroy(ahead->error);
	free(ahead);
}

struct ht_source *ht_source_read_ahead(struct ht_source *inner)
{
	struct read_ahead *ahead = ht_new(struct read_ahead, 1);
	ahead->source = (struct ht_source){ .read = consume, .destroy = destroy_read_ahead };
	ahead->inner = inner;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	if (pthread_create(&ahead->thread, NULL, produce, ahead) == 0)
		return &ahead->source;
	free(ahead);
	return inner;
}
