/* An ELF file, mapped for reading. A file or section that is damaged reads as absent. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/base/array.h"

struct ht_bytes {
	const uint8_t *data; /* NULL if there are none. */
	size_t size;
};

struct ht_inflated_section {
	size_t index;
	uint8_t *data;
	size_t size;
};

struct ht_elf_file {
	Elf *elf;
	uint64_t number; /* From 1. No other file of this process has had it. */
	char *path;	 /* NULL for an embedded file. */
	int fd;		 /* -1 for an embedded file, or if it was closed to save descriptors. */
	struct stat status;
	struct ht_bytes image;
	struct ht_bytes build_id;
	HT_ARRAY(struct ht_inflated_section) inflated;
};

/* Takes over fd, or opens path if that is -1. Returns NULL unless it is an ELF file. */
struct ht_elf_file *ht_elf_file_open(const char *path, int fd);
/* The compressed ELF file in .gnu_debugdata (MiniDebugInfo, as on Fedora), or NULL. */
struct ht_elf_file *ht_elf_file_open_embedded(struct ht_elf_file *outer);
void ht_elf_file_close(struct ht_elf_file *file); /* NULL is allowed. */

/* The most that the sizes of the open files have added up to. A signal handler may call it. */
uint64_t ht_elf_files_peak_bytes(void);

/* Whether the file was written to since it was opened, so that reading it could fault. */
bool ht_elf_file_changed(const struct ht_elf_file *file);

bool ht_elf_file_has_section(const struct ht_elf_file *file, const char *name);
/* Decompresses it if need be. The bytes last as long as the file. */
struct ht_bytes ht_elf_file_section(struct ht_elf_file *file, const char *name);
/* The file's contents from a link-time address to the end of its segment. */
struct ht_bytes ht_elf_file_at(const struct ht_elf_file *file, uint64_t address);

/*
 * Copies up to size of those bytes with pread(), since touching the mapping would make the 64 KiB
 * around them resident. All files share a cache for this, so it is for one thread at a time.
 */
void ht_elf_file_peek(const struct ht_elf_file *file, uint64_t address, void *out, size_t size);

/* Link-time addresses: where the first code begins, and where the last segment ends. */
uint64_t ht_elf_file_code_start(const struct ht_elf_file *file);
uint64_t ht_elf_file_load_end(const struct ht_elf_file *file);
/* The sum of the loadable segments' sizes in memory. */
uint64_t ht_elf_file_load_size(const struct ht_elf_file *file);

bool ht_bytes_equal(struct ht_bytes a, struct ht_bytes b);
/* At most size bytes from offset on. */
struct ht_bytes ht_bytes_slice(struct ht_bytes bytes, uint64_t offset, uint64_t size);
