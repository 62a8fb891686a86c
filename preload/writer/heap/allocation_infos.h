/*
 * The allocation infos: one for each distinct pair of a stack and a size.
 *
 * An info has two numbers. Its *index*, from 1, is given when the pair is first decoded, and is
 * what events and live blocks carry. Its *number*, from 0, is that of its `a` record, and is given
 * when its first allocation is accounted. Events are decoded ring by ring but accounted by stamp,
 * and heaptrack_gui crashes unless `a` records are first used in the order in which they are
 * written.
 *
 * Infos are found through the stack tree. In front of that is a direct-mapped cache, keyed on a
 * 96-bit fingerprint of the whole stack and the size, so that a repeated allocation costs one
 * lookup however deep its stack is. The cache trusts the fingerprint, and does not compare the
 * stacks. Any thread may read it while one thread makes infos, and another numbers them.
 *
 * There may be half as many infos as nodes. Past that limit, a new pair is *pooled*: it shares the
 * `a` record of a rounded size. To keep the totals exact, each such block gets a *private info*
 * that holds its true size, which a `#size` record gives before the block's `+` and `-`. A private
 * info is reused after the release, so there are no more of them than live blocks.
 */
#pragma once

#include "preload/writer/heap/stack_tree.h"

enum {
	HT_INFO_CACHE_BITS = 17,
	HT_SMALL_INFO_CACHE_BITS = 13
};

/* Two independent hashes of a sequence of words. */
struct ht_fingerprint {
	uint64_t first;
	uint64_t second;
};

/* Of the empty sequence. Any value will do but zero, which an unused cache entry would match. */
#define HT_EMPTY_FINGERPRINT ((struct ht_fingerprint){ 0x243f6a8885a308d3u, 0x13198a2e03707344u })

/* It needs no lock, since a mixture of the words of two entries matches no key. */
struct ht_info_cache_entry {
	_Atomic uint64_t check; /* The key's first hash, XOR `value`. */
	_Atomic uint64_t value; /* The low half of its second hash, above the info. */
};

/* Half of x86-64's address space. A pointer that is mistaken for a size is above this. */
#define HT_IMPOSSIBLE_SIZE ((uint64_t)1 << 46)

#define HT_UNNUMBERED HT_INDEX_LIMIT
#define HT_RESIZES HT_INDEX_LIMIT
#define HT_LARGE_SIZE HT_INDEX_LIMIT
#define HT_PRIVATE_SIZE (HT_LARGE_SIZE | HT_LARGE_SIZE >> 1)

struct ht_info_entry {
	/* The size, or an index into large_sizes plus HT_LARGE_SIZE or HT_PRIVATE_SIZE. */
	uint32_t size_code;
	/* Until it has one, HT_UNNUMBERED plus its stack's node; if private, plus the shared info.
	 */
	uint32_t number;
};

/* Each group of members has a cache line, and may have a thread, to itself. */
struct ht_info_table {
	_Alignas(HT_CACHE_LINE) struct ht_info_cache_entry *cache;
	size_t cache_mask;     /* The number of entries, less 1. */
	uint64_t sample_bytes; /* The mean distance between samples, or 0. */
	struct ht_output *output;
	struct ht_info_entry *entries; /* By index. */

	/* For numbering. */
	_Alignas(HT_CACHE_LINE) uint32_t numbered; /* How many `a` records there are. */
	HT_ARRAY(uint32_t) traces; /* Of each `a` record, plus HT_RESIZES if it does. */

	/* For making infos. */
	struct ht_stack_tree stacks;
	HT_ARRAY(struct ht_info_entry) all; /* Its items are `entries`. */
	struct ht_index_map later_infos;    /* By node and size code: all but each node's first. */
	struct ht_index_map large_size_codes;
	HT_ARRAY(uint64_t) large_sizes;
	bool is_full;
	uint32_t private_count;
	HT_ARRAY(uint32_t) unused_private;
};

/* Carries infos over from the part that has been finished, as ht_stack_transfer does stacks. */
struct ht_info_transfer {
	struct ht_info_table *infos;
	struct ht_info_table earlier; /* Without its stacks. */
	struct ht_stack_transfer stacks;
	uint32_t *indices; /* By earlier index; 0 until it is carried over. */
};

