/*
 * The one reader of ELF modules that are loaded in another process: their program headers and
 * their dynamic symbols, straight from that process's memory.
 *
 * libelf and libdw do not serve here, because they work on files. The target jumps to the addresses
 * that we find, so they must be right even if the library has been upgraded or deleted since it was
 * loaded, or if its path means another file in our mount namespace. /proc/PID/map_files would give
 * the right file, but only to a privileged user. The loader's own tables are always there, and a
 * look-up in their hash table takes a few small reads.
 *
 * The memory may hold anything and may change, so every read is checked and every loop is bounded.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* With a `dynamic` of 0 it stands for no module, and defines no symbol. */
struct ht_remote_elf {
	int memory;	   /* The process's /proc/PID/mem, which the caller keeps open. */
	uintptr_t bias;	   /* What to add to an address in the file. */
	uintptr_t dynamic; /* The address of the dynamic section. */
};

struct ht_remote_symbol {
	uintptr_t address;
	size_t size;
};

/* The shared library whose ELF header is at address; no module if there is none. */
struct ht_remote_elf ht_remote_elf_at(int memory, uintptr_t address);

/* Finds a library's first segment of this type that has all of these flags. */
bool ht_remote_elf_segment(struct ht_remote_elf library, ElfW(Word) type, ElfW(Word) flags,
			   ElfW(Phdr) * ret);

/* All 0 if the module does not define it. Versions are ignored; names have under 64 bytes. */
struct ht_remote_symbol ht_remote_elf_symbol(struct ht_remote_elf module, const char *name);
