#include "preload/writer/finder/uses.h"

#include "common/symbols/code/instruction.h"
#include "common/symbols/elf/symtab.h"
#include "preload/writer/finder/memory.h"

enum {
	CALL = 0xe8,
	JUMP = 0xe9,
	SHORT_JUMP = 0xeb,
	SHORT_BRANCH = 0x70,
	BRANCH = 0x80,	  /* It follows ESCAPE. */
	CONDITION = 0x0f, /* These bits of a branch's opcode. */
	ESCAPE = 0x0f,
	LEA = 0x8d,
	LOAD = 0x8b,
	INDIRECT = 0xff,
	MODRM_WITHOUT_REGISTER = 0xc7,
	MODRM_RIP_RELATIVE = 0x05,
	LONGEST_MATCH = 6,
	SMALLEST_STUB = 8,
};

struct use_search {
	struct ht_code_graph *graph;
	struct ht_function_uses uses;
	uint8_t *is_target; /* A bit for each address, set for function starts and slots. */
	struct ht_index_map used_slots;
};

static void add_use(struct use_search *search, uint32_t user, uint32_t function)
{
	ht_finder_needs(
		ht_array_push(&search->uses.list, (struct ht_function_use){ user, function }));
}

static void mark_target(struct use_search *search, uint64_t address)
{
	if (address < search->graph->end)
		search->is_target[address / 8] |= 1 << address % 8;
}

static bool is_target(const struct use_search *search, uint64_t address)
{
	return address < search->graph->end && search->is_target[address / 8] >> address % 8 & 1;
}

static void add_slot(struct use_search *search, uint64_t slot, uint64_t pointer)
{
	uint32_t function =
		is_target(search, pointer) ? ht_index_map_get(&search->graph->starts, pointer) : 0;
	if (!function)
		return;
	ht_finder_needs(ht_index_map_put(&search->graph->slots, slot, function));
	mark_target(search, slot);
}

static Elf64_Sym dynamic_symbol(const struct ht_binary *binary, uint64_t table, uint64_t index)
{
	Elf64_Sym symbol = { 0 };
	struct ht_bytes bytes = ht_binary_at(binary, table + index * sizeof(symbol));
	if (bytes.size >= sizeof(symbol))
		memcpy(&symbol, bytes.data, sizeof(symbol));
	return symbol;
}

/* A slot for a function that the module defines itself is taken to be bound to that definition. */
static void read_relocations(struct use_search *search, int64_t start_tag, int64_t size_tag)
{
	const struct ht_binary *binary = search->graph->binary;
	uint64_t symbols = ht_binary_dynamic(binary, DT_SYMTAB);
	struct ht_bytes table =
		ht_bytes_slice(ht_binary_at(binary, ht_binary_dynamic(binary, start_tag)), 0,
			       ht_binary_dynamic(binary, size_tag));
	Elf64_Rela relocation;
	for (size_t at = 0; at + sizeof(relocation) <= table.size; at += sizeof(relocation)) {
		memcpy(&relocation, table.data + at, sizeof(relocation));
		uint64_t slot = relocation.r_offset, index = ELF64_R_SYM(relocation.r_info);
		switch (ELF64_R_TYPE(relocation.r_info)) {
		case R_X86_64_RELATIVE:
			add_slot(search, slot, (uint64_t)relocation.r_addend);
			break;
		case R_X86_64_DTPMOD64:
		case R_X86_64_TLSDESC:
			ht_finder_needs(ht_index_map_put(&search->graph->thread_slots, slot, 1));
			break;
		case R_X86_64_64:
		case R_X86_64_GLOB_DAT:
		case R_X86_64_JUMP_SLOT:
		case R_X86_64_COPY:
			add_slot(search, slot, dynamic_symbol(binary, symbols, index).st_value);
			ht_finder_needs(ht_index_map_put(&search->graph->imports, slot, 1));
			break;
		default:
			break;
		}
	}
}

/* With fixed addresses or packed relocations, the file has the pointers in their places. */
static void read_pointers(struct use_search *search, const struct ht_binary_segment *segment)
{
	uint64_t pointer;
	for (size_t at = -segment->start % sizeof(pointer);
	     at + sizeof(pointer) <= segment->bytes.size; at += sizeof(pointer)) {
		memcpy(&pointer, segment->bytes.data + at, sizeof(pointer));
		add_slot(search, segment->start + at, pointer);
	}
}

/*
 * A stub of the procedure linkage table is `[endbr64] [bnd] jmp *slot`, and stands for that slot.
 */
static void read_stubs(struct use_search *search, struct ht_function_bounds section)
{
	const struct ht_binary *binary = search->graph->binary;
	for (uint64_t stub = section.start; stub < section.end; stub += SMALLEST_STUB) {
		struct ht_instruction jump;
		if (!ht_instruction_decode(binary, ht_skip_landing_pad(binary, stub), &jump) ||
		    jump.flow != HT_FLOW_JUMP)
			continue;
		uint32_t function = ht_index_map_get(&search->graph->slots, jump.data);
		if (function)
			add_slot(search, stub,
				 ht_code_graph_bounds(search->graph, function - 1).start);
	}
}

