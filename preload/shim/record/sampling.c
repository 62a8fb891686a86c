#include "preload/shim/record/sampling.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/transport/channel.h"

enum {
	BUCKETS = 1 << HT_SAMPLE_BUCKET_BITS,
	BLOCKS_PER_LINE = 7,
	SLAB_LINES = 1024
};

/*
 * A bucket is a list of these cache lines. A slot is filled by compare-and-swap, and emptied by a
 * plain store, since only the thread that releases a block removes it.
 */
struct sample_line {
	_Atomic uintptr_t blocks[BLOCKS_PER_LINE];
	struct sample_line *_Atomic next;
};

_Atomic uint64_t ht_sample_filter[BUCKETS / HT_BUCKETS_PER_WORD];
static struct sample_line *_Atomic buckets[BUCKETS];

/* SplitMix64. */
static uint64_t next_random(void)
{
	uint64_t mixed = ht_self.random += 0x9e3779b97f4a7c15u;
	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
	return mixed ^ mixed >> 31;
}

/* -ln(value / 2^64), by the series for artanh; linking libm would change the program's lookups. */
static double negative_log(uint64_t value)
{
	int zeros = __builtin_clzll(value);
	double fraction = (double)(value << zeros) * 0x1p-64;
	double ratio = (1 - fraction) / (1 + fraction), power = ratio, sum = 0;
	for (int divisor = 1; divisor < 20; divisor += 2) {
		sum += power / divisor;
		power *= ratio * ratio;
	}
	return zeros * M_LN2 + 2 * sum;
}

static int64_t draw_distance(void)
{
	/* Rounding up keeps the chance for n bytes at exactly 1 - exp(-n / mean). */
	return (int64_t)(negative_log(next_random() | 1) * (double)ht_settings.sample_bytes) + 1;
}

static void seed(void)
{
	struct timespec now = { 0 };
	ht_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	ht_self.random = (uint64_t)ht_syscall(SYS_gettid) << 32 ^ (uint64_t)now.tv_nsec;
}

static struct sample_line *append_line(struct sample_line *_Atomic *link)
{
	static struct sample_line *slab;
	static size_t slab_left;

	ht_lock(&ht_process.samples_lock);
	if (!*link && !slab_left && (slab = ht_map(SLAB_LINES * sizeof(*slab))))
		slab_left = SLAB_LINES;
	if (!*link && slab_left)
		*link = &slab[--slab_left];
	ht_unlock(&ht_process.samples_lock);
	return *link;
}

/* Call once the block is in the bucket. */
static void set_filter_bit(size_t bucket)
{
	_Atomic uint64_t *word = &ht_sample_filter[bucket / HT_BUCKETS_PER_WORD];
	uint64_t old = *word, bit = (uint64_t)1 << bucket % HT_BUCKETS_PER_WORD;
	while (!atomic_compare_exchange_weak(word, &old,
					     (old | bit) + ((uint64_t)1 << HT_BUCKETS_PER_WORD)))
		continue;
}

static bool is_empty(size_t bucket)
{
	for (const struct sample_line *line = buckets[bucket]; line; line = line->next)
		for (size_t i = 0; i < BLOCKS_PER_LINE; i++)
			if (line->blocks[i])
				return false;
	return true;
}

/*
 * Another thread may add a block that is_empty() misses, and then calls set_filter_bit(). If that
 * comes before our exchange, it has changed the word's count, so the exchange fails and we look
 * again. If it comes after, it sets the bit again.
 */
static void clear_filter_bit_if_empty(size_t bucket)
{
	_Atomic uint64_t *word = &ht_sample_filter[bucket / HT_BUCKETS_PER_WORD];
	uint64_t old = *word, bit = (uint64_t)1 << bucket % HT_BUCKETS_PER_WORD;
	while (is_empty(bucket) && !atomic_compare_exchange_weak(word, &old, old & ~bit))
		continue;
}

bool ht_sampling_remember(uintptr_t block)
{
	size_t bucket = ht_sample_bucket(block);
	struct sample_line *line;
	for (struct sample_line *_Atomic *link = &buckets[bucket];
	     (line = *link) || (line = append_line(link)); link = &line->next) {
		for (size_t i = 0; i < BLOCKS_PER_LINE; i++) {
			uintptr_t vacant = 0;
			if (line->blocks[i] ||
			    !atomic_compare_exchange_strong(&line->blocks[i], &vacant, block))
				continue;
			set_filter_bit(bucket);
			return true;
		}
	}
	ht_count_lost_event();
	return false;
}

bool ht_sampling_forget(uintptr_t block)
{
	size_t bucket = ht_sample_bucket(block);
	for (struct sample_line *line = buckets[bucket]; line; line = line->next) {
		for (size_t i = 0; i < BLOCKS_PER_LINE; i++) {
			if (atomic_load_explicit(&line->blocks[i], memory_order_relaxed) != block)
				continue;
			line->blocks[i] = 0;
			clear_filter_bit_if_empty(bucket);
			return true;
		}
	}
	return false;
}

bool ht_sampling_take(uintptr_t block, size_t size)
{
	if (!ht_self.random) {
		seed();
		ht_self.bytes_until_sample = draw_distance();
		if (ht_sampling_skips(size))
			return false;
	}
	ht_self.bytes_until_sample = draw_distance();
	if (!ht_sampling_remember(block))
		return false;
	ht_self.last_sample = block;
	return true;
}

void ht_sampling_reset_thread(void)
{
	ht_self.random = 0;
	ht_self.bytes_until_sample = 0;
}

void ht_sampling_reset(void)
{
	ht_sampling_reset_thread();
	for (size_t word = 0; word < HT_COUNT(ht_sample_filter); word++) {
		if (!atomic_exchange(&ht_sample_filter[word], 0))
			continue;
		for (size_t bit = 0; bit < HT_BUCKETS_PER_WORD; bit++)
			for (struct sample_line *line = buckets[word * HT_BUCKETS_PER_WORD + bit];
			     line; line = line->next)
				memset((void *)line->blocks, 0, sizeof(line->blocks));
	}
}
