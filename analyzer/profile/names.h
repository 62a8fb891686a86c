/* Reads and shortens the names of C, C++ and Rust functions, and the paths of their files. */
#pragma once

#include "common/base/text.h"
#include "common/format/cursor.h"

/* Returns a printable name to free, or NULL if this one needs no change. */
char *ht_name_demangle(const char *name);

/* Appends the name with `<>` for generic arguments, keeping `<Type as Trait>`. */
void ht_name_empty_generics(const char *name, struct ht_text *out);
/* The same, and drops a C++ return type. A name that is still too long loses its middle. */
void ht_name_shorten(const char *name, struct ht_text *out);

/* These take a shortened name, or a full one. */
/* Leaves out a C++ return type and parameter list. */
struct ht_slice ht_name_qualified(const char *name);
/* The crate or outermost namespace; empty if the name tells none. */
struct ht_slice ht_name_crate(const char *name);
/* Whether the function passes an allocation on, like xmalloc, pool_zalloc or operator new. */
bool ht_name_is_wrapper(const char *name);
/* Whether it is one of the functions of jemalloc, tcmalloc, mimalloc or tbbmalloc. */
bool ht_name_is_allocators(const char *name);
/* Whether it is `module+0xOFFSET`, which stands in for a missing symbol. */
bool ht_name_is_offset(const char *name);

/* Whether the crate is one of those that `std` covers. */
bool ht_crate_is_std(struct ht_slice crate);
/* The crate that a source path tells, as it is spelled there; empty if it tells none. */
struct ht_slice ht_path_crate(const char *path);

/* Whether a source file lies where installed headers or downloaded dependencies do. */
bool ht_path_is_foreign(const char *path);
/* Whether the module is a shared library that was installed with the system. */
bool ht_module_is_systems(const char *path);

static inline bool ht_starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static inline bool ht_ends_with(const char *string, const char *suffix)
{
	size_t length = strlen(string);
	return length >= strlen(suffix) && !strcmp(string + length - strlen(suffix), suffix);
}
