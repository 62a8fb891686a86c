/*
 * The functions of a module, and which of them refers to which. The functions are those of the
 * unwind table, so no symbols are needed.
 *
 * Decoding all of a large program takes seconds. So a function's *users* are found by matching
 * bytes all over the module, and a few are chance matches. Its *references* are exact, and are
 * decoded only when they are asked for.
 */
#pragma once

#include "common/base/index_map.h"
#include "common/symbols/code/binary.h"
#include "common/symbols/elf/eh_frame.h"
#include "preload/protocol/entry_search.h"

/* Functions are numbered in order of address. This stands for data, and for any other code. */
#define HT_NO_FUNCTION UINT32_MAX

enum ht_reference_kind {
	HT_REFERENCE_CALL,
	HT_REFERENCE_JUMP,     /* Into another function: a tail call, or to or from a cold part. */
	HT_REFERENCE_ADDRESS,  /* It takes a function's address. */
	HT_REFERENCE_VARIABLE, /* It uses a variable of the module's. */
};

struct ht_reference {
	enum ht_reference_kind kind;
	uint32_t next; /* The address after the instruction. */
	uint32_t target;
	uint32_t function; /* The one that holds the target. */
};

struct ht_references {
	const struct ht_reference *items;
	size_t count;
};

struct ht_users {
	const uint32_t *items; /* Functions, once for each use. */
	size_t count;
};

struct ht_code_graph {
	const struct ht_binary *binary;
	uint64_t variables_start;
	uint64_t end; /* Of the module. */
	uint32_t count;
	uint8_t vector_bytes; /* The most of any instruction that has been decoded. */
	HT_ARRAY(struct ht_function_bounds)
	stubs;			     /* Procedure linkage tables, which are no functions. */
	struct ht_index_map starts;  /* From a function's start to its number plus 1. */
	struct ht_index_map slots;   /* The same, from each pointer or stub that leads to it. */
	struct ht_index_map imports; /* Data that is a library's, or that leads to one. */
	struct ht_index_map thread_slots; /* Those that lead to thread-local variables. */
	struct ht_graph_function *functions;
	uint32_t *users;
};

/* Borrows binary. The finder is a process for one search, so nothing is ever freed. */
void ht_code_graph_init(struct ht_code_graph *graph, const struct ht_binary *binary);
/* Reads the whole module. Users and references can be asked for only after this. */
void ht_code_graph_link(struct ht_code_graph *graph);

uint32_t ht_code_graph_function_at(const struct ht_code_graph *graph, uint64_t address);
struct ht_function_bounds ht_code_graph_bounds(const struct ht_code_graph *graph,
					       uint32_t function);
struct ht_function_print ht_code_graph_print(const struct ht_code_graph *graph, uint32_t function);
/*
 * A function that is exported, or that data points to, has the user HT_NO_FUNCTION. Being a
 * constructor or a destructor does not count.
 */
struct ht_users ht_code_graph_users(const struct ht_code_graph *graph, uint32_t function);
struct ht_references ht_code_graph_references(struct ht_code_graph *graph, uint32_t function);
bool ht_code_graph_uses_thread_locals(struct ht_code_graph *graph, uint32_t function);

static inline bool ht_reference_is_branch(const struct ht_reference *reference)
{
	return reference->kind == HT_REFERENCE_CALL || reference->kind == HT_REFERENCE_JUMP;
}
