#include "preload/shim/elf/module_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "preload/shim/base/system.h"

/* The file is read in pieces, since mapping it would add to the program's resident set. */
static union {
	char text[16 << 10];
	ElfW(Phdr) segments[64];
	ElfW(Shdr) sections[256];
	ElfW(Sym) symbols[512];
} piece;

static bool read_at(long fd, uint64_t offset, void *buffer, size_t size)
{
	return offset <= LONG_MAX && ht_syscall(SYS_lseek, fd, offset, SEEK_SET) >= 0 &&
	       ht_syscall(SYS_read, fd, buffer, size) == (long)size;
}

/* The path may lead to another file by now, or to the loader if that was run as the program. */
static bool is_file_of(long fd, const struct dl_phdr_info *module, ElfW(Ehdr) * header)
{
	size_t size = module->dlpi_phnum * sizeof(*module->dlpi_phdr);
	return read_at(fd, 0, header, sizeof(*header)) && size <= sizeof(piece) &&
	       read_at(fd, header->e_phoff, piece.segments, size) &&
	       memcmp(piece.segments, module->dlpi_phdr, size) == 0;
}

static uintptr_t function_named_at(long fd, const ElfW(Shdr) * table, size_t name_offset)
{
	size_t total = table->sh_size / sizeof(ElfW(Sym));
	for (size_t done = 0, count; (count = MIN(total - done, HT_COUNT(piece.symbols)));
	     done += count) {
		if (!read_at(fd, table->sh_offset + done * sizeof(ElfW(Sym)), piece.symbols,
			     count * sizeof(ElfW(Sym))))
			break;
		for (const ElfW(Sym) *symbol = piece.symbols; symbol < piece.symbols + count;
		     symbol++)
			if (symbol->st_name == name_offset && symbol->st_shndx != SHN_UNDEF &&
			    ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
				return symbol->st_value;
	}
	return 0;
}

/* Moves *at to the next place before `end` that has these bytes, if there is one. */
static bool find_bytes(long fd, size_t *at, size_t end, const char *bytes, size_t length)
{
	while (*at + length <= end) {
		size_t size = MIN(end - *at, sizeof(piece.text));
		if (!read_at(fd, *at, piece.text, size))
			break;
		const char *match = memmem(piece.text, size, bytes, length);
		*at += match ? (size_t)(match - piece.text) : size - length + 1;
		if (match)
			return true;
	}
	return false;
}

/* Searches the names first, so that the symbols are read only if the name is there. */
static uintptr_t search(long fd, ElfW(Shdr) table, ElfW(Shdr) names, const char *name)
{
	uintptr_t value = 0;
	for (size_t at = names.sh_offset;
	     !value && find_bytes(fd, &at, names.sh_offset + names.sh_size, name, strlen(name) + 1);
	     at++)
		value = function_named_at(fd, &table, at - names.sh_offset);
	return value;
}

static uintptr_t search_file(long fd, const ElfW(Ehdr) * header, const char *name)
{
	size_t count = MIN(header->e_shnum, HT_COUNT(piece.sections));
	size_t first = header->e_shnum - count; /* Linkers put the two tables last. */
	if (!read_at(fd, header->e_shoff + first * sizeof(ElfW(Shdr)), piece.sections,
		     count * sizeof(ElfW(Shdr))))
		return 0;
	for (const ElfW(Shdr) *table = piece.sections; table < piece.sections + count; table++)
		if (table->sh_type == SHT_SYMTAB && table->sh_link - first < count)
			return search(fd, *table, piece.sections[table->sh_link - first], name);
	return 0;
}

/* Returns a descriptor if the path leads to the module's file, and otherwise -1. */
static long open_path(const char *path, const struct dl_phdr_info *module, ElfW(Ehdr) * header)
{
	long fd = ht_syscall(SYS_openat, AT_FDCWD, path,
			     O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || is_file_of(fd, module, header))
		return fd;
	ht_syscall(SYS_close, fd);
	return -1;
}

static long open_module(const struct dl_phdr_info *module, ElfW(Ehdr) * header)
{
	if (*module->dlpi_name)
		return strchr(module->dlpi_name, '/') ? open_path(module->dlpi_name, module, header)
						      : -1;
	long fd = open_path("/proc/self/exe", module, header);
	return fd >= 0 ? fd : open_path((const char *)getauxval(AT_EXECFN), module, header);
}

void *ht_find_unexported_function(const struct dl_phdr_info *module, const char *name)
{
	ElfW(Ehdr) header;
	long fd = open_module(module, &header);
	if (fd < 0)
		return NULL;
	uintptr_t value = search_file(fd, &header, name);
	ht_syscall(SYS_close, fd);
	void *function = (void *)(module->dlpi_addr + value);
	return value && ht_segment_holding(module, function, 1, PF_X).type != PT_NULL ? function
										      : NULL;
}

bool ht_module_has_constant(const struct dl_phdr_info *module, const char *text)
{
	ElfW(Ehdr) header;
	long fd = open_module(module, &header);
	if (fd < 0)
		return false;
	/* Older linkers put the constants into the segment of code. */
	uint32_t flags = PF_R | PF_X;
	for (size_t i = 0; i < ht_segment_count(module); i++)
		if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags == PF_R)
			flags = PF_R;
	bool is_found = false;
	for (size_t i = 0; !is_found && i < ht_segment_count(module); i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		size_t at = segment->p_offset;
		is_found = segment->p_type == PT_LOAD && segment->p_flags == flags &&
			   find_bytes(fd, &at, at + segment->p_filesz, text, strlen(text));
	}
	ht_syscall(SYS_close, fd);
	return is_found;
}
