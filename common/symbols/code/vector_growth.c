#include "common/symbols/code/vector_growth.h"

#include <string.h>

#include "common/symbols/code/instruction.h"

#define MAX_HANDLER_SIZE 96
#define MAX_GROWER_SIZE 256
#define MAX_CALLS 4
#define MAX_DECODED_FUNCTIONS 50000
#define WINDOW_SIZE (16 << 10)

#define CALL_RELATIVE 0xe8
#define CALL_RELATIVE_SIZE 5
#define CALL_THROUGH_SLOT "\xff\x15"
#define CALL_THROUGH_SLOT_SIZE 6

/* Both maps lead from the start of a function to the position of raw_vec's file plus 1. */
struct growth_search {
	const struct ht_rust_evidence *evidence;
	struct ht_index_map handlers;
	struct ht_index_map *growers;
	unsigned decoded_count;
};

struct function_call {
	uint64_t callee;
	bool has_large_result;
	bool is_before_trap; /* Older compilers put one after each call that does not return. */
};

struct function_shape {
	bool returns;
	struct function_call calls[MAX_CALLS];
	size_t call_count;
};

/* A large result is written through the first argument: `lea n(%rsp),%rdi` or `mov %rsp,%rdi`. */
static bool passes_stack_address(const uint8_t *code, size_t length)
{
	return (length == 5 && memcmp(code, "\x48\x8d\x7c\x24", 4) == 0) ||
	       (length == 3 && memcmp(code, "\x48\x89\xe7", 3) == 0);
}

/* Returns false unless a small function that makes few calls begins at start. */
static bool read_shape(struct growth_search *search, uint64_t start, struct function_shape *ret)
{
	const struct ht_binary *binary = &search->evidence->binary;
	struct ht_function_bounds function;
	if (search->decoded_count == MAX_DECODED_FUNCTIONS ||
	    !ht_eh_frame_bounds(search->evidence->functions, start, &function) ||
	    function.start != start || function.end - start > MAX_GROWER_SIZE)
		return false;
	search->decoded_count++;

	*ret = (struct function_shape){ 0 };
	struct ht_instruction instruction = { 0 };
	bool has_large_result = false;
	for (uint64_t at = start; at < function.end; at += instruction.length) {
		bool follows_call = instruction.flow == HT_FLOW_CALL;
		if (!ht_instruction_decode(binary, at, &instruction))
			return false;
		has_large_result |=
			passes_stack_address(ht_binary_at(binary, at).data, instruction.length);
		ret->returns |= instruction.flow == HT_FLOW_RETURN;
		if (follows_call && instruction.flow == HT_FLOW_TRAP)
			ret->calls[ret->call_count - 1].is_before_trap = true;
		if (instruction.flow != HT_FLOW_CALL)
			continue;
		if (ret->call_count == MAX_CALLS)
			return false;
		ret->calls[ret->call_count++] = (struct function_call){
			.callee = ht_instruction_destination(binary, &instruction),
			.has_large_result = has_large_result,
		};
		has_large_result = false;
	}
	return true;
}

/*
 * Which function has the location depends on the version of std. It is capacity_overflow, which
 * never returns; or else it is one of the growers, which passes it to the handler.
 */
static void find_first_handlers(struct growth_search *search)
{
	const struct ht_rust_evidence *evidence = search->evidence;
	for (size_t i = 0; i < evidence->uses.count; i++) {
		const struct ht_rust_use *use = &evidence->uses.items[i];
		struct function_shape shape;
		if (!use->is_first || !ht_rust_use_file(evidence, use)->is_raw_vec)
			continue;
		uint64_t start = ht_eh_frame_start(evidence->functions, use->last);
		uint32_t file = ht_rust_use_place(evidence, use)->file + 1;
		if (!read_shape(search, start, &shape))
			continue;
		if (!shape.returns)
			ht_index_map_put(&search->handlers, start, file);
		else if (shape.call_count == 2 && shape.calls[0].has_large_result &&
			 shape.calls[1].callee)
			ht_index_map_put(&search->handlers, shape.calls[1].callee, file);
	}
}

