/*
 * A writer that starts as root stays root, since it could not otherwise look into /proc once the
 * program has changed its user. But it opens and reads what the program names only with the rights
 * that the program has at the time. Any thread may call these.
 */
#pragma once

#include "common/proc/rights.h"
#include "preload/writer/base/process.h"

/* Borrows process. Until this is called, the program is taken to have our rights. */
void ht_program_rights_init(const struct ht_traced_process *process);

/*
 * Returns NULL if the program's rights are ours. Otherwise it returns the buffer, filled with them.
 * Once the program is gone, they are the last that were seen.
 */
const struct ht_rights *ht_program_rights(struct ht_rights *buffer);

/*
 * Opens a regular file for reading with those rights, which may be NULL, or returns -1. The path is
 * as for openat().
 */
int ht_open_with_rights(const struct ht_rights *rights, int directory, const char *path);
