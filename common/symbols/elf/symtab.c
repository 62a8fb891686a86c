#include "common/symbols/elf/symtab.h"

#include <string.h>

#include "common/base/compiler.h"

#define MAX_LABEL_REACH 4096

static bool is_code(const struct ht_symtab *table, const GElf_Sym *symbol)
{
	if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name)
		return false;
	int type = GELF_ST_TYPE(symbol->st_info);
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC;

	/* Assembly often gives no type. `.L` and `$` mark the assembler's own labels. */
	GElf_Shdr section;
	if (!gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR))
		return false;
	const char *name = elf_strptr(table->elf, table->names_section, symbol->st_name);
	return name && name[0] != '.' && name[0] != '$';
}

static bool is_variable(const struct ht_symtab *table, const GElf_Sym *symbol)
{
	(void)table;
	return symbol->st_shndx != SHN_UNDEF && symbol->st_name &&
	       GELF_ST_TYPE(symbol->st_info) == STT_OBJECT;
}

static bool read_table(struct ht_symtab *table, const struct ht_elf_file *file, uint32_t type,
		       bool (*is_wanted)(const struct ht_symtab *, const GElf_Sym *))
{
	*table = (struct ht_symtab){ .elf = file->elf, .lists_local_symbols = type == SHT_SYMTAB };
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			table->symbols = elf_getdata(section, NULL);
			table->names_section = header.sh_link;
			break;
		}
	}

	GElf_Sym symbol;
	for (int i = 0; table->symbols && gelf_getsym(table->symbols, i, &symbol); i++) {
		uint64_t end = symbol.st_value + (symbol.st_size ? symbol.st_size : 1);
		if (is_wanted(table, &symbol) &&
		    !ht_intervals_add(&table->ranges, symbol.st_value, end, (uint32_t)i))
			break;
	}
	ht_intervals_sort(&table->ranges);
	return table->ranges.list.count > 0;
}

bool ht_symtab_init(struct ht_symtab *table, const struct ht_elf_file *file, uint32_t type)
{
	return read_table(table, file, type, is_code);
}

bool ht_symtab_init_variables(struct ht_symtab *table, const struct ht_elf_file *file,
			      uint32_t type)
{
	return read_table(table, file, type, is_variable);
}

void ht_symtab_deinit(struct ht_symtab *table)
{
	ht_intervals_deinit(&table->ranges);
}

const char *ht_symtab_name(const struct ht_symtab *table, const struct ht_interval *range)
{
	GElf_Sym symbol;
	return gelf_getsym(table->symbols, (int)range->value, &symbol)
		       ? elf_strptr(table->elf, table->names_section, symbol.st_name)
		       : NULL;
}

size_t ht_symbol_stem_length(const char *name)
{
	/* What compilers append to the parts and specialised copies of a function. */
	static const char *const suffixes[] = {
		"cold",	    "warm",	  "__part", "part",   "isra",	     "constprop",
		"lto_priv", "localalias", "llvm",   "__uniq", "specialized",
	};
	size_t length = strcspn(name, "@");
	if (!length)
		return strlen(name);
	const char *end = name + length;
	for (const char *dot = name + 1; (dot = memchr(dot, '.', (size_t)(end - dot))); dot++) {
		size_t word = strcspn(dot + 1, ".@");
		const char *after = dot + 1 + word;
		/* These dots start no suffix: Rust puts `..` between words, and Go puts `.`. */
		if (dot[-1] == '.' || (*after == '.' && (after[1] < '0' || after[1] > '9')))
			continue;
		for (size_t i = 0; i < HT_COUNT(suffixes); i++)
			if (strlen(suffixes[i]) == word && memcmp(dot + 1, suffixes[i], word) == 0)
				return (size_t)(dot - name);
	}
	return length;
}

/*
 * Orders the symbols at one address, lowest first, to prefer the name that callers use: strdup
 * before __strdup and __GI___strdup. The higher a criterion's bits, the more it counts.
 */
static uint64_t alias_rank(const struct ht_symbol *symbol)
{
	const char *version = strchr(symbol->name, '@');
	bool is_obsolete = version && version[1] != '@';
	uint64_t underscores = strspn(symbol->name, "_") & 0xff;
	return (uint64_t)!symbol->has_size << 49 | (uint64_t)!symbol->is_global << 48 |
	       underscores << 40 | (uint64_t)is_obsolete << 32 |
	       (uint32_t)ht_symbol_stem_length(symbol->name);
}

static bool is_better_alias(const struct ht_symbol *a, const struct ht_symbol *b)
{
	uint64_t a_rank = alias_rank(a), b_rank = alias_rank(b);
	return a_rank != b_rank ? a_rank < b_rank : strcmp(a->name, b->name) < 0;
}

bool ht_symtab_find(const struct ht_symtab *table, uint64_t address, struct ht_symbol *ret)
{
	bool found = false;
	const struct ht_interval *innermost = ht_intervals_find(&table->ranges, address);
	for (const struct ht_interval *range = innermost; range && range->start == innermost->start;
	     range = ht_intervals_next(&table->ranges, range, address)) {
		GElf_Sym entry;
		if (!gelf_getsym(table->symbols, (int)range->value, &entry))
			continue;
		struct ht_symbol alias = {
			.name = elf_strptr(table->elf, table->names_section, entry.st_name),
			.start = range->start,
			.is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
			.has_size = entry.st_size != 0,
		};
		if (alias.name && alias.name[0] && (!found || is_better_alias(&alias, ret))) {
			*ret = alias;
			found = true;
		}
	}
	return found;
}

uint64_t ht_symtab_boundary_after(const struct ht_symtab *table, uint64_t address)
{
	const struct ht_interval *covering = ht_intervals_find(&table->ranges, address);
	if (covering)
		return covering->end;
	const struct ht_interval *ranges = table->ranges.list.items;
	size_t count = table->ranges.list.count;
	size_t next = ht_partition_point(count, i, ranges[i].start <= address);
	return next < count ? ranges[next].start : UINT64_MAX;
}

bool ht_symtab_find_label(const struct ht_symtab *table, uint64_t address, struct ht_symbol *ret)
{
	/* A table that lists only exports could be missing a function between label and address. */
	const struct ht_interval *range = ht_intervals_preceding(&table->ranges, address);
	return table->lists_local_symbols && range && address - range->start < MAX_LABEL_REACH &&
	       ht_symtab_find(table, range->start, ret) && !ret->has_size;
}
