/* The kernel's list of the program's mappings: its maps or smaps file. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/base/array.h"
#include "common/base/text.h"

struct ht_listed {
	uint64_t start;
	uint64_t end;
	uint64_t resident; /* 0 unless it is from smaps. */
	size_t name;	   /* An offset into the names. */
	uint8_t protection;
};

struct ht_listing {
	HT_ARRAY(struct ht_listed) entries; /* Ascending and disjoint. */
	struct ht_text names;
};

/* Returns false if the file is NULL, or if the address space went before it was read to its end. */
bool ht_listing_read(struct ht_listing *listing, FILE *file);
/* Whether the address space that the file was opened on still exists. */
bool ht_listing_is_alive(FILE *file);

static inline const char *ht_listed_name(const struct ht_listing *listing,
					 const struct ht_listed *entry)
{
	return listing->names.bytes + entry->name;
}
