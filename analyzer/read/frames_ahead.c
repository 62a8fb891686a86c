#include "analyzer/read/frames_ahead.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "analyzer/base/alloc.h"

enum {
	MOST_THREADS = 4,
	READ_BYTES = 256 << 10,
	FIRST_TEXT_BYTES = 1 << 20
};

struct frame_slot {
	struct ht_text packed;
	struct ht_text text;
	bool is_done;
	bool is_sound;
};

struct ht_frames_ahead {
	int fd;
	pthread_t threads[MOST_THREADS];
	unsigned thread_count;
	unsigned slot_count;

	pthread_mutex_t lock; /* Guards the rest, apart from the bytes of a slot in use. */
	pthread_cond_t changed;
	off_t offset; /* Of the first frame that no thread has claimed. */
	/* These count frames, and index the slots modulo their number. */
	size_t claimed;
	size_t given;
	size_t released;
	bool is_over;
	struct frame_slot slots[MOST_THREADS + 1];
};

/* A frame does not say how long it is, so this reads until zstd finds its end. */
static bool read_frame(int fd, off_t offset, struct ht_text *packed)
{
	for (packed->length = 0; packed->length < HT_MAX_FRAME_AHEAD_BYTES;) {
		ht_must(ht_text_reserve(packed, READ_BYTES));
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, packed->bytes + packed->length,
						       READ_BYTES, offset + (off_t)packed->length));
		if (got <= 0)
			return false;
		packed->length += (size_t)got;
		size_t size = ZSTD_findFrameCompressedSize(packed->bytes, packed->length);
		if (!ZSTD_isError(size)) {
			packed->length = size;
			return true;
		}
		if (ZSTD_getErrorCode(size) != ZSTD_error_srcSize_wrong)
			return false;
	}
	return false;
}

/* A frame need not state the size of its text, so the room for that is found by trial. */
static bool decompress(ZSTD_DCtx *zstd, struct frame_slot *slot)
{
	struct ht_text *text = &slot->text;
	unsigned long long stated =
		ZSTD_getFrameContentSize(slot->packed.bytes, slot->packed.length);
	unsigned long long room = stated == ZSTD_CONTENTSIZE_UNKNOWN ? FIRST_TEXT_BYTES : stated;
	for (text->length = 0; room <= HT_MAX_FRAME_AHEAD_BYTES; room = 2 * MAX(room, 1)) {
		ht_must(ht_text_reserve(text, (size_t)room + 1));
		size_t size = ZSTD_decompressDCtx(zstd, text->bytes, text->capacity,
						  slot->packed.bytes, slot->packed.length);
		if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) {
			text->length = ZSTD_isError(size) ? 0 : size;
			return !ZSTD_isError(size);
		}
	}
	return false;
}

static void *work(void *argument)
{
	struct ht_frames_ahead *ahead = argument;
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	ht_must(zstd);
	pthread_mutex_lock(&ahead->lock);
	while (!ahead->is_over) {
		if (ahead->claimed - ahead->released == ahead->slot_count) {
			pthread_cond_wait(&ahead->changed, &ahead->lock);
			continue;
		}
		/* Reading is quick, and only its end tells where the next frame starts. */
		struct frame_slot *slot = &ahead->slots[ahead->claimed++ % ahead->slot_count];
		bool is_sound = read_frame(ahead->fd, ahead->offset, &slot->packed);
		ahead->offset += (off_t)slot->packed.length;
		ahead->is_over = !is_sound;
		pthread_mutex_unlock(&ahead->lock);
		is_sound = is_sound && decompress(zstd, slot);
		pthread_mutex_lock(&ahead->lock);
		slot->is_sound = is_sound;
		slot->is_done = true;
		pthread_cond_broadcast(&ahead->changed);
	}
	pthread_mutex_unlock(&ahead->lock);
	ZSTD_freeDCtx(zstd);
	return NULL;
}

bool ht_frames_ahead_next(struct ht_frames_ahead *ahead, struct ht_slice *text,
			  size_t *packed_bytes)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->released = ahead->given;
	pthread_cond_broadcast(&ahead->changed);
	struct frame_slot *slot = &ahead->slots[ahead->given++ % ahead->slot_count];
	while (!slot->is_done)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	slot->is_done = false;
	pthread_mutex_unlock(&ahead->lock);
	*text = (struct ht_slice){ slot->text.bytes, slot->text.length };
	*packed_bytes = slot->packed.length;
	return slot->is_sound;
}

struct ht_frames_ahead *ht_frames_ahead_create(int fd, off_t offset, unsigned threads)
{
	struct ht_frames_ahead *ahead = ht_new(struct ht_frames_ahead, 1);
	threads = MIN(threads, MOST_THREADS);
	ahead->fd = fd;
	ahead->offset = offset;
	ahead->slot_count = threads + 1;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	while (ahead->thread_count < threads &&
	       !pthread_create(&ahead->threads[ahead->thread_count], NULL, work, ahead))
		ahead->thread_count++;
	if (ahead->thread_count)
		return ahead;
	free(ahead);
	return NULL;
}

void ht_frames_ahead_destroy(struct ht_frames_ahead *ahead)
{
	if (!ahead)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->is_over = true;
	pthread_mutex_unlock(&ahead->lock);
	pthread_cond_broadcast(&ahead->changed);
	for (unsigned i = 0; i < ahead->thread_count; i++)
		pthread_join(ahead->threads[i], NULL);
	for (unsigned i = 0; i < ahead->slot_count; i++) {
		ht_text_deinit(&ahead->slots[i].packed);
		ht_text_deinit(&ahead->slots[i].text);
	}
	free(ahead);
}
