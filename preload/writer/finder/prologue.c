#include "preload/writer/finder/prologue.h"

#include <string.h>

#include "common/symbols/code/instruction.h"

enum {
	JUMP = 0xe9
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
	for (struct ht_instruction instruction; moved->size < HT_JUMP_BYTES;
	     moved->size += instruction.length) {
		uint64_t address = moved->origin + moved->size;
		if (!ht_instruction_decode(binary, address, &instruction) ||
		    instruction.flow == HT_FLOW_CALL ||
		    (address >= function.end && !instruction.is_padding))
			return false;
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

bool ht_move_prologue(const struct ht_binary *binary, struct ht_function_bounds function,
		      struct ht_moved_code *ret)
{
	*ret = (struct ht_moved_code){ .origin = (uint32_t)ht_skip_landing_pad(binary,
									       function.start) };
	if (!measure(binary, function, ret) || branches_into_jump(binary, function, ret))
		return false;
	memcpy(ret->code, ht_binary_at(binary, ret->origin).data, ret->size);
	size_t end = ret->size;
	add_jump(ret, &end, ret->origin + ret->size);

	struct ht_instruction instruction;
	for (size_t at = 0; at < ret->size; at += instruction.length) {
		ht_instruction_decode(binary, ret->origin + at, &instruction);
		size_t field = at + instruction.displacement_offset, next = at + instruction.length;
		uint64_t target = instruction.target | instruction.data;
		if (instruction.displacement_size == sizeof(int32_t)) {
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
