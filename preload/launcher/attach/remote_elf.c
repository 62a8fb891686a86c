#include "preload/launcher/attach/remote_elf.h"

#include <string.h>

#include "preload/launcher/attach/remote_memory.h"

enum {
	MAX_STEPS = 1 << 16,
	MAX_NAME = 64
};

/* Consecutive entries of the symbol table. */
struct symbol_run {
	uint32_t first;
	uint32_t count;
};

bool ht_remote_elf_segment(struct ht_remote_elf library, ElfW(Word) type, ElfW(Word) flags,
			   ElfW(Phdr) * ret)
{
	/* A library is linked at address 0, so its ELF header is at its bias. */
	ElfW(Ehdr) header;
	if (!HT_REMOTE_READ(library.memory, library.bias, header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	uintptr_t table = library.bias + header.e_phoff;
	for (size_t i = 0; i < header.e_phnum; i++)
		if (HT_REMOTE_READ(library.memory, table + i * sizeof(*ret), *ret) &&
		    ret->p_type == type && (ret->p_flags & flags) == flags)
			return true;
	return false;
}

struct ht_remote_elf ht_remote_elf_at(int memory, uintptr_t address)
{
	struct ht_remote_elf library = { .memory = memory, .bias = address };
	ElfW(Phdr) dynamic;
	if (!ht_remote_elf_segment(library, PT_DYNAMIC, 0, &dynamic))
		return (struct ht_remote_elf){ 0 };
	library.dynamic = address + dynamic.p_vaddr;
	return library;
}

/* The address of the table that a tag in the dynamic section points to, or 0. */
static uintptr_t find_table(struct ht_remote_elf module, ElfW(Sxword) tag)
{
	for (size_t i = 0; i < MAX_STEPS; i++) {
		ElfW(Dyn) entry;
		if (!HT_REMOTE_READ(module.memory, module.dynamic + i * sizeof(entry), entry) ||
		    entry.d_tag == DT_NULL)
			break;
		/* The loader has added the bias, unless the section is read-only as in the vDSO. */
		if (entry.d_tag == tag)
			return entry.d_un.d_ptr +
			       (entry.d_un.d_ptr < module.bias ? module.bias : 0);
	}
	return 0;
}

/*
 * A GNU hash table is a header, a Bloom filter, the buckets, and one word for each hashed symbol.
 * Symbols are sorted by bucket. A bucket holds the index of its first symbol, and the word of its
 * last symbol has the low bit set.
 */
static struct symbol_run find_bucket(int memory, uintptr_t table, const char *name)
{
	struct {
		uint32_t buckets, first_hashed, bloom_words, bloom_shift;
	} header;
	struct symbol_run run = { 0 };
	if (!HT_REMOTE_READ(memory, table, header) || !header.buckets)
		return run;
	uint32_t hash = 5381, word;
	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	uintptr_t buckets = table + sizeof(header) + header.bloom_words * sizeof(uintptr_t);
	if (!HT_REMOTE_READ(memory, buckets + hash % header.buckets * sizeof(word), run.first) ||
	    !run.first)
		return run;
	uintptr_t chain = buckets + ((uintptr_t)header.buckets + run.first - header.first_hashed) *
					    sizeof(word);
	while (run.count < MAX_STEPS &&
	       HT_REMOTE_READ(memory, chain + run.count++ * sizeof(word), word) && !(word & 1))
		continue;
	return run;
}

/* The symbols among which the name is, if the module has it. */
static struct symbol_run find_candidates(struct ht_remote_elf module, const char *name)
{
	uintptr_t table = find_table(module, DT_GNU_HASH);
	if (table)
		return find_bucket(module.memory, table, name);
	/* The older System V table is rare. We take only the number of symbols from it. */
	struct {
		uint32_t buckets, symbols;
	} header;
	if (!HT_REMOTE_READ(module.memory, find_table(module, DT_HASH), header))
		return (struct symbol_run){ 0 };
	return (struct symbol_run){ 0, header.symbols < MAX_STEPS ? header.symbols : MAX_STEPS };
}

struct ht_remote_symbol ht_remote_elf_symbol(struct ht_remote_elf module, const char *name)
{
	struct symbol_run run = { 0 };
	if (module.dynamic)
		run = find_candidates(module, name);
	uintptr_t symbols = run.count ? find_table(module, DT_SYMTAB) : 0;
	uintptr_t names = run.count ? find_table(module, DT_STRTAB) : 0;
	size_t size = strnlen(name, MAX_NAME - 1) + 1;
	for (uint32_t i = 0; i < run.count; i++) {
		ElfW(Sym) symbol;
		char found[MAX_NAME];
		if (HT_REMOTE_READ(module.memory, symbols + (run.first + i) * sizeof(symbol),
				   symbol) &&
		    symbol.st_shndx != SHN_UNDEF &&
		    ht_remote_read(module.memory, names + symbol.st_name, found, size) &&
		    memcmp(found, name, size) == 0)
			return (struct ht_remote_symbol){ module.bias + symbol.st_value,
							  symbol.st_size };
	}
	return (struct ht_remote_symbol){ 0 };
}
