/* The entries of /proc/PID/pagemap, which has one of 64 bits for each page. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HT_PAGE_IS_PRESENT ((uint64_t)1 << 63)
#define HT_PAGE_IS_SWAPPED ((uint64_t)1 << 62)
#define HT_PAGE_IS_FILES ((uint64_t)1 << 61) /* Or shared memory's. */
#define HT_PAGE_IS_GUARD ((uint64_t)1 << 58)
#define HT_PAGE_IS_EXCLUSIVE ((uint64_t)1 << 56)

/* What one page of a page table maps: 2 MiB if pages have 4 KiB, and 512 MiB if 64 KiB. */
static inline uint64_t ht_huge_page_bytes(uint64_t page_size)
{
	return page_size / sizeof(uint64_t) * page_size;
}

static inline bool ht_page_is_touched(uint64_t entry)
{
	return entry & (HT_PAGE_IS_PRESENT | HT_PAGE_IS_SWAPPED) && !(entry & HT_PAGE_IS_GUARD);
}
