/* The launcher's end of the two files that preload/protocol/journal.h describes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"
#include "preload/protocol/journal.h"

struct ht_journal_file {
	int fd; /* -1 if there is no such file. */
	off_t bytes_read;
};

struct ht_journal_files {
	struct ht_journal_file files[2];
	char public_path[96]; /* Empty if there is none. */
};

/* Creates the files, and names them in our environment. Attaching needs no public one. */
struct ht_error *ht_journal_files_init(struct ht_journal_files *journal, bool with_public_file);
void ht_journal_files_deinit(struct ht_journal_files *journal);
/* Removes the public file's name. Writers that have opened it go on using it. */
void ht_journal_files_unlink(struct ht_journal_files *journal);

/* Returns false if there is no new entry. One writer's entries come in order. */
bool ht_journal_files_next(struct ht_journal_files *journal, struct ht_journal_entry *ret);
bool ht_journal_files_has_writer(const struct ht_journal_files *journal, uint64_t writer);
