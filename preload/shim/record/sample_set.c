/*
 * A bucket is a list of cache lines, whose words change only by compare-and-swap. When the spare
 * lines run out, one thread takes a lock and moves the blocks to a larger table. It leaves MOVED in
 * each word that it has passed. A thread that meets this waits for the lock, and starts again in
 * the new table. The mover has its signals blocked and waits for nobody, so that wait is short.
 *
 * An old table stays mapped, since another thread or an interrupted call may still be reading it.
 * Its lines are given back to the kernel, and then read as MOVED.
 */
#include "preload/shim/record/sample_set.h"

#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/state.h"
#include "preload/shim/transport/channel.h"

enum {
	MOVED = 0,
	VACANT = 1,
	BLOCKS_PER_LINE = 7,
	HASHES_PER_BUCKET = 8, /* Neighbouring blocks share a cache line. */
	/* With this few spare lines, a table grows when it has about five blocks to a bucket. */
	BUCKETS_PER_SPARE = 8,
	FIRST_BUCKETS = 256,
	/* So at most 2% of the filter's bits are set, until it has outgrown the caches. */
	BITS_PER_BUCKET = 256,
	LARGE_FILTER_BITS = 1 << 23,
	LARGE_BITS_PER_BUCKET = 32
};

struct ht_sample_line {
	_Atomic uintptr_t blocks[BLOCKS_PER_LINE];
	_Atomic uintptr_t next; /* A line, or VACANT. */
};

enum set_outcome {
	SUCCEEDED,
	NOT_FOUND,
	NEEDS_NEW_TABLE
};

/* The empty set. Its one line reads as MOVED, so the first block that is added makes a table. */
static struct ht_sample_line no_line;
static union {
	struct ht_sample_table table;
	char with_filter[sizeof(struct ht_sample_table) + sizeof(uint64_t)];
} empty = { .table = { .bucket_count = 1, .lines = &no_line } };

struct ht_sample_table *_Atomic ht_samples = &empty.table;

static HT_INLINE bool replace(_Atomic uintptr_t *word, uintptr_t old, uintptr_t new)
{
	return __libc_single_threaded ? ht_replace_alone(word, old, new)
				      : atomic_compare_exchange_strong(word, &old, new);
}

static HT_INLINE bool replace_filter_word(_Atomic uint64_t *word, uint64_t old, uint64_t new)
{
#ifdef __LP64__
	return replace(word, old, new);
#else
	return atomic_compare_exchange_strong(word, &old, new);
#endif
}

static struct ht_sample_line *bucket_of(const struct ht_sample_table *table, uintptr_t block)
{
	return &table->lines[ht_sample_hash(block) / HASHES_PER_BUCKET & (table->bucket_count - 1)];
}

static size_t bit_of(const struct ht_sample_table *table, uintptr_t block)
{
	return ht_sample_hash(block) & table->filter_mask;
}

static uint64_t mask_of(size_t bit)
{
	return (uint64_t)1 << bit % HT_FILTER_BITS_PER_WORD;
}

static void make_vacant(struct ht_sample_line *line)
{
	for (size_t i = 0; i < BLOCKS_PER_LINE; i++)
		atomic_store_explicit(&line->blocks[i], VACANT, memory_order_relaxed);
	atomic_store_explicit(&line->next, VACANT, memory_order_relaxed);
}

/* Appends a line if this is the last. Returns NULL if the table is full or has been replaced. */
static struct ht_sample_line *next_line(struct ht_sample_table *table, struct ht_sample_line *line)
{
	if (line->next == VACANT) {
		size_t spare = table->spares_taken++;
		if (spare >= table->bucket_count / BUCKETS_PER_SPARE)
			return NULL;
		struct ht_sample_line *added = &table->lines[table->bucket_count + spare];
		make_vacant(added);
		replace(&line->next, VACANT, (uintptr_t)added);
	}
	return (struct ht_sample_line *)line->next;
}

/* Call once the block is in its bucket. */
static void set_filter_bit(struct ht_sample_table *table, size_t bit)
{
	_Atomic uint64_t *word = &table->filter[bit / HT_FILTER_BITS_PER_WORD];
	for (uint64_t old = *word; !replace_filter_word(
		     word, old, (old | mask_of(bit)) + ((uint64_t)1 << HT_FILTER_BITS_PER_WORD));)
		old = *word;
}

static bool insert(struct ht_sample_table *table, uintptr_t block)
{
	for (struct ht_sample_line *line = bucket_of(table, block); line;
	     line = next_line(table, line)) {
		for (size_t i = 0; i < BLOCKS_PER_LINE; i++) {
			if (line->blocks[i] == VACANT && replace(&line->blocks[i], VACANT, block)) {
				set_filter_bit(table, bit_of(table, block));
				return true;
			}
		}
	}
	return false;
}

/*
 * Whether another block in this one's bucket needs the same bit. Once the move has reached the
 * bucket the answer is yes, because releases still consult the old filter.
 */
static bool is_bit_needed(const struct ht_sample_table *table, uintptr_t block)
{
	size_t bit = bit_of(table, block);
	uintptr_t link = (uintptr_t)bucket_of(table, block);
	while (link > VACANT) {
		const struct ht_sample_line *line = (const struct ht_sample_line *)link;
		for (size_t i = 0; i < BLOCKS_PER_LINE; i++) {
			uintptr_t other = line->blocks[i];
			if (other == MOVED || (bit_of(table, other) == bit && other != VACANT))
				return true;
		}
		link = line->next;
	}
	return link == MOVED;
}

