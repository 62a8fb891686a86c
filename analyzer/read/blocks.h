/*
 * Cuts a source into blocks of whole lines, and splits those (split.h). A thread can do that ahead
 * of the caller, which leaves the caller only the work that needs the earlier records.
 */
#pragma once

#include "analyzer/read/source.h"
#include "analyzer/read/split.h"

struct ht_text_block {
	struct ht_text text;
	struct ht_split_lines lines;
	bool is_split;
	bool is_last;	      /* It may be empty. */
	bool is_unterminated; /* It is one line, which had no newline and was given one. */
	struct ht_error *error;
	struct ht_text_block *next; /* For whoever holds the block. */
};

/* First in, first out. Zero-initialise it. */
struct ht_block_list {
	struct ht_text_block *first;
	struct ht_text_block *last;
	size_t count;
};

void ht_block_list_append(struct ht_block_list *list, struct ht_text_block *block);
struct ht_text_block *ht_block_list_take(struct ht_block_list *list); /* NULL if it is empty. */

struct ht_block_reader;

/* Borrows source. Its first blocks are always read on the caller's thread. */
struct ht_block_reader *ht_block_reader_create(struct ht_source *source);
/* All blocks must have been given back. */
void ht_block_reader_destroy(struct ht_block_reader *reader);

/* Call it only until there is an error or a last block. The block may not be split yet. */
struct ht_error *ht_block_reader_next(struct ht_block_reader *reader, struct ht_text_block **ret);
void ht_block_reader_give_back(struct ht_block_reader *reader, struct ht_text_block *block);

/* Does nothing if the block is split already. */
void ht_block_split(struct ht_text_block *block);
/* Saves memory, for a block that must wait long. */
void ht_block_unsplit(struct ht_text_block *block);
