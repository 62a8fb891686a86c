/* The dynamic symbols and relocations of a module that the loader has relocated, read in place. */
#pragma once

#include "preload/shim/elf/segments.h"

struct ht_image {
	struct dl_phdr_info info;
	const ElfW(Dyn) * dynamic; /* NULL if it has no dynamic section. */
	ElfW(Sym) * symbols;	   /* NULL if it has no dynamic symbols. */
	const char *strings;
	const ElfW(Versym) * versions; /* Of each symbol; NULL if none has one. */
	const uint32_t *gnu_hash;
	const Elf_Symndx *sysv_hash;
	const char *soname; /* "" if it has none. */
};

struct ht_image ht_image_of(const struct dl_phdr_info *info);
/* Finds the module that holds address. May take the loader's lock. */
bool ht_image_at(const void *address, struct ht_image *ret);
/* The file's name without its directory. */
const char *ht_image_name(const struct ht_image *image);
bool ht_image_is_c_library(const struct ht_image *image);
bool ht_image_is_shim(const struct ht_image *image);

/* Whether one loaded segment holds all of these bytes, and has all of these PF_ flags. */
static inline bool ht_image_holds(const struct ht_image *image, const void *address, size_t size,
				  uint32_t flags)
{
	return ht_segment_holding(&image->info, address, size, flags).type != PT_NULL;
}

/* Whether address points at exactly this text, inside the image. */
bool ht_image_has_text_at(const struct ht_image *image, const void *address, const char *text);

/* The function that it exports under that name, in its default version, or NULL. */
void *ht_image_export(const struct ht_image *image, const char *name);
/* The same, but for an indirect function (IFUNC) it asks which version suits this processor. */
void *ht_image_resolve(const struct ht_image *image, const char *name);
bool ht_image_imports(const struct ht_image *image, const char *name);

/* A function among the dynamic symbols. */
struct ht_dynamic_function {
	const char *name;
	void *address;	  /* NULL if it is imported. */
	uintptr_t *value; /* The field that holds its address minus the module's bias. */
};

void ht_image_visit_functions(const struct ht_image *image,
			      void (*visit)(struct ht_dynamic_function function, void *argument),
			      void *argument);

/* A word, in the GOT or in data, where the loader stores the address of a function. */
struct ht_bound_slot {
	const char *name;
	uintptr_t *word;
	bool is_import; /* The module has no definition of its own. */
};

void ht_image_visit_slots(const struct ht_image *image,
			  void (*visit)(struct ht_bound_slot slot, void *argument), void *argument);

typedef void ht_initializer(int argc, char **argv, char **environment);

/* A library's DT_INIT_ARRAY. This calls nothing in the C library, which may not be ready. */
ht_initializer **ht_initializers_of(const struct link_map *library, size_t *count);
/* The first function in the program's DT_PREINIT_ARRAY, or NULL. */
ht_initializer *ht_first_preinitializer(const struct link_map *program);
