/*
 * Parses /proc/PID/maps and smaps, the kernel's lists of a process's mappings.
 *
 * The caller opens the file with ht_proc_open(), and may keep it to read it again and again. An
 * open file stays readable if the process becomes undumpable, and reads as empty after exit or
 * exec. The process runs while we read, so the result is not a snapshot of one moment.
 */
#pragma once

#include <stdint.h>

#include "common/base/array.h"
#include "common/base/text.h"
#include "common/proc/file.h"

struct ht_maps_entry {
	uint64_t start;
	uint64_t end;
	uint64_t inode;	    /* 0 if no file is mapped. */
	uint64_t resident;  /* In bytes; 0 unless it was read from smaps. */
	size_t name;	    /* An offset into the names; see ht_maps_name(). */
	uint8_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC. */
	bool is_shared;
	/* These are false unless it was read from smaps. */
	bool has_private_pages; /* The process has written to it; they may be in swap. */
	bool is_device;
};

/* Zero-initialize it. Each read replaces the contents and reuses the memory. */
struct ht_maps {
	HT_ARRAY(struct ht_maps_entry) entries; /* Ascending and disjoint. */
	struct ht_text names;
};

/*
 * Reads the file from its beginning. Returns 0, ENOMEM, EIO, or ESRCH if the file is NULL or the
 * address space was gone before the end of the file was reached.
 */
int ht_maps_read(struct ht_maps *maps, FILE *file);
/* The same, but stops at the first mapping that ends above address, without its resident size. */
int ht_maps_read_until(struct ht_maps *maps, FILE *file, uint64_t address);
void ht_maps_deinit(struct ht_maps *maps); /* Leaves it empty and usable. */

/* Whether the address space that the file was opened on still exists. */
bool ht_maps_is_alive(FILE *file);

/* The mapping that holds address, or NULL. */
const struct ht_maps_entry *ht_maps_find(const struct ht_maps *maps, uint64_t address);

/* As the kernel prints it: "", "[stack]", or a path, which may end in " (deleted)". */
static inline const char *ht_maps_name(const struct ht_maps *maps,
				       const struct ht_maps_entry *entry)
{
	return maps->names.bytes + entry->name;
}
