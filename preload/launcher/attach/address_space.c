#include "preload/launcher/attach/address_space.h"

#include <errno.h>
#include <gnu/lib-names.h>

#include "preload/protocol/attach_request.h"

enum {
	MAX_MODULES = 1 << 16 /* A damaged list may be circular. */
};

bool ht_address_is_in(const struct ht_address_space *space, struct ht_remote_elf module,
		      uintptr_t address)
{
	const struct ht_maps_entry *known = ht_maps_find(&space->maps, module.dynamic);
	const struct ht_maps_entry *asked = ht_maps_find(&space->maps, address);
	return known && asked && known->inode == asked->inode;
}

uintptr_t ht_find_code_padding(const struct ht_address_space *space, size_t size)
{
	const struct ht_remote_elf libraries[] = { space->libc, space->loader, space->program };
	for (size_t i = 0; i < HT_COUNT(libraries); i++) {
		ElfW(Phdr) code;
		if (!ht_remote_elf_segment(libraries[i], PT_LOAD, PF_X, &code))
			continue;
		uintptr_t end = libraries[i].bias + code.p_vaddr + code.p_memsz;
		uintptr_t padding = -end % (uintptr_t)sysconf(_SC_PAGESIZE);
		if (padding >= size)
			return end + padding - size;
	}
	return 0;
}

/* Returns 0 or an errno value. */
static int read_maps(struct ht_address_space *space, const struct ht_target *target)
{
	FILE *file = ht_proc_open(target->directory, ht_thread_file(space->tid, "maps").path);
	if (!file)
		return errno;
	int errnum = ht_maps_read(&space->maps, file);
	fclose(file);
	return errnum;
}

/* The kernel records where it mapped the loader in the auxiliary vector. */
static struct ht_remote_elf find_loader(const struct ht_address_space *space,
					const struct ht_target *target)
{
	HT_AUTO_CLOSE int fd = ht_target_open(target, space->tid, "auxv", O_RDONLY);
	uintptr_t base = 0, headers = 0;
	for (ElfW(auxv_t) entry; read(fd, &entry, sizeof(entry)) == sizeof(entry);) {
		if (entry.a_type == AT_BASE)
			base = entry.a_un.a_val;
		if (entry.a_type == AT_PHDR)
			headers = entry.a_un.a_val;
	}
	/*
	 * If the loader was run as the program, AT_BASE is 0 and the program headers are its own.
	 */
	const struct ht_maps_entry *first = ht_maps_find(&space->maps, base ? base : headers);
	return first ? ht_remote_elf_at(space->memory, first->start) : (struct ht_remote_elf){ 0 };
}

static bool defines(struct ht_remote_elf module, const char *name)
{
	return ht_remote_elf_symbol(module, name).address != 0;
}

/* Modules come in load order, the program first. We know them by their symbols, not their paths. */
static void classify(struct ht_address_space *space, struct ht_remote_elf module)
{
	if (!space->program.dynamic)
		space->program = module;
	if (!space->shim.dynamic && defines(module, HT_ATTACH_SYMBOL)) {
		space->shim = module;
		return;
	}
	if (!space->allocator.dynamic && defines(module, "malloc"))
		space->allocator = module;
	if (!space->libc.dynamic && defines(module, "gnu_get_libc_version"))
		space->libc = module;
}

/* Follows the list of modules that the loader keeps for debuggers. */
static bool read_modules(struct ht_address_space *space)
{
	int memory = space->memory;
	struct r_debug debug;
	if (!HT_REMOTE_READ(memory, ht_remote_elf_symbol(space->loader, "_r_debug").address, debug))
		return false;
	struct link_map map = { .l_next = debug.r_map };
	for (size_t i = 0; map.l_next; i++) {
		if (i == MAX_MODULES || !HT_REMOTE_READ(memory, (uintptr_t)map.l_next, map))
			return false;
		classify(space, (struct ht_remote_elf){ memory, map.l_addr, (uintptr_t)map.l_ld });
	}
	/* A process that is starting may have loaded these after we read its mappings. */
	return ht_maps_find(&space->maps, space->libc.dynamic) &&
	       ht_maps_find(&space->maps, space->allocator.dynamic);
}

struct ht_error *ht_address_space_init(struct ht_address_space *space,
				       const struct ht_target *target, pid_t tid)
{
	*space = (struct ht_address_space){ .tid = tid,
					    .memory = ht_target_open(target, tid, "mem", O_RDWR) };
	if (space->memory < 0)
		return ht_target_explain_refusal(target, tid, errno);
	int errnum = read_maps(space, target);
	if (errnum)
		return ht_error_from_errno(errnum, "cannot read its mappings");
	space->loader = find_loader(space, target);
	if (!read_modules(space))
		return ht_error_create("its loader does not list " LIBC_SO
				       ", and heaptrace needs a program that uses glibc");
	return NULL;
}

void ht_address_space_deinit(struct ht_address_space *space)
{
	ht_close_at(&space->memory);
	ht_maps_deinit(&space->maps);
	*space = (struct ht_address_space){ .memory = -1 };
}
