#include "preload/writer/heap/old_blocks.h"

#include <stdlib.h>
#include <string.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"

enum {
	VECTOR_OFFSETS = 8
};

typedef uint16_t offset_vector __attribute__((vector_size(VECTOR_OFFSETS * sizeof(uint16_t))));

static uint16_t offset_of(uint64_t address)
{
	return address & ((1u << HT_OLD_PAGE_SHIFT) - 1);
}

static uint32_t *cohorts_of(const struct ht_old_page *page)
{
	return (uint32_t *)(void *)(page->offsets + page->capacity);
}

static uint32_t join_cohort(struct ht_old_blocks *blocks, struct ht_live_block block)
{
	uint32_t hash = block.info + block.tick * 0x9e3779b1u + block.thread * 0x85ebca6bu;
	struct ht_cohort_hint *hint = &blocks->recent_cohorts[hash % HT_RECENT_COHORTS];
	struct ht_cohort *cohorts = blocks->cohorts.items;
	/* The cohort must be in use and have room: from 1 to UINT32_MAX - 1 members. */
	if (hint->hash == hash && hint->index &&
	    cohorts[hint->index].members - 1 < UINT32_MAX - 1 &&
	    memcmp(&cohorts[hint->index].block, &block, sizeof(block)) == 0) {
		cohorts[hint->index].members++;
		return hint->index;
	}

	uint32_t index = blocks->unused_cohort;
	if (index) {
		blocks->unused_cohort = cohorts[index].block.info;
		__builtin_prefetch(&cohorts[blocks->unused_cohort], 1);
		cohorts[index] = (struct ht_cohort){ block, 1 };
	} else {
		if (!blocks->cohorts.count)
			ht_table_push(&blocks->cohorts, (struct ht_cohort){ 0 });
		ht_check_memory(blocks->cohorts.count < UINT32_MAX);
		index = (uint32_t)blocks->cohorts.count;
		ht_table_push(&blocks->cohorts, (struct ht_cohort){ block, 1 });
	}
	*hint = (struct ht_cohort_hint){ hash, index };
	return index;
}

static struct ht_live_block leave_cohort(struct ht_old_blocks *blocks, uint32_t index)
{
	struct ht_cohort *cohort = &blocks->cohorts.items[index];
	struct ht_live_block block = cohort->block;
	if (--cohort->members == 0) {
		cohort->block.info = blocks->unused_cohort;
		blocks->unused_cohort = index;
	}
	return block;
}

static uint32_t add_page(struct ht_old_blocks *blocks, uint64_t key)
{
	uint32_t index = blocks->unused_page;
	if (index) {
		blocks->unused_page = blocks->pages.items[index].count;
	} else {
		index = blocks->pages.count ? (uint32_t)blocks->pages.count : 1;
		if (!ht_array_reserve(&blocks->pages, index + (size_t)1))
			return 0;
		blocks->pages.count = index + (size_t)1;
	}
	blocks->pages.items[index] = (struct ht_old_page){ 0 };
	blocks->empty_page = 0;
	return ht_index_map_put(&blocks->directory, key, index) ? index : 0;
}

/* A heap grows page by page, so the page below tells how many blocks to expect. */
static uint32_t expected_count(const struct ht_old_blocks *blocks, uint64_t key)
{
	uint32_t below = ht_index_map_get(&blocks->directory, key - 1);
	return below ? blocks->pages.items[below].count : 0;
}

static bool grow(struct ht_old_page *page, uint32_t expected)
{
	uint32_t wanted = page->count + page->count / 4 + 1;
	struct ht_old_page grown = { .count = page->count };
	grown.capacity = ((wanted > expected ? wanted : expected) + VECTOR_OFFSETS - 1) /
			 VECTOR_OFFSETS * VECTOR_OFFSETS;
	grown.offsets = malloc(grown.capacity * (sizeof(uint16_t) + sizeof(uint32_t)));
	if (!grown.offsets)
		return false;
	if (page->count) {
		memcpy(grown.offsets, page->offsets, page->count * sizeof(uint16_t));
		memcpy(cohorts_of(&grown), cohorts_of(page), page->count * sizeof(uint32_t));
	}
	/* Unused offsets match nothing, so the search needs no mask. */
	memset(grown.offsets + grown.count, 0xff,
	       (grown.capacity - grown.count) * sizeof(uint16_t));
	free(page->offsets);
	*page = grown;
	return true;
}

