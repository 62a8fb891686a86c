/*
 * A function that signs its return address says so in its unwind table, with an instruction that
 * libunwind refuses before 1.7. We strip every return address anyway, so libunwind is shown a
 * DW_CFA_nop in its place.
 */
#pragma once

#include <stdint.h>

/* The instructions of one entry of an unwind table. */
struct ht_cfa_program {
	const uint8_t *start;
	const uint8_t *end;
	const uint8_t *resume; /* An instruction at or before the last word that was read. */
};

static inline struct ht_cfa_program ht_cfa_program_between(const uint8_t *start, const uint8_t *end)
{
	return (struct ht_cfa_program){ start, end, start };
}

/* `word` is a copy of the 8 bytes at `address`, which may lie anywhere. */
void ht_hide_signing(struct ht_cfa_program *program, uintptr_t address, uint8_t word[static 8]);
