/* An index of which instructions of a module refer to which places in its Rust source. */
#pragma once

#include "common/symbols/code/binary.h"
#include "common/symbols/code/rust_paths.h"
#include "common/symbols/elf/eh_frame.h"

struct ht_rust_file {
	char *path;
	enum ht_rust_origin origin;
	bool is_raw_vec;
};

/* One line and column of a file. */
struct ht_rust_place {
	uint32_t file;
	uint32_t function_count; /* How many functions refer to it. */
	uint32_t host_count;	 /* How many of those have stronger evidence of another file. */
	uint64_t last_function;	 /* The last that was counted, so that none counts twice. */
};

/* An instruction that takes the address of a place's constant. */
struct ht_rust_use {
	uint64_t last; /* The address of its last byte. */
	uint32_t place;
	bool is_repeat; /* The function has an earlier use of the same place. */
	bool is_first;	/* The function has no earlier use at all. */
};

struct ht_rust_uses {
	const struct ht_rust_use *items;
	size_t count;
};

struct ht_rust_evidence {
	struct ht_binary binary;
	const struct ht_eh_frame *functions;
	HT_ARRAY(struct ht_rust_file) files;
	HT_ARRAY(struct ht_rust_place) places;
	HT_ARRAY(struct ht_rust_use) uses; /* In order of address. */
};

/* Borrows functions and its file. Returns false, holding nothing, if there is no evidence. */
bool ht_rust_evidence_init(struct ht_rust_evidence *evidence, const struct ht_eh_frame *functions);
void ht_rust_evidence_deinit(struct ht_rust_evidence *evidence);

struct ht_rust_uses ht_rust_evidence_in(const struct ht_rust_evidence *evidence,
					struct ht_function_bounds function);

static inline const struct ht_rust_place *ht_rust_use_place(const struct ht_rust_evidence *evidence,
							    const struct ht_rust_use *use)
{
	return &evidence->places.items[use->place];
}

static inline const struct ht_rust_file *ht_rust_use_file(const struct ht_rust_evidence *evidence,
							  const struct ht_rust_use *use)
{
	return &evidence->files.items[ht_rust_use_place(evidence, use)->file];
}

/*
 * Several functions share a place for one of two reasons. The instances of a generic function are
 * all from its file. A helper that was inlined says nothing about the functions around it, and it
 * shows in that many of them have places of their own.
 */
static inline bool ht_rust_place_is_inlined(const struct ht_rust_place *place)
{
	return place->host_count * 4 >= place->function_count;
}
