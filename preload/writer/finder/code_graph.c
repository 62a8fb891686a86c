#include "preload/writer/finder/code_graph.h"

#include <sys/param.h>

#include "common/symbols/code/instruction.h"
#include "preload/writer/finder/memory.h"
#include "preload/writer/finder/uses.h"

struct ht_graph_function {
	struct ht_function_bounds bounds;
	size_t first_user; /* In the graph's `users`. The next function's is the end. */
	bool is_decoded;
	bool uses_thread_locals;
	HT_ARRAY(struct ht_reference) references;
};

static void find_stubs(struct ht_code_graph *graph)
{
	Elf *elf = graph->binary->file->elf;
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(elf, &names) != 0)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		if (!name || strncmp(name, ".plt", strlen(".plt")) != 0 ||
		    header.sh_size > ht_binary_at(graph->binary, header.sh_addr).size)
			continue;
		struct ht_function_bounds stubs = { header.sh_addr,
						    header.sh_addr + header.sh_size };
		ht_finder_needs(ht_array_push(&graph->stubs, stubs));
	}
}

static bool is_in_stubs(const struct ht_code_graph *graph, uint64_t address)
{
	for (size_t i = 0; i < graph->stubs.count; i++)
		if (address >= graph->stubs.items[i].start && address < graph->stubs.items[i].end)
			return true;
	return false;
}

static void find_functions(struct ht_code_graph *graph)
{
	struct ht_eh_frame table;
	ht_eh_frame_init(&table, graph->binary->file);
	graph->functions = ht_finder_zeros(table.count + 1, sizeof(*graph->functions));
	uint64_t last_end = 0;
	for (size_t i = 0; i < table.count; i++) {
		struct ht_function_bounds bounds;
		if (!ht_eh_frame_bounds(&table, ht_eh_frame_start_at(&table, i), &bounds) ||
		    bounds.start < last_end || bounds.end > UINT32_MAX ||
		    bounds.end - bounds.start > ht_binary_at(graph->binary, bounds.start).size ||
		    is_in_stubs(graph, bounds.start))
			continue;
		last_end = bounds.end;
		graph->functions[graph->count++].bounds = bounds;
		ht_finder_needs(ht_index_map_put(&graph->starts, bounds.start, graph->count));
	}
}

/* A counting sort by the function that is used. */
void ht_code_graph_link(struct ht_code_graph *graph)
{
	struct ht_function_uses uses = ht_find_function_uses(graph);
	struct ht_graph_function *functions = graph->functions;
	for (size_t i = 0; i < uses.list.count; i++)
		functions[uses.list.items[i].function].first_user++;
	for (uint32_t i = 1; i <= graph->count; i++)
		functions[i].first_user += functions[i - 1].first_user;
	graph->users = ht_finder_zeros(uses.list.count, sizeof(*graph->users));
	for (size_t i = 0; i < uses.list.count; i++) {
		struct ht_function_use use = uses.list.items[i];
		graph->users[--functions[use.function].first_user] = use.user;
	}
}

/* Variables are in the last segment, after the part that the loader makes read-only. */
static uint64_t find_variables(const struct ht_binary *binary)
{
	uint64_t start = binary->segments[binary->segment_count - 1].start;
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(binary->file->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_RELRO && segment.p_vaddr + segment.p_memsz > start)
			start = segment.p_vaddr + segment.p_memsz;
	return start;
}

void ht_code_graph_init(struct ht_code_graph *graph, const struct ht_binary *binary)
{
	*graph = (struct ht_code_graph){ .binary = binary,
					 .end = ht_elf_file_load_end(binary->file) };
	graph->variables_start = find_variables(binary);
	find_stubs(graph);
	find_functions(graph);
}

uint32_t ht_code_graph_function_at(const struct ht_code_graph *graph, uint64_t address)
{
	size_t found =
		ht_partition_point(graph->count, i, graph->functions[i].bounds.end <= address);
	return found < graph->count && graph->functions[found].bounds.start <= address
		       ? (uint32_t)found
		       : HT_NO_FUNCTION;
}

struct ht_function_bounds ht_code_graph_bounds(const struct ht_code_graph *graph, uint32_t function)
{
	return graph->functions[function].bounds;
}

struct ht_function_print ht_code_graph_print(const struct ht_code_graph *graph, uint32_t function)
{
	struct ht_function_bounds bounds = graph->functions[function].bounds;
	const char *code = (const char *)ht_binary_at(graph->binary, bounds.start).data;
	uint32_t size = (uint32_t)(bounds.end - bounds.start);
	return (struct ht_function_print){ (uint32_t)bounds.start, size,
					   ht_hash_bytes(code, size) };
}

struct ht_users ht_code_graph_users(const struct ht_code_graph *graph, uint32_t function)
{
	const struct ht_graph_function *used = &graph->functions[function];
	return (struct ht_users){ graph->users + used->first_user,
				  used[1].first_user - used->first_user };
}

static bool is_variable(const struct ht_code_graph *graph, uint64_t address)
{
	return address >= graph->variables_start && address < graph->end &&
	       !ht_index_map_get(&graph->imports, address) &&
	       !ht_index_map_get(&graph->thread_slots, address);
}

/* Returns false if the instruction refers to nothing of interest. */
static bool find_reference(const struct ht_code_graph *graph,
			   const struct ht_instruction *instruction, struct ht_reference *ret)
{
	uint64_t target = instruction->target | instruction->data | instruction->absolute;
	uint32_t behind_slot = ht_index_map_get(&graph->slots, target);
	if (behind_slot)
		target = graph->functions[behind_slot - 1].bounds.start;
	ret->target = (uint32_t)target;
	ret->function = HT_NO_FUNCTION;
	ret->kind = HT_REFERENCE_VARIABLE;
	if (!target || is_variable(graph, target))
		return target;
	ret->kind = instruction->flow == HT_FLOW_NEXT	? HT_REFERENCE_ADDRESS
		    : instruction->flow == HT_FLOW_CALL ? HT_REFERENCE_CALL
							: HT_REFERENCE_JUMP;
	ret->function = ht_code_graph_function_at(graph, target);
	return ret->function != HT_NO_FUNCTION &&
	       (ht_reference_is_branch(ret) || ht_index_map_get(&graph->starts, target));
}

struct ht_references ht_code_graph_references(struct ht_code_graph *graph, uint32_t function)
{
	struct ht_graph_function *user = &graph->functions[function];
	struct ht_instruction instruction;
	for (uint64_t at = user->bounds.start;
	     !user->is_decoded && at < user->bounds.end &&
	     ht_instruction_decode(graph->binary, at, &instruction);) {
		at += instruction.length;
		graph->vector_bytes = MAX(graph->vector_bytes, instruction.vector_bytes);
		user->uses_thread_locals |=
			instruction.is_thread_local ||
			ht_index_map_get(&graph->thread_slots, instruction.data);
		struct ht_reference reference = { .next = (uint32_t)at };
		if (find_reference(graph, &instruction, &reference) &&
		    (reference.function != function || reference.kind == HT_REFERENCE_CALL))
			ht_finder_needs(ht_array_push(&user->references, reference));
	}
	user->is_decoded = true;
	return (struct ht_references){ user->references.items, user->references.count };
}

bool ht_code_graph_uses_thread_locals(struct ht_code_graph *graph, uint32_t function)
{
	ht_code_graph_references(graph, function);
	return graph->functions[function].uses_thread_locals;
}
