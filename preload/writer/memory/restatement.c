#include "preload/writer/memory/restatement.h"

#include "preload/writer/base/failure.h"

struct area_transfer {
	struct ht_area_table earlier;
	struct ht_area_table *areas;
	struct ht_stack_transfer *stacks;
};

static uint32_t transfer_area(struct area_transfer *transfer, uint32_t index)
{
	const struct ht_mapped_area *earlier = &transfer->earlier.all.items[index];
	index = ht_areas_find(transfer->areas, earlier->kind,
			      ht_stack_transfer_node(transfer->stacks, earlier->trace),
			      earlier->name);
	transfer->areas->all.items[index].caller = earlier->caller;
	transfer->areas->all.items[index].usage = earlier->written;
	return index;
}

static void restate_thread(struct ht_output *output, struct ht_running_thread *thread,
			   struct area_transfer *transfer)
{
	const struct ht_thread_note *identity = &thread->identity;
	uint32_t number = identity->thread;
	thread->creation_trace = ht_stack_transfer_node(transfer->stacks, thread->creation_trace);
	if (thread->remapped.end)
		thread->remapped.tag = transfer_area(transfer, thread->remapped.tag);
	ht_print_record(
		output, HT_RECORD_THREAD,
		.thread = { number, identity->tid, thread->creator, thread->creation_trace });
	struct ht_slice name = { identity->name, strnlen(identity->name, sizeof(identity->name)) };
	if (name.length)
		ht_print_record(output, HT_RECORD_THREAD_NAME, .thread_name = { number, name });
	if (thread->stack.thread)
		ht_print_record(output, HT_RECORD_STACK, .stack = { number, thread->stack.size });
	if (thread->stack.used)
		ht_print_record(output, HT_RECORD_STACK_USED,
				.stack_used = { number, thread->stack.used, thread->bound });
}

static void restate_threads(struct ht_thread_table *threads, struct area_transfer *transfer)
{
	for (size_t i = 0; i < threads->running.count; i++)
		restate_thread(threads->output, &threads->running.items[i], transfer);
	for (size_t i = 0; i < threads->spawn_traces.capacity; i++) {
		struct ht_index_slot *slot = &threads->spawn_traces.slots[i];
		slot->index = ht_stack_transfer_node(transfer->stacks, slot->index);
	}
}

static void transfer_ranges(struct ht_range_map *ranges, struct area_transfer *transfer)
{
	struct ht_range_map earlier = *ranges;
	*ranges = (struct ht_range_map){ 0 };
	for (const struct ht_range *range = ht_range_map_next(&earlier, 0); range;
	     range = ht_range_map_next(&earlier, range->end)) {
		struct ht_range copy = *range;
		copy.tag = transfer_area(transfer, range->tag);
		ht_range_map_add(ranges, copy);
	}
	ht_check_memory(!ranges->failed);
	ht_range_map_deinit(&earlier);
}

static void print_ranges(const struct ht_mappings *mappings, bool with_stack)
{
	for (const struct ht_range *range = ht_range_map_next(&mappings->ranges, 0); range;
	     range = ht_range_map_next(&mappings->ranges, range->end))
		if ((mappings->areas.all.items[range->tag].trace != 0) == with_stack)
			ht_mappings_print(mappings, range);
}

void ht_memory_restate(struct ht_memory_tracker *memory, struct ht_stack_transfer *stacks)
{
	struct ht_mappings *mappings = &memory->mappings;
	struct area_transfer transfer = { mappings->areas, &mappings->areas, stacks };
	mappings->areas = (struct ht_area_table){ .heap_callers = transfer.earlier.heap_callers };
	transfer.earlier.heap_callers = (struct ht_index_map){ 0 };

	memory->loader_caller.trace = ht_stack_transfer_node(stacks, memory->loader_caller.trace);
	restate_threads(&memory->threads, &transfer);
	transfer_ranges(&mappings->ranges, &transfer);
	for (uint32_t i = 0; i < transfer.earlier.all.count; i++)
		if (transfer.earlier.all.items[i].written.reserved)
			transfer_area(&transfer, i);
	ht_areas_deinit(&transfer.earlier);
	if (!mappings->is_followed)
		return;

	/* Those above `#pages` count as present at the start. */
	print_ranges(mappings, false);
	ht_print_record(mappings->output, HT_RECORD_PAGES, .pages = memory->coverage);
	print_ranges(mappings, true);
	ht_areas_write_usage(&mappings->areas, mappings->output);
	ht_residency_repeat_totals(&memory->residency);
}
