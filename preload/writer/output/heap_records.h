/*
 * Prints the records that make up nearly all of a recording: `+`, `-`, `a` and `t`. They are
 * written straight into the current chunk of text. Nothing here looks anything up or counts
 * anything.
 */
#pragma once

#include "preload/writer/base/inline.h"
#include "preload/writer/output/accounted.h"
#include "preload/writer/output/output.h"

/* A thread, with its number formatted once for all of its events. */
struct ht_thread_label {
	uint32_t thread;
	struct ht_thread_field field;
};

static inline struct ht_thread_label ht_thread_label_of(uint32_t thread)
{
	return (struct ht_thread_label){ thread, ht_thread_field_of(thread) };
}

/* An event names its thread only if the last one had another. Returns whether this one must. */
HT_HOT_PATH bool ht_output_switch_thread(struct ht_output *output, uint32_t thread)
{
	bool is_other = thread != output->last_thread;
	output->last_thread = thread;
	return is_other;
}

HT_HOT_PATH void ht_print_allocation(struct ht_output *output, const struct ht_thread_label *label,
				     struct ht_accounted_allocation allocation)
{
	char *at = ht_output_reserve(output);
	output->cursor = ht_emit_allocation(at, allocation.number, &label->field,
					    ht_output_switch_thread(output, label->thread));
}

HT_HOT_PATH void ht_print_release(struct ht_output *output, const struct ht_thread_label *label,
				  struct ht_accounted_release release)
{
	char *at = ht_output_reserve(output);
	uint32_t thread = label->thread;
	struct ht_hot_release fields = { .info = release.number,
					 .age = release.age,
					 .thread = &label->field,
					 .is_other_thread = ht_output_switch_thread(output, thread),
					 .owner = release.owner,
					 .is_other_owner = release.owner != thread,
					 .is_temporary = release.is_sampled_temporary };
	output->cursor = ht_emit_release(at, fields);
}

static inline void ht_print_info(struct ht_output *output, uint64_t size, uint32_t node)
{
	output->cursor = ht_emit_allocation_info(ht_output_reserve(output), size, node, false, 0);
}

/* weight is the bytes that one such sample stands for. */
static inline void ht_print_sampled_info(struct ht_output *output, uint64_t weight, uint32_t node,
					 uint64_t size)
{
	output->cursor =
		ht_emit_allocation_info(ht_output_reserve(output), weight, node, true, size);
}

static inline void ht_print_stack_node(struct ht_output *output, uint32_t address, uint32_t parent)
{
	output->cursor = ht_emit_trace(ht_output_reserve(output), address, parent);
}