/*
 * Another thread may add a block that is_bit_needed() misses, and then calls set_filter_bit(). If
 * that comes before our exchange, it has changed the word's count, so the exchange fails and we
 * look again. If it comes after, it sets the bit again.
 */
static void clear_filter_bit(struct ht_sample_table *table, uintptr_t block)
{
	size_t bit = bit_of(table, block);
	_Atomic uint64_t *word = &table->filter[bit / HT_FILTER_BITS_PER_WORD];
	for (uint64_t old = *word;
	     !is_bit_needed(table, block) && !replace_filter_word(word, old, old & ~mask_of(bit));)
		old = *word;
}

static enum set_outcome erase(struct ht_sample_table *table, uintptr_t block)
{
	uintptr_t link = (uintptr_t)bucket_of(table, block);
	while (link > VACANT) {
		struct ht_sample_line *line = (struct ht_sample_line *)link;
		for (size_t i = 0; i < BLOCKS_PER_LINE; i++) {
			uintptr_t found = line->blocks[i];
			if (found != block && found != MOVED)
				continue;
			if (found == MOVED || !replace(&line->blocks[i], block, VACANT))
				return NEEDS_NEW_TABLE;
			clear_filter_bit(table, block);
			return SUCCEEDED;
		}
		link = line->next;
	}
	return link == MOVED ? NEEDS_NEW_TABLE : NOT_FOUND;
}

static size_t bytes_of_lines(size_t bucket_count)
{
	return (bucket_count + bucket_count / BUCKETS_PER_SPARE) * sizeof(struct ht_sample_line);
}

static struct ht_sample_table *create_table(size_t bucket_count)
{
	size_t bits = bucket_count * LARGE_BITS_PER_BUCKET;
	while (bits < LARGE_FILTER_BITS && bits < bucket_count * BITS_PER_BUCKET)
		bits *= 2;
	size_t lines_offset =
		sizeof(struct ht_sample_table) + bits / HT_FILTER_BITS_PER_WORD * sizeof(uint64_t);
	lines_offset = (lines_offset + HT_LARGEST_PAGE - 1) / HT_LARGEST_PAGE * HT_LARGEST_PAGE;
	struct ht_sample_table *table = ht_map(lines_offset + bytes_of_lines(bucket_count));
	if (!table)
		return NULL;
	table->filter_mask = bits - 1;
	table->bucket_count = bucket_count;
	table->lines = (void *)((char *)table + lines_offset);
	for (size_t i = 0; i < bucket_count; i++)
		make_vacant(&table->lines[i]);
	return table;
}

static uintptr_t take_word(_Atomic uintptr_t *word)
{
	if (!__libc_single_threaded)
		return atomic_exchange(word, MOVED);
	uintptr_t value = atomic_load_explicit(word, memory_order_relaxed);
	atomic_store_explicit(word, MOVED, memory_order_relaxed);
	return value;
}

/* Each bucket is split, which takes no more spare lines than it had, so this cannot fail. */
static void move_blocks(struct ht_sample_table *from, struct ht_sample_table *to)
{
	for (size_t bucket = 0; bucket < from->bucket_count; bucket++) {
		for (uintptr_t link = (uintptr_t)&from->lines[bucket]; link > VACANT;) {
			struct ht_sample_line *line = (struct ht_sample_line *)link;
			for (size_t i = 0; i < BLOCKS_PER_LINE; i++) {
				uintptr_t block = take_word(&line->blocks[i]);
				if (block > VACANT)
					insert(to, block);
			}
			link = take_word(&line->next);
		}
	}
}

static void switch_to(struct ht_sample_table *table)
{
	struct ht_sample_table *old = atomic_exchange(&ht_samples, table);
	if (old != &empty.table)
		ht_syscall(SYS_madvise, old->lines, bytes_of_lines(old->bucket_count),
			   MADV_DONTNEED);
}

/* Replaces the table, unless another thread has. Returns false if there is no memory. */
static HT_COLD bool grow(struct ht_sample_table *old)
{
	ht_lock(&ht_process.samples_lock);
	struct ht_sample_table *table = ht_samples;
	if (table == old &&
	    (table = create_table(old == &empty.table ? FIRST_BUCKETS : 2 * old->bucket_count))) {
		move_blocks(old, table);
		switch_to(table);
	}
	ht_unlock(&ht_process.samples_lock);
	return table != NULL;
}

bool ht_sample_set_add(uintptr_t block)
{
	for (struct ht_sample_table *table; !insert(table = ht_samples, block);) {
		if (!grow(table)) {
			ht_count_lost_event();
			return false;
		}
	}
	return true;
}

bool ht_sample_set_remove(uintptr_t block)
{
	for (struct ht_sample_table *table; (table = ht_samples) != &empty.table;) {
		enum set_outcome outcome = erase(table, block);
		if (outcome != NEEDS_NEW_TABLE)
			return outcome == SUCCEEDED;
		/* The mover holds this lock until the new table is in place. */
		ht_lock(&ht_process.samples_lock);
		ht_unlock(&ht_process.samples_lock);
	}
	return false;
}

void ht_sample_set_clear(void)
{
	ht_lock(&ht_process.samples_lock);
	switch_to(&empty.table);
	ht_unlock(&ht_process.samples_lock);
}
