#include "preload/shim/elf/image.h"

#include <gnu/lib-names.h>
#include <string.h>

#include "preload/shim/base/session.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_INDEX ELF64_R_SYM
#else
#define SYMBOL_INDEX ELF32_R_SYM
#endif

/* Not strcmp, because ht_bypass_interposers() runs before any import may be called. */
static bool is_same_name(const char *one, const char *other)
{
	while (*one && *one == *other)
		one++, other++;
	return *one == *other;
}

/* An entry of the dynamic section, or 0 if there is none. */
static uintptr_t dynamic_value(const ElfW(Dyn) * entry, ElfW(Sxword) tag)
{
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/*
 * The loader adds the bias to these entries in place, unless the section is read-only. The bias can
 * be negative: gVisor's vDSO is linked at the top of the address space.
 */
static void *dynamic_table(const struct ht_image *image, ElfW(Sxword) tag)
{
	uintptr_t value = dynamic_value(image->dynamic, tag);
	if (!value || ht_segment_holding(&image->info, (void *)value, 0, 0).type)
		return (void *)value;
	return (void *)(value + image->info.dlpi_addr);
}

struct ht_image ht_image_of(const struct dl_phdr_info *info)
{
	struct ht_image image = { .info = *info, .soname = "" };
	image.dynamic = (const void *)ht_find_segment(info, PT_DYNAMIC).start;
	image.strings = dynamic_table(&image, DT_STRTAB);
	if (!image.strings)
		return image;
	image.soname = image.strings + dynamic_value(image.dynamic, DT_SONAME);
	image.symbols = dynamic_table(&image, DT_SYMTAB);
	if (image.symbols) {
		image.versions = dynamic_table(&image, DT_VERSYM);
		image.gnu_hash = dynamic_table(&image, DT_GNU_HASH);
		image.sysv_hash = dynamic_table(&image, DT_HASH);
	}
	return image;
}

struct image_search {
	const void *address;
	struct ht_image *found;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *argument)
{
	(void)size;
	struct image_search *search = argument;
	if (!ht_segment_holding(info, search->address, 1, 0).type)
		return 0;
	*search->found = ht_image_of(info);
	return 1;
}

bool ht_image_at(const void *address, struct ht_image *ret)
{
	struct dl_phdr_info info;
	if (ht_module_at(address, &info) && ht_segment_holding(&info, address, 1, 0).type) {
		*ret = ht_image_of(&info);
		return true;
	}
	return dl_iterate_phdr(match_address, &(struct image_search){ address, ret });
}

const char *ht_image_name(const struct ht_image *image)
{
	const char *path = *image->info.dlpi_name ? image->info.dlpi_name : ht_session.executable;
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool ht_image_is_c_library(const struct ht_image *image)
{
	return is_same_name(image->soname, LIBC_SO);
}

bool ht_image_is_shim(const struct ht_image *image)
{
	return ht_image_holds(image, &ht_session, 1, PF_W);
}

bool ht_image_has_text_at(const struct ht_image *image, const void *address, const char *text)
{
	size_t size = strlen(text) + 1;
	return ht_image_holds(image, address, size, PF_R) && memcmp(address, text, size) == 0;
}

/*
 * A GNU hash table leaves out the first symbols, which are mostly imports. Each bucket gives the
 * first symbol of a run. Each symbol has a word with its hash, whose low bit marks a run's end.
 */
struct gnu_hash_table {
	uint32_t bucket_count;
	uint32_t first_hashed;
	const uint32_t *buckets;
	const uint32_t *hashes; /* Of the symbols from first_hashed on. */
};

static struct gnu_hash_table gnu_hash_table(const uint32_t *header)
{
	uint32_t bloom_filter_words = header[2];
	const uint32_t *buckets =
		(const void *)((const ElfW(Addr) *)(header + 4) + bloom_filter_words);
	return (struct gnu_hash_table){ header[0], header[1], buckets, buckets + header[0] };
}

/* Only a hash table tells. In the GNU one, the last symbol ends the run that starts last. */
static size_t count_symbols(const struct ht_image *image)
{
	if (!image->gnu_hash)
		return image->sysv_hash ? image->sysv_hash[1] : 0;
	struct gnu_hash_table table = gnu_hash_table(image->gnu_hash);
	uint32_t last = 0;
	for (uint32_t i = 0; i < table.bucket_count; i++)
		last = table.buckets[i] > last ? table.buckets[i] : last;
	if (!last)
		return table.first_hashed;
	while (!(table.hashes[last - table.first_hashed] & 1))
		last++;
	return last + 1;
}

static const char *name_of(const struct ht_image *image, size_t index)
{
	return image->strings + image->symbols[index].st_name;
}

/* As for dlsym, a version other than the default does not match. */
static bool matches(const struct ht_image *image, size_t index, const char *name)
{
	enum {
		NOT_DEFAULT = 0x8000
	};
	return is_same_name(name_of(image, index), name) &&
	       !(image->versions && image->versions[index] & NOT_DEFAULT);
}

/* Searches the first `count` symbols one by one. Returns the symbol's index, or 0. */
static size_t scan(const struct ht_image *image, size_t count, const char *name)
{
	for (size_t index = 1; index < count; index++)
		if (matches(image, index, name))
			return index;
	return 0;
}

/* Searches the hashed symbols of a GNU table, or else all. Returns the symbol's index, or 0. */
static size_t look_up(const struct ht_image *image, const char *name)
{
	if (!image->gnu_hash)
		return scan(image, count_symbols(image), name);
	uint32_t hash = 5381;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	struct gnu_hash_table table = gnu_hash_table(image->gnu_hash);
	size_t index = table.bucket_count ? table.buckets[hash % table.bucket_count] : 0;
	for (; index; index++) {
		uint32_t word = table.hashes[index - table.first_hashed];
		if ((word | 1) == (hash | 1) && matches(image, index, name))
			return index;
		if (word & 1)
			break;
	}
	return 0;
}

static bool is_function(const ElfW(Sym) * symbol)
{
	return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

static void *definition_of(const struct ht_image *image, const ElfW(Sym) * symbol)
{
	return symbol->st_shndx == SHN_UNDEF ? NULL
					     : (void *)(image->info.dlpi_addr + symbol->st_value);
}

void *ht_image_export(const struct ht_image *image, const char *name)
{
	size_t index = look_up(image, name);
	return index && is_function(&image->symbols[index])
		       ? definition_of(image, &image->symbols[index])
		       : NULL;
}

void *ht_image_resolve(const struct ht_image *image, const char *name)
{
	size_t index = look_up(image, name);
	if (!index || ELF64_ST_TYPE(image->symbols[index].st_info) != STT_GNU_IFUNC)
		return ht_image_export(image, name);
	void *(*resolver)(unsigned long, void *) = definition_of(image, &image->symbols[index]);
	return resolver ? resolver(__getauxval(AT_HWCAP), NULL) : NULL;
}

bool ht_image_imports(const struct ht_image *image, const char *name)
{
	if (image->gnu_hash && scan(image, gnu_hash_table(image->gnu_hash).first_hashed, name))
		return true;
	size_t index = look_up(image, name);
	return index && image->symbols[index].st_shndx == SHN_UNDEF;
}

void ht_image_visit_functions(const struct ht_image *image,
			      void (*visit)(struct ht_dynamic_function function, void *argument),
			      void *argument)
{
	for (size_t index = 1, count = count_symbols(image); index < count; index++) {
		ElfW(Sym) *symbol = &image->symbols[index];
		if (is_function(symbol))
			visit((struct ht_dynamic_function){ name_of(image, index),
							    definition_of(image, symbol),
							    (uintptr_t *)&symbol->st_value },
			      argument);
	}
}

void ht_image_visit_slots(const struct ht_image *image,
			  void (*visit)(struct ht_bound_slot slot, void *argument), void *argument)
{
	const struct {
		ElfW(Sxword) start_tag, size_tag;
		bool has_addends;
	} tables[] = { { DT_JMPREL, DT_PLTRELSZ,
			 dynamic_value(image->dynamic, DT_PLTREL) == DT_RELA },
		       { DT_RELA, DT_RELASZ, true },
		       { DT_REL, DT_RELSZ, false } };

	for (size_t i = 0; image->symbols && i < HT_COUNT(tables); i++) {
		const char *start = dynamic_table(image, tables[i].start_tag);
		size_t size = start ? dynamic_value(image->dynamic, tables[i].size_tag) : 0;
		/* An entry with an addend begins like one without. */
		size_t stride = tables[i].has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
		for (size_t at = 0; at + stride <= size; at += stride) {
			const ElfW(Rel) *relocation = (const void *)(start + at);
			uintptr_t word = image->info.dlpi_addr + relocation->r_offset;
			size_t index = SYMBOL_INDEX(relocation->r_info);
			int type = ELF64_ST_TYPE(image->symbols[index].st_info);
			if (index && (type == STT_FUNC || type == STT_NOTYPE) &&
			    word % sizeof(word) == 0)
				visit((struct ht_bound_slot){ name_of(image, index),
							      (uintptr_t *)word,
							      image->symbols[index].st_shndx ==
								      SHN_UNDEF },
				      argument);
		}
	}
}

ht_initializer **ht_initializers_of(const struct link_map *library, size_t *count)
{
	/* This is an entry to which the loader does not add the bias. */
	uintptr_t offset = dynamic_value(library->l_ld, DT_INIT_ARRAY);
	*count = offset ? dynamic_value(library->l_ld, DT_INIT_ARRAYSZ) / sizeof(void *) : 0;
	return (ht_initializer **)(library->l_addr + offset);
}

ht_initializer *ht_first_preinitializer(const struct link_map *program)
{
	uintptr_t offset = dynamic_value(program->l_ld, DT_PREINIT_ARRAY);
	bool has_any = offset && dynamic_value(program->l_ld, DT_PREINIT_ARRAYSZ);
	return has_any ? *(ht_initializer **)(program->l_addr + offset) : NULL;
}
