/* Errors are objects: a function that can fail returns NULL on success. */
#pragma once

#include "common/base/compiler.h"

struct ht_error {
	const char *message; /* One line: the cause and, where there is one, the remedy. */
};

/* Static, so that it can be returned when nothing can be allocated. */
extern struct ht_error ht_no_memory;

struct ht_error *ht_error_create(const char *format, ...) HT_PRINTF(1, 2)
	__attribute__((returns_nonnull));
/* Appends ": " and the text for errnum. */
struct ht_error *ht_error_from_errno(int errnum, const char *format, ...) HT_PRINTF(2, 3)
	__attribute__((returns_nonnull));
void ht_error_destroy(struct ht_error *error); /* NULL and &ht_no_memory are allowed. */