bool ht_old_blocks_add(struct ht_old_blocks *blocks, uint64_t address, struct ht_live_block block)
{
	uint64_t key = address >> HT_OLD_PAGE_SHIFT;
	uint32_t index = ht_index_map_get(&blocks->directory, key);
	if (ht_unlikely(!index) && !(index = add_page(blocks, key)))
		return false;
	struct ht_old_page *page = &blocks->pages.items[index];
	if (ht_unlikely(page->count == page->capacity) && !grow(page, expected_count(blocks, key)))
		return false;
	page->offsets[page->count] = offset_of(address);
	cohorts_of(page)[page->count++] = join_cohort(blocks, block);
	return true;
}

/* The last position that holds offset, or -1. */
static ptrdiff_t find_offset(const struct ht_old_page *page, uint16_t offset)
{
	for (ptrdiff_t at = (page->count - 1) / VECTOR_OFFSETS * VECTOR_OFFSETS; at >= 0;
	     at -= VECTOR_OFFSETS) {
		offset_vector vector;
		uint64_t halves[2];
		memcpy(&vector, page->offsets + at, sizeof(vector));
		vector = (offset_vector)(vector == offset);
		memcpy(halves, &vector, sizeof(halves));
		if (!(halves[0] | halves[1]))
			continue;
		uint64_t half = halves[1] ? halves[1] : halves[0];
		return at + (halves[1] ? VECTOR_OFFSETS / 2 : 0) +
		       (63 - __builtin_clzll(le64toh(half))) / 16;
	}
	return -1;
}

struct ht_live_block ht_old_blocks_take(struct ht_old_blocks *blocks, uint64_t address)
{
	uint32_t index = ht_index_map_get(&blocks->directory, address >> HT_OLD_PAGE_SHIFT);
	if (!index) {
		blocks->empty_page = (address >> HT_OLD_PAGE_SHIFT) + 1;
		return (struct ht_live_block){ 0 };
	}
	struct ht_old_page *page = &blocks->pages.items[index];
	ptrdiff_t at = find_offset(page, offset_of(address));
	if (at < 0)
		return (struct ht_live_block){ 0 };

	uint32_t *cohorts = cohorts_of(page);
	struct ht_live_block block = leave_cohort(blocks, cohorts[at]);
	uint32_t last = --page->count;
	if (ht_unlikely(blocks->has_layers)) {
		size_t later = last - (size_t)at;
		memmove(page->offsets + at, page->offsets + at + 1, later * sizeof(*page->offsets));
		memmove(cohorts + at, cohorts + at + 1, later * sizeof(*cohorts));
	} else {
		page->offsets[at] = page->offsets[last];
		cohorts[at] = cohorts[last];
	}
	page->offsets[last] = UINT16_MAX;
	if (!last) {
		free(page->offsets);
		*page = (struct ht_old_page){ .count = blocks->unused_page };
		blocks->unused_page = index;
		ht_index_map_remove(&blocks->directory, address >> HT_OLD_PAGE_SHIFT);
	}
	return block;
}

void ht_old_blocks_visit(const struct ht_old_blocks *blocks, ht_block_visitor *visit, void *context)
{
	for (size_t slot = 0; slot < blocks->directory.capacity; slot++) {
		struct ht_index_slot entry = blocks->directory.slots[slot];
		if (!entry.index)
			continue;
		const struct ht_old_page *page = &blocks->pages.items[entry.index];
		for (uint32_t i = 0; i < page->count; i++)
			visit(context, entry.key << HT_OLD_PAGE_SHIFT | page->offsets[i],
			      blocks->cohorts.items[cohorts_of(page)[i]].block.info);
	}
}

void ht_old_blocks_deinit(struct ht_old_blocks *blocks)
{
	for (size_t i = 1; i < blocks->pages.count; i++)
		free(blocks->pages.items[i].offsets);
	free(blocks->pages.items);
	ht_table_free(&blocks->cohorts);
	ht_index_map_deinit(&blocks->directory);
}
