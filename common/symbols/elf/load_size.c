#include "common/symbols/elf/load_size.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_SEGMENTS = 128
};

uint64_t ht_elf_read_load_size(int fd)
{
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[MAX_SEGMENTS];
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_phentsize != sizeof(*segments) || header.e_phnum > MAX_SEGMENTS)
		return 0;
	size_t bytes = header.e_phnum * sizeof(*segments);
	if (pread(fd, segments, bytes, (off_t)header.e_phoff) != (ssize_t)bytes)
		return 0;
	uint64_t size = 0;
	for (size_t i = 0; i < header.e_phnum; i++)
		if (segments[i].p_type == PT_LOAD)
			size += segments[i].p_memsz;
	return size;
}
