/* Compresses text with zstd and writes it to a file. One thread at a time may use it. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "preload/writer/compression/packers.h"

enum ht_flush {
	HT_FLUSH_NONE,
	HT_FLUSH_READABLE, /* Everything so far can be read from the file. */
	HT_FLUSH_FRAME,	   /* The frame ends too, so the file is valid zstd as it is. */
};

struct ht_compressor;

struct ht_compressed_sizes {
	uint64_t file_bytes;
	uint64_t waiting_bytes; /* At most this much text is not yet in the file. */
};

/* Borrows fd, and name, which is for errors. */
struct ht_error *ht_compressor_create(int fd, const char *name, struct ht_compressor **ret);
struct ht_error *ht_compressor_write(struct ht_compressor *compressor, const char *text,
				     size_t size, enum ht_flush flush);
/* The same for text that a packer has compressed. */
struct ht_error *ht_compressor_write_packed(struct ht_compressor *compressor,
					    const struct ht_packing_job *job);
/* Goes on in another file. Call it after HT_FLUSH_FRAME. */
void ht_compressor_begin_file(struct ht_compressor *compressor, int fd);
/* Of the current file. Any thread may ask. */
struct ht_compressed_sizes ht_compressor_sizes(const struct ht_compressor *compressor);
/* Any thread may ask. */
enum ht_pace ht_compressor_pace(const struct ht_compressor *compressor);
/* This much of the text to come was made while the writer was pressed; see pace.h. */
void ht_compressor_note_pressed_text(struct ht_compressor *compressor, size_t size);
