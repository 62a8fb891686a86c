/*
 * The program headers of a loaded ELF file (a module), and the notes that they lead to. All is read
 * in place, and none of it needs the loader to have relocated the module.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* getauxval, by a name that no other library replaces. */
unsigned long __getauxval(unsigned long type);

/* A program header, with its address as it is in this process. */
struct ht_segment {
	uint32_t type;	/* PT_NULL, with all else 0, stands for no segment. */
	uint32_t flags; /* PF_R, PF_W and PF_X. */
	uintptr_t start;
	size_t size;
	size_t file_size; /* The rest starts as zeros. */
	size_t alignment;
};

static inline size_t ht_segment_count(const struct dl_phdr_info *module)
{
	return module->dlpi_phnum;
}

static inline struct ht_segment ht_segment_at(const struct dl_phdr_info *module, size_t index)
{
	const ElfW(Phdr) *header = &module->dlpi_phdr[index];
	return (struct ht_segment){ .type = header->p_type,
				    .flags = header->p_flags,
				    .start = module->dlpi_addr + header->p_vaddr,
				    .size = header->p_memsz,
				    .file_size = header->p_filesz,
				    .alignment = header->p_align };
}

/* The first segment of that type. */
struct ht_segment ht_find_segment(const struct dl_phdr_info *module, uint32_t type);
/* The loaded segment that holds all of these bytes and has all of these flags. */
struct ht_segment ht_segment_holding(const struct dl_phdr_info *module, const void *address,
				     size_t size, uint32_t flags);
/* The PROT_ flags that the loader leaves at address after relocation; PROT_NONE outside. */
int ht_protection_at(const struct dl_phdr_info *module, uintptr_t address);

/* What an unwinder needs of a module: the span of its loaded segments, and its unwind table. */
struct ht_code {
	uintptr_t start;
	uintptr_t end;
	const void *eh_frame_hdr; /* NULL if it has none. */
};

struct ht_code ht_code_of(const struct dl_phdr_info *module);

static inline bool ht_code_holds(const struct ht_code *code, uintptr_t address)
{
	return address - code->start < code->end - code->start;
}

/* The start of glibc's struct dl_find_object, which older headers lack, and room for the rest. */
struct ht_found_object {
	unsigned long long flags;
	void *start, *end;
	struct link_map *map;
	const void *eh_frame_hdr;
	unsigned long long rest[16];
};

/*
 * glibc's _dl_find_object, which takes no lock, or NULL before glibc 2.35. The program may bring an
 * older glibc than we were built with, so ht_bypass_interposers() looks it up.
 */
extern int (*ht_dl_find_object)(const void *address, struct ht_found_object *ret);

static inline bool ht_find_object(const void *address, struct ht_found_object *ret)
{
	return ht_dl_find_object && ht_dl_find_object(address, ret) == 0;
}

/*
 * These two describe a module as dl_iterate_phdr would, but take no lock and no time that grows
 * with the number of modules. They fail for the rare module whose headers are not at its start.
 */
bool ht_module_from_map(const struct link_map *map, struct dl_phdr_info *ret);
/* This also fails while the module is being loaded, and before glibc 2.35. */
bool ht_module_at(const void *address, struct dl_phdr_info *ret);

/* A position among a module's notes. Zero-initialise it. */
struct ht_elf_note_cursor {
	size_t segment;
	size_t offset;
};

/* The contents of the next note with that name and type, or NULL. */
const void *ht_next_elf_note(const struct dl_phdr_info *module, struct ht_elf_note_cursor *cursor,
			     const char *name, uint32_t type, size_t *size);
