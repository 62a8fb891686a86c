/*
 * Numbers stacks (`t` records) and pairs of size and stack (`a` records, here called sites).
 *
 * The truth is a tree of stack nodes. In front of it is a cache keyed on a 96-bit fingerprint of
 * the whole stack and the size, so that a repeated allocation costs one lookup however deep it is.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/index_map.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/output.h"

enum {
	HT_SITE_CACHE_BITS = 17,
	HT_FRAMES_COPIED_AT_ONCE = 8
};

struct ht_fingerprint {
	uint64_t first;
	uint64_t second;
};

/*
 * A ring's current stack, by level; level 0 stands for the empty one. The fingerprints run ahead of
 * the rest, so that cache entries can be fetched before they are needed.
 */
struct ht_path {
	uint32_t fingerprinted_depth;
	uint32_t depth;
	uint32_t resolved; /* nodes[] is right up to here. */
	struct ht_fingerprint fingerprints[HT_MAX_FRAMES + 2];
	uint64_t ips[HT_MAX_FRAMES + 2 + HT_FRAMES_COPIED_AT_ONCE];
	uint32_t nodes[HT_MAX_FRAMES + 2];
};

struct ht_site_cache_entry {
	uint64_t first;
	uint32_t second;
	uint32_t site;
};

struct ht_node {
	uint32_t address; /* Its `i` record. */
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t first_site;
};

#define HT_UNNUMBERED 0x80000000u

#define HT_LARGE_SIZE 0x80000000u

struct ht_site {
	uint32_t size_code; /* The size requested, or HT_LARGE_SIZE + its index among the large. */
	/* Of its `a` record, written just before its first `+`. Until then, HT_UNNUMBERED + its
	 * node. */
	uint32_t number;
};

struct ht_sites {
	struct ht_site_cache_entry *cache;
	HT_ARRAY(struct ht_site) all; /* From 1. */
	uint32_t numbered;
	HT_ARRAY(struct ht_node) nodes;
	struct ht_index_map addresses;
	uint32_t address_count;
	struct ht_index_map later_sites; /* All but each node's first. */
	struct ht_index_map large_size_codes;
	HT_ARRAY(uint64_t) large_sizes;
	struct ht_index_map crowded_children;
	uint64_t sample_bytes;
	uint64_t shim_start;
	uint64_t shim_end;
	struct ht_output *output;
};

void ht_sites_init(struct ht_sites *sites, struct ht_output *output, const struct ht_start *start);

/* These write the `t` records that are new. */
uint32_t ht_sites_trace(struct ht_sites *sites, struct ht_path *path);
uint32_t ht_sites_find_uncached(struct ht_sites *sites, struct ht_path *path, uint64_t size);

/* Writes an unnumbered site's `a` record. Returns the site to charge this allocation to. */
uint32_t ht_sites_number(struct ht_sites *sites, uint32_t site);
/* Call before the file ends. */
void ht_sites_finish(struct ht_sites *sites);

/* Returns whether any address was known there; if so, every path's `resolved` must be zeroed. */
bool ht_sites_forget_range(struct ht_sites *sites, uint64_t start, uint64_t end);

/* The bytes that one sample of this size stands for. */
uint64_t ht_sites_weight(const struct ht_sites *sites, uint64_t size);

static inline uint64_t ht_site_size(const struct ht_sites *sites, uint32_t site)
{
	uint32_t code = sites->all.items[site].size_code;
	return ht_likely(code < HT_LARGE_SIZE) ? code
					       : sites->large_sizes.items[code - HT_LARGE_SIZE];
}

static inline struct ht_fingerprint ht_fingerprint_extend(struct ht_fingerprint base, uint64_t word)
{
	uint64_t first = (base.first ^ word) * 0x9e3779b97f4a7c15u;
	uint64_t second = (base.second + word) * 0xd6e8feb86659fd93u;
	return (struct ht_fingerprint){ first << 31 | first >> 33, second << 27 | second >> 37 };
}

/* The caller has checked that the frames fit. Returns the whole stack's fingerprint. */
static inline struct ht_fingerprint ht_path_fingerprint(struct ht_path *path, uint32_t kept,
							const uint64_t *frames, uint32_t added)
{
	struct ht_fingerprint *level = path->fingerprints + kept, fingerprint = *level;
	for (const uint64_t *end = frames + added; frames != end; frames++)
		*++level = fingerprint = ht_fingerprint_extend(fingerprint, *frames);
	path->fingerprinted_depth = kept + added;
	return fingerprint;
}

/* To spare a branch on their number, it reads HT_FRAMES_COPIED_AT_ONCE frames at least. */
static inline void ht_path_update(struct ht_path *path, uint32_t kept, const uint64_t *frames,
				  uint32_t added)
{
	memcpy(path->ips + kept + 1, frames, HT_FRAMES_COPIED_AT_ONCE * sizeof(*frames));
	if (ht_unlikely(added > HT_FRAMES_COPIED_AT_ONCE))
		memcpy(path->ips + kept + 1, frames, added * sizeof(*frames));
	path->depth = kept + added;
	path->resolved = path->resolved < kept ? path->resolved : kept;
}

/* The key is a stack's fingerprint, extended by the size. */
static inline struct ht_site_cache_entry *ht_site_cache_entry(const struct ht_sites *sites,
							      struct ht_fingerprint key)
{
	/* The rotation has put the product's best bits at the bottom. */
	return &sites->cache[key.first >> (31 - HT_SITE_CACHE_BITS) &
			     ((1 << HT_SITE_CACHE_BITS) - 1)];
}

static inline uint32_t ht_sites_find(struct ht_sites *sites, struct ht_path *path, uint64_t size,
				     struct ht_fingerprint key)
{
	struct ht_site_cache_entry *entry = ht_site_cache_entry(sites, key);
	if (ht_unlikely(entry->first != key.first || entry->second != (uint32_t)key.second))
		*entry = (struct ht_site_cache_entry){ key.first, (uint32_t)key.second,
						       ht_sites_find_uncached(sites, path, size) };
	__builtin_prefetch(&sites->all.items[entry->site]);
	return entry->site;
}
