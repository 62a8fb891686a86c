#include "common/symbols/code/control_flow.h"

#include "common/symbols/code/instruction.h"

#define MAX_BLOCKS 64

struct block_queue {
	uint64_t starts[MAX_BLOCKS];
	size_t count;
};

static void enqueue(struct block_queue *queue, uint64_t address)
{
	for (size_t i = 0; i < queue->count; i++)
		if (queue->starts[i] == address)
			return;
	if (queue->count < MAX_BLOCKS)
		queue->starts[queue->count++] = address;
}

bool ht_control_flow_search(const struct ht_binary *binary, struct ht_function_bounds function,
			    uint64_t address, unsigned limit, ht_flow_goal *is_goal, void *context)
{
	struct block_queue queue = { { address }, 1 };
	for (size_t i = 0; i < queue.count; i++) {
		struct ht_instruction instruction;
		for (uint64_t at = queue.starts[i]; at >= function.start && at < function.end;) {
			if (!limit-- || !ht_instruction_decode(binary, at, &instruction))
				return false;
			at += instruction.length;
			if (is_goal(context, at - 1))
				return true;
			if (instruction.flow == HT_FLOW_NEXT || instruction.flow == HT_FLOW_CALL)
				continue;
			if (instruction.target)
				enqueue(&queue, instruction.target);
			if (instruction.flow == HT_FLOW_BRANCH)
				enqueue(&queue, at);
			break;
		}
	}
	return false;
}

bool ht_control_flow_runs_into_call(const struct ht_binary *binary, uint64_t address, uint64_t last)
{
	struct ht_instruction instruction;
	while (address <= last && ht_instruction_decode(binary, address, &instruction)) {
		address += instruction.length;
		if (instruction.flow != HT_FLOW_NEXT)
			return instruction.flow == HT_FLOW_CALL && address - 1 == last;
	}
	return false;
}