static void find_slots(struct use_search *search)
{
	const struct ht_binary *binary = search->graph->binary;
	for (size_t i = 0; i < binary->segment_count; i++)
		if (binary->segments[i].is_writable ||
		    (binary->is_fixed && !binary->segments[i].is_code))
			read_pointers(search, &binary->segments[i]);
	read_relocations(search, DT_RELA, DT_RELASZ);
	read_relocations(search, DT_JMPREL, DT_PLTRELSZ);
	for (size_t i = 0; i < search->graph->stubs.count; i++)
		read_stubs(search, search->graph->stubs.items[i]);
}

static void match(struct use_search *search, uint64_t address, uint64_t target)
{
	if (ht_likely(!is_target(search, target)))
		return;
	struct ht_code_graph *graph = search->graph;
	uint32_t function = ht_index_map_get(&graph->slots, target);
	if (function)
		ht_finder_needs(ht_index_map_put(&search->used_slots, target, 1));
	else
		function = ht_index_map_get(&graph->starts, target);
	uint32_t user = ht_code_graph_function_at(graph, address);
	if (user != function - 1)
		add_use(search, user, function - 1);
}

static uint64_t field_at(const uint8_t *bytes)
{
	int32_t value;
	memcpy(&value, bytes, sizeof(value));
	return (uint64_t)value;
}

/* Whether two bytes of opcode and then a displacement from %rip may begin here. */
static bool has_long_opcode(const uint8_t *code)
{
	if (code[0] == ESCAPE)
		return (code[1] & ~CONDITION) == BRANCH;
	return (code[0] == LEA || code[0] == LOAD || code[0] == INDIRECT) &&
	       (code[1] & MODRM_WITHOUT_REGISTER) == MODRM_RIP_RELATIVE;
}

static void search_code(struct use_search *search, const struct ht_binary_segment *segment)
{
	bool is_fixed = search->graph->binary->is_fixed;
	for (size_t at = 0; at + LONGEST_MATCH <= segment->bytes.size; at++) {
		const uint8_t *code = segment->bytes.data + at;
		uint64_t address = segment->start + at;
		if (code[0] == CALL || code[0] == JUMP)
			match(search, address, address + 5 + field_at(code + 1));
		else if (code[0] == SHORT_JUMP || (code[0] & ~CONDITION) == SHORT_BRANCH)
			match(search, address, address + 2 + (uint64_t)(int8_t)code[1]);
		else if (has_long_opcode(code))
			match(search, address, address + 6 + field_at(code + 2));
		if (is_fixed)
			match(search, address, field_at(code));
	}
}

static void add_outside_user(struct use_search *search, uint64_t address)
{
	uint32_t function = ht_index_map_get(&search->graph->starts, address);
	if (function)
		add_use(search, HT_NO_FUNCTION, function - 1);
}

static bool is_in_array(const struct ht_binary *binary, uint64_t slot, int64_t start_tag,
			int64_t size_tag)
{
	return slot - ht_binary_dynamic(binary, start_tag) < ht_binary_dynamic(binary, size_tag);
}

static bool holds_constructor(const struct ht_binary *binary, uint64_t slot)
{
	return is_in_array(binary, slot, DT_INIT_ARRAY, DT_INIT_ARRAYSZ) ||
	       is_in_array(binary, slot, DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
}

/* Code that uses a slot is the function's user. Any other slot is in a table, for anyone to use. */
static void add_unknown_users(struct use_search *search)
{
	const struct ht_code_graph *graph = search->graph;
	for (size_t i = 0; i < graph->slots.capacity; i++) {
		struct ht_index_slot slot = graph->slots.slots[i];
		if (slot.index && !ht_index_map_get(&search->used_slots, slot.key) &&
		    !holds_constructor(graph->binary, slot.key))
			add_use(search, HT_NO_FUNCTION, slot.index - 1);
	}
	struct ht_symtab exports;
	ht_symtab_init(&exports, graph->binary->file, SHT_DYNSYM);
	for (size_t i = 0; i < exports.ranges.list.count; i++)
		add_outside_user(search, exports.ranges.list.items[i].start);
	GElf_Ehdr header;
	if (gelf_getehdr(graph->binary->file->elf, &header))
		add_outside_user(search, header.e_entry);
}

struct ht_function_uses ht_find_function_uses(struct ht_code_graph *graph)
{
	const struct ht_binary *binary = graph->binary;
	struct use_search search = { .graph = graph };
	search.is_target = ht_finder_zeros(graph->end / 8, 1);
	for (uint32_t i = 0; i < graph->count; i++)
		mark_target(&search, ht_code_graph_bounds(graph, i).start);
	find_slots(&search);
	for (size_t i = 0; i < binary->segment_count; i++)
		if (binary->segments[i].is_code)
			search_code(&search, &binary->segments[i]);
	add_unknown_users(&search);
	return search.uses;
}
