/* One zstd stream into a file. */
#pragma once

#include "common/base/error.h"

enum ht_flush {
	HT_FLUSH_NONE,
	HT_FLUSH_READABLE, /* Everything so far can be read from the file. */
	HT_FLUSH_FRAME,	   /* And the file is valid zstd. Later text starts another frame. */
};

struct ht_compressor;

/* Borrows fd, and name, which is for errors. */
struct ht_error *ht_compressor_create(int fd, const char *name, struct ht_compressor **ret);
struct ht_error *ht_compressor_write(struct ht_compressor *compressor, const char *text,
				     size_t size, enum ht_flush flush);
/* This much of the text to come is from threads that ran together. Such text may pack looser. */
void ht_compressor_note_parallel_text(struct ht_compressor *compressor, size_t size);
