#include "common/symbols/code/address_loads.h"

#include <string.h>

#include "common/base/compiler.h"

#define CHUNK_SIZE (64 << 10)
#define OVERLAP 32 /* The loops read this far, at most, beyond the place of an opcode. */

#define LEA 0x8d
#define PUSH_IMMEDIATE 0x68
#define MOVE_IMMEDIATE 0xc7
#define MOVE_IMMEDIATE_TO_REGISTER 0xb8 /* Plus the register's number. */

/* The ModRM byte follows an opcode, and has 2 bits of mode, 3 of register and 3 of operand. */
#define MODRM_WITHOUT_REGISTER 0xc7
#define MODRM_RIP_RELATIVE 0x05

typedef uint8_t byte_vector __attribute__((vector_size(16)));

struct load_search {
	uint64_t low;
	uint64_t high;
	ht_address_load_visitor *visit;
	void *context;
	bool is_stopped;
};

static uint64_t signed_field(const uint8_t *bytes)
{
	int32_t value;
	memcpy(&value, bytes, sizeof(value));
	return (uint64_t)value;
}

static void consider(struct load_search *search, uint64_t next, uint64_t target)
{
	if (target >= search->low && target < search->high && !search->is_stopped)
		search->is_stopped = !search->visit(search->context,
						    (struct ht_address_load){ next - 1, target });
}

static void match_lea(struct load_search *search, const uint8_t *code, uint64_t address)
{
	if (code[0] == LEA && (code[1] & MODRM_WITHOUT_REGISTER) == MODRM_RIP_RELATIVE)
		consider(search, address + 6, address + 6 + signed_field(code + 2));
}

/* Position-independent code takes an address with `lea disp32(%rip)` alone. */
static void search_relative(struct load_search *search, const uint8_t *code, size_t size,
			    uint64_t address)
{
	for (size_t at = 0; at < size; at += sizeof(byte_vector)) {
		byte_vector opcodes, modrms;
		memcpy(&opcodes, code + at, sizeof(opcodes));
		memcpy(&modrms, code + at + 1, sizeof(modrms));
		byte_vector matches =
			(byte_vector)((opcodes == LEA) &
				      ((modrms & MODRM_WITHOUT_REGISTER) == MODRM_RIP_RELATIVE));
		uint64_t halves[2];
		memcpy(halves, &matches, sizeof(halves));
		if (ht_likely(!(halves[0] | halves[1])))
			continue;
		for (size_t half = 0; half < 2; half++)
			for (uint64_t bits = halves[half] & 0x0101010101010101; bits;
			     bits &= bits - 1) {
				size_t match = at + half * 8 + (size_t)__builtin_ctzll(bits) / 8;
				match_lea(search, code + match, address + match);
			}
	}
}

/* If code is a push or a move of a 32-bit constant, the offset of that constant; otherwise 0. */
static size_t immediate_offset(const uint8_t *code)
{
	if (code[0] == PUSH_IMMEDIATE || (code[0] & ~7) == MOVE_IMMEDIATE_TO_REGISTER)
		return 1;
	if (code[0] != MOVE_IMMEDIATE || (code[1] & ~MODRM_WITHOUT_REGISTER))
		return 0;
	static const uint8_t displacement_sizes[] = { 0, 1, 4, 0 };
	unsigned mode = code[1] >> 6;
	bool has_index_byte = mode != 3 && (code[1] & 7) == 4;
	return 2u + has_index_byte + displacement_sizes[mode];
}

/* A program at a fixed address has both kinds, since its static libraries may be either. */
static void search_absolute(struct load_search *search, const uint8_t *code, size_t size,
			    uint64_t address)
{
	for (size_t at = 0; at < size; at++) {
		size_t offset = immediate_offset(code + at);
		if (offset)
			consider(search, address + at + offset + 4,
				 signed_field(code + at + offset));
		else
			match_lea(search, code + at, address + at);
	}
}

bool ht_address_loads_visit(const struct ht_binary *binary, uint64_t low, uint64_t high,
			    ht_address_load_visitor *visit, void *context)
{
	/* The code is copied, since reading it from the mapping would leave all of it resident. */
	HT_AUTO_FREE uint8_t *chunk = calloc(1, CHUNK_SIZE + OVERLAP);
	struct load_search search = { low, high, visit, context, .is_stopped = !chunk };
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct ht_binary_segment *segment = &binary->segments[i];
		for (size_t at = 0;
		     segment->is_code && at < segment->bytes.size && !search.is_stopped;
		     at += CHUNK_SIZE) {
			size_t size = ht_bytes_slice(segment->bytes, at, CHUNK_SIZE).size;
			memset(chunk + size, 0, OVERLAP);
			ht_elf_file_peek(binary->file, segment->start + at, chunk,
					 CHUNK_SIZE + OVERLAP);
			if (binary->is_fixed)
				search_absolute(&search, chunk, size, segment->start + at);
			else
				search_relative(&search, chunk, size, segment->start + at);
		}
	}
	return !search.is_stopped;
}
