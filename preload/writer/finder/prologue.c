#include "preload/writer/finder/prologue.h"

#include <string.h>

#include "common/symbols/code/instruction.h"

enum {
	JUMP = 0xe9,
	PUSH_BYTES = 6
};

/* `next` is the offset of the end of the instruction that the displacement belongs to. */
static void aim(struct ht_moved_code *moved, size_t offset, size_t next, uint64_t target)
{
	uint32_t displacement = (uint32_t)(target - next);
	memcpy(moved->code + offset, &displacement, sizeof(displacement));
	moved->displacements |= (uint64_t)1 << offset;
}

static bool add_jump(struct ht_moved_code *moved, size_t *end, uint64_t target)
{
	if (*end + HT_JUMP_BYTES > sizeof(moved->code))
		return false;
	moved->code[*end] = JUMP;
	aim(moved, *end + 1, *end + HT_JUMP_BYTES, target);
	*end += HT_JUMP_BYTES;
	return true;
}

/* A function that is shorter than the jump will do if padding follows it. */
static bool measure(const struct ht_binary *binary, struct ht_function_bounds function,
		    struct ht_moved_code *moved)
{
	struct ht_instruction instruction;
	for (moved->rest = moved->origin; moved->rest < moved->origin + HT_JUMP_BYTES;
	     moved->rest += instruction.length) {
		if (!ht_instruction_decode(binary, moved->rest, &instruction) ||
		    (instruction.flow == HT_FLOW_CALL && !instruction.target) ||
		    (moved->rest >= function.end && !instruction.is_padding))
			return false;
		moved->has_call = instruction.flow == HT_FLOW_CALL;
		moved->first_jump = (uint8_t)(moved->rest - moved->origin +
					      (moved->has_call ? PUSH_BYTES : instruction.length));
	}
	return true;
}

static bool branches_into_jump(const struct ht_binary *binary, struct ht_function_bounds function,
			       const struct ht_moved_code *moved)
{
	struct ht_instruction instruction;
	for (uint64_t at = function.start; at < function.end; at += instruction.length)
		if (!ht_instruction_decode(binary, at, &instruction) ||
		    ht_is_inside_jump(moved, instruction.target))
			return true;
	return false;
}

/* `push rest(%rip)`. The first of the added jumps then leads to the function that is called. */
static void replace_call(struct ht_moved_code *moved, size_t offset, uint64_t target)
{
	const uint8_t push[PUSH_BYTES] = { 0xff, 0x35, HT_MAX_MOVED_BYTES - moved->first_jump };
	size_t end = moved->first_jump;
	memcpy(moved->code + offset, push, sizeof(push));
	add_jump(moved, &end, target);
}

bool ht_move_prologue(const struct ht_binary *binary, struct ht_function_bounds function,
		      struct ht_moved_code *ret)
{
	*ret = (struct ht_moved_code){ 0 };
	ret->origin = (uint32_t)ht_skip_landing_pad(binary, function.start);
	if (!measure(binary, function, ret) || branches_into_jump(binary, function, ret))
		return false;
	size_t size = ret->rest - ret->origin, end = ret->first_jump;
	memcpy(ret->code, ht_binary_at(binary, ret->origin).data, size);
	add_jump(ret, &end, ret->rest);

	struct ht_instruction instruction;
	for (size_t at = 0; at < size; at += instruction.length) {
		ht_instruction_decode(binary, ret->origin + at, &instruction);
		size_t field = at + instruction.displacement_offset, next = at + instruction.length;
		uint64_t target = instruction.target | instruction.data;
		if (instruction.flow == HT_FLOW_CALL) {
			replace_call(ret, at, target);
		} else if (instruction.displacement_size == sizeof(int32_t)) {
			aim(ret, field, next, target);
		} else if (instruction.displacement_size) {
			/* A short branch cannot reach the function, so it goes by a long jump. */
			ret->code[field] = (uint8_t)(end - next);
			if (instruction.displacement_size != 1 || !add_jump(ret, &end, target))
				return false;
		}
	}
	return true;
}
