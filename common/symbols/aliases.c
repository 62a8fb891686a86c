#include "common/symbols/aliases.h"

#include <string.h>

#include "common/base/compiler.h"
#include "common/symbols/allocation_functions.h"

enum {
	/* A linker may fold hundreds of identical functions, with long names, into one. */
	MAX_ALIAS_BYTES = 512,
	MAX_ALIASES_SEEN = 32,
	MAX_JUMPS = 3,
};

static const char *const allocation_functions[] = { HT_C_ALLOCATION_FUNCTIONS,
						    HT_CXX_ALLOCATION_FUNCTIONS };

void ht_add_symbol_aliases(const struct ht_symtab *table, uint64_t address,
			   struct ht_named_frames *out)
{
	size_t bytes = 0, seen = 0;
	const struct ht_interval *innermost = ht_intervals_find(&table->ranges, address);
	for (const struct ht_interval *range = innermost;
	     range && range->start == innermost->start && seen++ < MAX_ALIASES_SEEN;
	     range = ht_intervals_next(&table->ranges, range, address)) {
		GElf_Sym entry;
		const char *name =
			gelf_getsym(table->symbols, (int)range->value, &entry)
				? elf_strptr(table->elf, table->names_section, entry.st_name)
				: NULL;
		if (name && (bytes += strlen(name)) <= MAX_ALIAS_BYTES)
			ht_named_frames_add_alias(out, name);
	}
}

/* Counts from 1, with 0 for any other function. */
static uint32_t number_of(const char *name)
{
	for (size_t i = 0; name && i < HT_COUNT(allocation_functions); i++)
		if (strcmp(name, allocation_functions[i]) == 0)
			return (uint32_t)i + 1;
	return 0;
}

static void load_slots(struct ht_allocation_slots *slots, Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header, symbols_header;
		Elf_Scn *symbols;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC) ||
		    !(symbols = elf_getscn(elf, header.sh_link)) ||
		    !gelf_getshdr(symbols, &symbols_header))
			continue;
		Elf_Data *entries = elf_getdata(section, NULL), *names = elf_getdata(symbols, NULL);
		GElf_Rela entry;
		GElf_Sym symbol;
		/* The many relative relocations are sorted first, and need not be read. */
		for (int i = (int)(header.sh_size / sizeof(entry));
		     i-- > 0 && gelf_getrela(entries, i, &entry) &&
		     GELF_R_TYPE(entry.r_info) != R_X86_64_RELATIVE;) {
			uint32_t number =
				gelf_getsym(names, (int)GELF_R_SYM(entry.r_info), &symbol)
					? number_of(elf_strptr(elf, symbols_header.sh_link,
							       symbol.st_name))
					: 0;
			if (number)
				ht_index_map_put(&slots->functions, entry.r_offset, number);
		}
	}
}

/* The target of an instruction that ends at `end` with the offset at `operand`. */
static uint64_t target_of(uint64_t end, const uint8_t *operand)
{
	int32_t offset;
	memcpy(&offset, operand, sizeof(offset));
	return end + (uint64_t)(int64_t)offset;
}

/* Follows the procedure linkage table, and functions that do nothing but jump. */
static uint32_t function_at(const struct ht_allocation_slots *slots,
			    const struct ht_elf_file *binary, const struct ht_symtab *table,
			    uint64_t address)
{
	for (int jumps = 0; jumps < MAX_JUMPS; jumps++) {
		struct ht_symbol symbol;
		if (ht_symtab_find(table, address, &symbol) && symbol.start == address &&
		    number_of(symbol.name))
			return number_of(symbol.name);
		uint8_t code[12] = { 0 };
		ht_elf_file_peek(binary, address, code, sizeof(code));
		size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
		at += code[at] == 0xf2;					      /* bnd */
		if (code[at] == 0xff && code[at + 1] == 0x25)		      /* jmp *slot(%rip) */
			return ht_index_map_get(&slots->functions,
						target_of(address + at + 6, code + at + 2));
		if (code[at] != 0xe9) /* jmp */
			break;
		address = target_of(address + at + 5, code + at + 1);
	}
	return 0;
}

void ht_add_callee_alias(struct ht_allocation_slots *slots, const struct ht_elf_file *binary,
			 const struct ht_symtab *table, uint64_t address,
			 struct ht_named_frames *out)
{
	GElf_Ehdr header;
	if (!binary || !gelf_getehdr(binary->elf, &header) || header.e_machine != EM_X86_64)
		return;
	if (!slots->is_loaded)
		load_slots(slots, binary->elf);
	slots->is_loaded = true;

	/* The address is that of the call's last byte. */
	uint8_t call[6] = { 0 };
	ht_elf_file_peek(binary, address + 1 - sizeof(call), call, sizeof(call));
	uint64_t target = target_of(address + 1, call + 2);
	uint32_t number = 0;
	if (call[0] == 0xff && call[1] == 0x15) /* call *slot(%rip) */
		number = ht_index_map_get(&slots->functions, target);
	else if (call[1] == 0xe8)
		number = function_at(slots, binary, table, target);
	if (number)
		ht_named_frames_add_alias(out, allocation_functions[number - 1]);
}
