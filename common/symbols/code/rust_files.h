/*
 * Infers the source file of Rust code that has no debug information, from the source locations that
 * its function refers to. docs/stripped-rust.md gives the rules and their accuracy.
 */
#pragma once

#include "common/symbols/elf/eh_frame.h"

struct ht_rust_files;

/* Borrows functions and its file. Returns NULL if the module has no Rust code that can be read. */
struct ht_rust_files *ht_rust_files_open(const struct ht_eh_frame *functions);
void ht_rust_files_close(struct ht_rust_files *files); /* NULL is allowed. */

/*
 * The file for the call whose last byte is at address, or NULL if there is no evidence. It lasts
 * until files is closed, and is untrusted text. symbol is the function's mangled name, or NULL.
 */
const char *ht_rust_files_infer(struct ht_rust_files *files, uint64_t address, const char *symbol);
