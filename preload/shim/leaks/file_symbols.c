#include "preload/shim/leaks/file_symbols.h"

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

/* Searches the names first, so that the symbols are read only if the name is there. */
static uintptr_t search(long fd, ElfW(Shdr) table, ElfW(Shdr) names, const char *name)
{
	size_t length = strlen(name) + 1;
	for (size_t at = 0; at + length <= names.sh_size;) {
		size_t size = MIN(names.sh_size - at, sizeof(piece.text));
		if (!read_at(fd, names.sh_offset + at, piece.text, size))
			break;
		const char *match = memmem(piece.text, size, name, length);
		at += match ? (size_t)(match - piece.text) : size - length;
		uintptr_t value = match ? function_named_at(fd, &table, at) : 0;
		if (value)
			return value;
		at++;
	}
	return 0;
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

/* Returns whether the path leads to the module's file. */
static bool search_path(const char *path, const struct dl_phdr_info *module, const char *name,
			uintptr_t *value)
{
	long fd = ht_syscall(SYS_openat, AT_FDCWD, path,
			     O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return false;
	ElfW(Ehdr) header;
	bool is_right = is_file_of(fd, module, &header);
	*value = is_right ? search_file(fd, &header, name) : 0;
	ht_syscall(SYS_close, fd);
	return is_right;
}

void *ht_find_unexported_function(const struct dl_phdr_info *module, const char *name)
{
	uintptr_t value = 0;
	if (strchr(module->dlpi_name, '/'))
		search_path(module->dlpi_name, module, name, &value);
	else if (!*module->dlpi_name && !search_path("/proc/self/exe", module, name, &value))
		search_path((const char *)getauxval(AT_EXECFN), module, name, &value);
	void *function = (void *)(module->dlpi_addr + value);
	return value && ht_segment_holding(module, function, 1, PF_X).type != PT_NULL ? function
										      : NULL;
}
