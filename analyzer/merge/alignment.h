/*
 * Pairs the lines of two builds within each function. Line numbers shift, so a line is known by
 * what it does: which function it calls, how often, and for which sizes. Lines that do the same are
 * paired in their order. The functions of a module without symbols are paired in the same way, with
 * offsets for line numbers.
 */
#pragma once

#include "analyzer/merge/path_pairs.h"

/* What is allocated through a line. */
struct ht_line_activity {
	uint64_t calls;
	uint64_t bytes;
	int64_t least_size;
};

struct ht_code_line {
	enum ht_diff_side side;
	uint32_t module; /* These three are strings that both sides share. */
	uint32_t file;
	uint32_t function; /* 0 for a function without a symbol. */
	int64_t position;

	struct ht_line_activity activity;
	uint32_t first_callee; /* The lowest and highest of the functions that it calls. */
	uint32_t last_callee;

	uint32_t partner; /* An index plus 1, or 0. */
	int64_t expected; /* Where a line of the base should be, going by its neighbours. */
};

/* Finds partners for the lines that have none. */
void ht_align_lines(struct ht_code_line *lines, size_t count);
