#include "preload/shim/unwind/fast/signing.h"

#include <stddef.h>

enum {
	NOP = 0x00,
	NEGATE_RA_STATE_WITH_PC = 0x2c,
	NEGATE_RA_STATE = 0x2d,
	/* The top two bits of an opcode, if any is set, choose an instruction. */
	SHORT_FORM_MASK = 0xc0,
	SHORT_OFFSET = 0x80,
	WORD_BYTES = 8
};

/*
 * The operands of each opcode, from section 7.24 of DWARF 5: 'n' is a LEB128 number, 'b' is such a
 * number and then as many bytes, and a digit is that many bytes.
 */
static const char *const operands[] = {
	[0x00] = "",  [0x02] = "1",  [0x03] = "2",  [0x04] = "4",  [0x05] = "nn", [0x06] = "n",
	[0x07] = "n", [0x08] = "n",  [0x09] = "nn", [0x0a] = "",   [0x0b] = "",	  [0x0c] = "nn",
	[0x0d] = "n", [0x0e] = "n",  [0x0f] = "b",  [0x10] = "nb", [0x11] = "nn", [0x12] = "nn",
	[0x13] = "n", [0x14] = "nn", [0x15] = "nn", [0x16] = "nb", [0x2c] = "",	  [0x2d] = "",
	[0x2e] = "n", [0x2f] = "nn",
};

static size_t read_number(const uint8_t **at, const uint8_t *end)
{
	size_t number = 0;
	for (unsigned shift = 0; *at < end; shift += 7) {
		uint8_t byte = *(*at)++;
		number |= shift < 32 ? (size_t)(byte & 0x7f) << shift : 0;
		if (!(byte & 0x80))
			break;
	}
	return number;
}

/* An unknown opcode ends the program. */
static const uint8_t *next_instruction(const uint8_t *at, const uint8_t *end)
{
	uint8_t opcode = *at++, form = opcode & SHORT_FORM_MASK;
	const char *kinds = form ? (form == SHORT_OFFSET ? "n" : "")
			    : opcode < sizeof(operands) / sizeof(*operands) ? operands[opcode]
									    : NULL;
	if (!kinds)
		return end;
	for (; *kinds; kinds++) {
		size_t size = *kinds > '9' ? read_number(&at, end) : (size_t)(*kinds - '0');
		if (size > (size_t)(end - at) && *kinds != 'n')
			return end;
		at += *kinds == 'n' ? 0 : size;
	}
	return at;
}

void ht_hide_signing(struct ht_cfa_program *program, uintptr_t address, uint8_t word[static 8])
{
	if (address >= (uintptr_t)program->end || address + WORD_BYTES <= (uintptr_t)program->start)
		return;
	if ((uintptr_t)program->resume > address)
		program->resume = program->start;
	for (const uint8_t *at = program->resume;
	     at < program->end && (uintptr_t)at < address + WORD_BYTES;
	     at = next_instruction(at, program->end)) {
		if ((uintptr_t)at <= address)
			program->resume = at;
		if ((uintptr_t)at >= address &&
		    (*at == NEGATE_RA_STATE || *at == NEGATE_RA_STATE_WITH_PC))
			word[(uintptr_t)at - address] = NOP;
	}
}
