#include "preload/launcher/attach/space.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>

#include "preload/protocol/attach_request.h"

/* The memory may hold anything, so every walk through it is bounded. */
enum {
	MAX_STEPS = 1 << 16,
	MAX_NAME = 64
};

#define READ(space, address, variable) ht_space_read(space, address, &(variable), sizeof(variable))

bool ht_space_read(const struct ht_space *space, uintptr_t address, void *bytes, size_t size)
{
	return pread(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool ht_space_write(const struct ht_space *space, uintptr_t address, const void *bytes, size_t size)
{
	return pwrite(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

const struct ht_mapping *ht_space_mapping(const struct ht_space *space, uintptr_t address)
{
	for (size_t i = 0; i < space->mappings.count; i++)
		if (ht_range_holds(space->mappings.items[i].range, address))
			return &space->mappings.items[i];
	return NULL;
}

bool ht_space_is_in(const struct ht_space *space, struct ht_library library, uintptr_t address)
{
	const struct ht_mapping *known = ht_space_mapping(space, library.dynamic);
	const struct ht_mapping *asked = ht_space_mapping(space, address);
	return known && asked && known->inode == asked->inode;
}

static uintptr_t dynamic_table(const struct ht_space *space, struct ht_library library,
			       ElfW(Sxword) tag)
{
	ElfW(Dyn) entry;
	for (size_t i = 0;
	     i < MAX_STEPS && READ(space, library.dynamic + i * sizeof(entry), entry) &&
	     entry.d_tag != DT_NULL;
	     i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_ptr +
			       (entry.d_un.d_ptr < library.bias ? library.bias : 0);
	return 0;
}

/* The run of symbols among which the name is, if anywhere, starts at the index returned. */
static uint32_t find_candidates(const struct ht_space *space, struct ht_library library,
				const char *name, uint32_t *count)
{
	uint32_t header[4], first = 0, hash = 5381;
	uintptr_t table = dynamic_table(space, library, DT_GNU_HASH);
	*count = 0;
	if (!table) {
		if (READ(space, dynamic_table(space, library, DT_HASH), header))
			*count = header[1] < MAX_STEPS ? header[1] : MAX_STEPS;
		return 0;
	}
	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	if (!READ(space, table, header) || !header[0])
		return 0;
	uintptr_t buckets = table + sizeof(header) + header[2] * sizeof(uintptr_t);
	if (!READ(space, buckets + hash % header[0] * sizeof(first), first) || !first)
		return 0;
	uintptr_t chain = buckets + ((uintptr_t)header[0] + first - header[1]) * sizeof(hash);
	while (*count < MAX_STEPS && READ(space, chain + (*count)++ * sizeof(hash), hash) &&
	       !(hash & 1))
		continue;
	return first;
}

struct ht_range ht_space_symbol(const struct ht_space *space, struct ht_library library,
				const char *name)
{
	uint32_t count, first = find_candidates(space, library, name, &count);
	uintptr_t symbols = count ? dynamic_table(space, library, DT_SYMTAB) : 0;
	uintptr_t names = count ? dynamic_table(space, library, DT_STRTAB) : 0;
	size_t size = strnlen(name, MAX_NAME - 1) + 1;
	for (uint32_t i = 0; i < count; i++) {
		ElfW(Sym) symbol;
		char found[MAX_NAME];
		if (READ(space, symbols + (first + i) * sizeof(symbol), symbol) &&
		    symbol.st_shndx != SHN_UNDEF &&
		    ht_space_read(space, names + symbol.st_name, found, size) &&
		    memcmp(found, name, size) == 0) {
			uintptr_t start = library.bias + symbol.st_value;
			return (struct ht_range){ start, start + symbol.st_size };
		}
	}
	return (struct ht_range){ 0 };
}

/* For a library, whose ELF header is at its bias. */
static bool find_segment(const struct ht_space *space, uintptr_t bias, ElfW(Word) type,
			 ElfW(Word) flags, ElfW(Phdr) * segment)
{
	ElfW(Ehdr) header;
	if (!READ(space, bias, header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	for (size_t i = 0; i < header.e_phnum; i++)
		if (READ(space, bias + header.e_phoff + i * sizeof(*segment), *segment) &&
		    segment->p_type == type && (segment->p_flags & flags) == flags)
			return true;
	return false;
}

uintptr_t ht_space_spare_code(const struct ht_space *space, size_t size)
{
	const uintptr_t biases[] = { space->libc.bias, space->loader.bias };
	for (size_t i = 0; i < HT_COUNT(biases); i++) {
		ElfW(Phdr) code;
		if (!find_segment(space, biases[i], PT_LOAD, PF_X, &code))
			continue;
		uintptr_t end = biases[i] + code.p_vaddr + code.p_memsz;
		uintptr_t spare = -end % (uintptr_t)sysconf(_SC_PAGESIZE);
		if (spare >= size)
			return end + spare - size;
	}
	return 0;
}

static bool read_mappings(struct ht_space *space, const struct ht_target *target)
{
	int fd = ht_target_open(target, space->tid, "maps", O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	if (!file) {
		ht_close_at(&fd);
		return false;
	}
	HT_AUTO_FREE char *line = NULL;
	bool fits = true;
	for (size_t capacity = 0; fits && getline(&line, &capacity, file) > 0;) {
		struct ht_mapping mapping = { 0 };
		int name = 0;
		if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %" SCNu64 " %n",
			   &mapping.range.start, &mapping.range.end, &mapping.inode, &name) != 3)
			continue;
		mapping.is_main_stack = strcmp(line + name, "[stack]\n") == 0;
		fits = ht_array_push(&space->mappings, mapping);
	}
	fclose(file);
	return fits;
}

static struct ht_library find_loader(const struct ht_space *space, const struct ht_target *target)
{
	HT_AUTO_CLOSE int fd = ht_target_open(target, space->tid, "auxv", O_RDONLY);
	uintptr_t base = 0, headers = 0;
	for (ElfW(auxv_t) entry; read(fd, &entry, sizeof(entry)) == sizeof(entry);) {
		if (entry.a_type == AT_BASE)
			base = entry.a_un.a_val;
		if (entry.a_type == AT_PHDR)
			headers = entry.a_un.a_val;
	}
	/* The loader may have been run as the program. */
	const struct ht_mapping *first = ht_space_mapping(space, base ? base : headers);
	ElfW(Phdr) dynamic;
	if (!first || !find_segment(space, first->range.start, PT_DYNAMIC, 0, &dynamic))
		return (struct ht_library){ 0 };
	return (struct ht_library){ first->range.start, first->range.start + dynamic.p_vaddr };
}

static void classify(struct ht_space *space, struct ht_library library)
{
	if (!space->program.dynamic)
		space->program = library;
	if (!space->shim.dynamic && ht_space_symbol(space, library, HT_ATTACH_SYMBOL).start) {
		space->shim = library;
		return;
	}
	if (!space->allocator.dynamic && ht_space_symbol(space, library, "malloc").start)
		space->allocator = library;
	if (!space->libc.dynamic && ht_space_symbol(space, library, "gnu_get_libc_version").start)
		space->libc = library;
}

static bool read_libraries(struct ht_space *space)
{
	struct r_debug debug;
	if (!READ(space, ht_space_symbol(space, space->loader, "_r_debug").start, debug))
		return false;
	struct link_map map = { .l_next = debug.r_map };
	for (size_t i = 0; map.l_next; i++) {
		if (i == MAX_STEPS || !READ(space, (uintptr_t)map.l_next, map))
			return false;
		classify(space, (struct ht_library){ map.l_addr, (uintptr_t)map.l_ld });
	}
	/* The mappings were read first, and the process may have been starting. */
	return ht_space_mapping(space, space->libc.dynamic) &&
	       ht_space_mapping(space, space->allocator.dynamic);
}

struct ht_error *ht_space_init(struct ht_space *space, const struct ht_target *target, pid_t tid)
{
	*space = (struct ht_space){ .tid = tid,
				    .memory = ht_target_open(target, tid, "mem", O_RDWR) };
	if (space->memory < 0)
		return ht_target_explain_refusal(target, tid, errno);
	if (!read_mappings(space, target))
		return ht_error_from_errno(errno, "cannot read its mappings");
	space->loader = find_loader(space, target);
	if (!read_libraries(space))
		return ht_error_create("its loader does not list " LIBC_SO
				       ", and heaptrace needs a program that uses glibc");
	return NULL;
}

void ht_space_deinit(struct ht_space *space)
{
	ht_close_at(&space->memory);
	free(space->mappings.items);
	*space = (struct ht_space){ .memory = -1 };
}
