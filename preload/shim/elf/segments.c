#include "preload/shim/elf/segments.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/shim/base/system.h"

#ifdef DLFO_STRUCT_HAS_EH_DBASE
_Static_assert(sizeof(struct ht_found_object) >= sizeof(struct dl_find_object) &&
		       offsetof(struct ht_found_object, eh_frame_hdr) ==
			       offsetof(struct dl_find_object, dlfo_eh_frame),
	       "the layout is glibc's");
#endif

int (*ht_dl_find_object)(const void *address, struct ht_found_object *ret);

struct ht_segment ht_find_segment(const struct dl_phdr_info *module, uint32_t type)
{
	for (size_t i = 0; i < ht_segment_count(module); i++)
		if (ht_segment_at(module, i).type == type)
			return ht_segment_at(module, i);
	return (struct ht_segment){ 0 };
}

struct ht_segment ht_segment_holding(const struct dl_phdr_info *module, const void *address,
				     size_t size, uint32_t flags)
{
	for (size_t i = 0; i < ht_segment_count(module); i++) {
		struct ht_segment segment = ht_segment_at(module, i);
		uintptr_t offset = (uintptr_t)address - segment.start;
		if (segment.type == PT_LOAD && (segment.flags & flags) == flags &&
		    offset < segment.size && size <= segment.size - offset)
			return segment;
	}
	return (struct ht_segment){ 0 };
}

int ht_protection_at(const struct dl_phdr_info *module, uintptr_t address)
{
	/* The loader rounds both ends of the RELRO segment down to a page. */
	struct ht_segment relro = ht_find_segment(module, PT_GNU_RELRO);
	uintptr_t page_mask = -__getauxval(AT_PAGESZ);
	if (address >= (relro.start & page_mask) &&
	    address < ((relro.start + relro.size) & page_mask))
		return PROT_READ;

	struct ht_segment segment = ht_segment_holding(module, (const void *)address, 1, 0);
	if (!segment.type)
		return PROT_NONE;
	return PROT_READ | (segment.flags & PF_W ? PROT_WRITE : 0) |
	       (segment.flags & PF_X ? PROT_EXEC : 0);
}

struct ht_code ht_code_of(const struct dl_phdr_info *module)
{
	struct ht_code code = { .start = UINTPTR_MAX };
	for (size_t i = 0; i < ht_segment_count(module); i++) {
		struct ht_segment segment = ht_segment_at(module, i);
		if (segment.type == PT_GNU_EH_FRAME)
			code.eh_frame_hdr = (const void *)segment.start;
		if (segment.type != PT_LOAD)
			continue;
		if (segment.start < code.start)
			code.start = segment.start;
		if (segment.start + segment.size > code.end)
			code.end = segment.start + segment.size;
	}
	return code;
}

static bool has_elf_magic(const ElfW(Ehdr) * header)
{
	const unsigned char *start = header->e_ident;
	return start[0] == ELFMAG0 && start[1] == ELFMAG1 && start[2] == ELFMAG2 &&
	       start[3] == ELFMAG3;
}

static bool read_headers(const void *start, const struct link_map *map, struct dl_phdr_info *ret)
{
	const ElfW(Ehdr) *header = start;
	if ((uintptr_t)start % __getauxval(AT_PAGESZ) || !ht_is_readable((uintptr_t)start) ||
	    !has_elf_magic(header))
		return false;
	const ElfW(Phdr) *first = (const void *)((const char *)start + header->e_phoff);
	if (!ht_is_readable((uintptr_t)first) ||
	    !ht_is_readable((uintptr_t)(first + header->e_phnum) - sizeof(uint64_t)))
		return false;
	*ret = (struct dl_phdr_info){ .dlpi_addr = map->l_addr,
				      .dlpi_name = map->l_name,
				      .dlpi_phdr = first,
				      .dlpi_phnum = header->e_phnum };
	return ht_find_segment(ret, PT_DYNAMIC).start == (uintptr_t)map->l_ld;
}

bool ht_module_from_map(const struct link_map *map, struct dl_phdr_info *ret)
{
	/* Nearly every library is linked at address 0. */
	return read_headers((const void *)map->l_addr, map, ret);
}

bool ht_module_at(const void *address, struct dl_phdr_info *ret)
{
	struct ht_found_object found;
	return ht_find_object(address, &found) && read_headers(found.start, found.map, ret);
}

static const void *next_note_in(struct ht_segment segment, size_t *offset, const char *name,
				uint32_t type, size_t *size)
{
	size_t padding = segment.alignment == 8 ? 7 : 3, name_size = strlen(name) + 1;
	while (*offset + sizeof(ElfW(Nhdr)) <= segment.size) {
		const ElfW(Nhdr) *note = (const void *)(segment.start + *offset);
		size_t data = (*offset + sizeof(*note) + note->n_namesz + padding) & ~padding;
		if (data + note->n_descsz > segment.size)
			break;
		*offset = (data + note->n_descsz + padding) & ~padding;
		*size = note->n_descsz;
		if (note->n_type == type && note->n_namesz == name_size &&
		    memcmp(note + 1, name, name_size) == 0)
			return (const void *)(segment.start + data);
	}
	return NULL;
}

const void *ht_next_elf_note(const struct dl_phdr_info *module, struct ht_elf_note_cursor *cursor,
			     const char *name, uint32_t type, size_t *size)
{
	for (; cursor->segment < ht_segment_count(module); cursor->segment++, cursor->offset = 0) {
		struct ht_segment segment = ht_segment_at(module, cursor->segment);
		/* A note segment need not be among the loaded ones. */
		if (segment.type != PT_NOTE ||
		    !ht_segment_holding(module, (const void *)segment.start, segment.size, PF_R)
			     .type)
			continue;
		const void *contents = next_note_in(segment, &cursor->offset, name, type, size);
		if (contents)
			return contents;
	}
	return NULL;
}