/* Matches bytes without decoding them, so read_shape() must confirm what it finds. */
static bool may_call_handler(const struct growth_search *search, const uint8_t *code, size_t size,
			     uint64_t address)
{
	for (size_t at = 0; at + CALL_RELATIVE_SIZE <= size; at++) {
		bool is_direct = code[at] == CALL_RELATIVE;
		if (!is_direct && (memcmp(code + at, CALL_THROUGH_SLOT, 2) != 0 ||
				   at + CALL_THROUGH_SLOT_SIZE > size))
			continue;
		size_t next = at + (is_direct ? CALL_RELATIVE_SIZE : CALL_THROUGH_SLOT_SIZE);
		int32_t distance;
		memcpy(&distance, code + next - sizeof(distance), sizeof(distance));
		uint64_t callee = address + next + (uint64_t)distance;
		if (!is_direct)
			callee = ht_binary_pointer(&search->evidence->binary, callee);
		if (ht_index_map_get(&search->handlers, callee))
			return true;
	}
	return false;
}

typedef void caller_visitor(struct growth_search *search, uint64_t start,
			    const struct function_shape *shape, uint32_t file);

/* Visits each function of at most max_size bytes that calls a handler. */
static void visit_callers(struct growth_search *search, size_t max_size, caller_visitor *visit)
{
	const struct ht_eh_frame *functions = search->evidence->functions;
	uint8_t window[WINDOW_SIZE] = { 0 };
	uint64_t window_start = 0;
	for (size_t i = 0; search->handlers.count && i + 1 < functions->count; i++) {
		uint64_t start = ht_eh_frame_start_at(functions, i);
		uint64_t size = ht_eh_frame_start_at(functions, i + 1) - start;
		if (size > max_size)
			continue;
		if (!window_start || start - window_start > WINDOW_SIZE - size) {
			window_start = start;
			ht_elf_file_peek(functions->file, start, window, sizeof(window));
		}
		struct function_shape shape;
		if (!may_call_handler(search, window + (start - window_start), size, start) ||
		    !read_shape(search, start, &shape))
			continue;
		uint32_t file = 0;
		for (size_t call = 0; call < shape.call_count && !file; call++)
			file = ht_index_map_get(&search->handlers, shape.calls[call].callee);
		if (file)
			visit(search, start, &shape, file);
	}
}

static void consider_handler(struct growth_search *search, uint64_t start,
			     const struct function_shape *shape, uint32_t file)
{
	if (!shape->returns && shape->call_count <= 2)
		ht_index_map_put(&search->handlers, start, file);
}

static void consider_grower(struct growth_search *search, uint64_t start,
			    const struct function_shape *shape, uint32_t file)
{
	const struct function_call *only = NULL;
	for (size_t i = 0; i < shape->call_count; i++) {
		const struct function_call *call = &shape->calls[i];
		if (call->is_before_trap || ht_index_map_get(&search->handlers, call->callee))
			continue;
		if (only)
			return;
		only = call;
	}
	if (!only || !only->callee || !shape->returns)
		return;
	/* Unless it was inlined, grow_amortized comes between the grower and finish_grow. */
	if (!only->has_large_result) {
		struct function_shape middle;
		if (!read_shape(search, only->callee, &middle) || middle.call_count != 1 ||
		    !middle.calls[0].has_large_result)
			return;
		ht_index_map_put(search->growers, middle.calls[0].callee, file);
	}
	ht_index_map_put(search->growers, only->callee, file);
	ht_index_map_put(search->growers, start, file);
}

void ht_vector_growth_find(const struct ht_rust_evidence *evidence, struct ht_index_map *out)
{
	struct growth_search search = { .evidence = evidence, .growers = out };
	find_first_handlers(&search);
	visit_callers(&search, MAX_HANDLER_SIZE, consider_handler);
	visit_callers(&search, MAX_GROWER_SIZE, consider_grower);
	ht_index_map_deinit(&search.handlers);
}