void ht_infos_init(struct ht_info_table *infos, struct ht_output *output,
		   const struct ht_start *start);

/* A sampled process starts with a small cache. So does a forked one, which may be one of many. */
void ht_infos_enlarge_cache(struct ht_info_table *infos);

/* Returns the index of the info for the path's stack and this size, making it if it is new. */
uint32_t ht_infos_find(struct ht_info_table *infos, struct ht_stack_path *path, uint64_t size,
		       struct ht_fingerprint key);
/*
 * Prepares for that many calls of ht_infos_find() on one thread, while another numbers and releases
 * the infos that were found before. Returns false if the two must not overlap.
 */
bool ht_infos_prepare_overlap(struct ht_info_table *infos, size_t calls);

/* The slow path of ht_infos_release(). */
uint64_t ht_infos_release_large(struct ht_info_table *infos, uint32_t info);

/* Writes an unnumbered info's `a` record. Returns the info to charge this allocation to. */
uint32_t ht_infos_assign_number(struct ht_info_table *infos, uint32_t info);
/* Says of the last `a` record that its allocations resize blocks. */
void ht_infos_mark_resizing(struct ht_info_table *infos);
/* Call before the file ends. */
void ht_infos_finish(struct ht_info_table *infos);

/* As ht_stack_tree_forget_range(), and it empties the cache if need be. */
bool ht_infos_forget_range(struct ht_info_table *infos, uint64_t start, uint64_t end);

void ht_info_transfer_begin(struct ht_info_transfer *transfer, struct ht_info_table *infos);
/* Takes the earlier info of a live block, and returns its new one, which has a number. */
uint32_t ht_info_transfer(struct ht_info_transfer *transfer, uint32_t earlier);
void ht_info_transfer_end(struct ht_info_transfer *transfer);

/* The bytes that one sample of this size stands for: the size, over its chance of being chosen. */
uint64_t ht_infos_weight(const struct ht_info_table *infos, uint64_t size);

static inline uint64_t ht_info_size(const struct ht_info_table *infos, uint32_t info)
{
	uint32_t code = infos->entries[info].size_code;
	return ht_likely(code < HT_LARGE_SIZE) ? code
					       : infos->large_sizes.items[code & ~HT_PRIVATE_SIZE];
}

/* The stack of a block that has been accounted. */
static inline uint32_t ht_info_trace(const struct ht_info_table *infos, uint32_t info)
{
	return infos->traces.items[infos->entries[info].number] & ~HT_RESIZES;
}

/* Call once for each release, before its record is printed. Returns the block's size. */
static inline uint64_t ht_infos_release(struct ht_info_table *infos, uint32_t info)
{
	uint32_t code = infos->entries[info].size_code;
	return ht_likely(code < HT_LARGE_SIZE) ? code : ht_infos_release_large(infos, info);
}

static inline struct ht_fingerprint ht_fingerprint_extend(struct ht_fingerprint base, uint64_t word)
{
	uint64_t first = (base.first ^ word) * 0x9e3779b97f4a7c15u;
	uint64_t second = (base.second + word) * 0xd6e8feb86659fd93u;
	return (struct ht_fingerprint){ first << 31 | first >> 33, second << 27 | second >> 37 };
}

/* The key is the fingerprint of the stack's return addresses, outermost first, and the size. */
static inline struct ht_info_cache_entry *ht_info_cache_slot(const struct ht_info_table *infos,
							     struct ht_fingerprint key)
{
	/* A product's top bits are its best mixed, and the rotation has put them below bit 31. */
	return &infos->cache[key.first >> (31 - HT_INFO_CACHE_BITS) & infos->cache_mask];
}

/* Returns 0 if the cache does not have it. */
static inline uint32_t ht_infos_find_cached(const struct ht_info_table *infos,
					    struct ht_fingerprint key)
{
	struct ht_info_cache_entry *entry = ht_info_cache_slot(infos, key);
	uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
	uint64_t value = atomic_load_explicit(&entry->value, memory_order_relaxed);
	return (check ^ value) == key.first && value >> 32 == (uint32_t)key.second ? (uint32_t)value
										   : 0;
}
