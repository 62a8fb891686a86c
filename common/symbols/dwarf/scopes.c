#include "common/symbols/dwarf/scopes.h"

#include <dwarf.h>
#include <stdlib.h>

#define MAX_DEPTH 1024

bool ht_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret)
{
	Dwarf_Attribute reference;
	return dwarf_attr(die, attribute, &reference) && dwarf_formref_die(&reference, ret);
}

static uint32_t offset_of(const struct ht_scopes *scopes, const void *entry)
{
	return (uint32_t)((const char *)entry - (const char *)scopes->root.addr);
}

static Dwarf_Die die_at(const struct ht_scopes *scopes, uint32_t offset)
{
	return (Dwarf_Die){ .addr = (char *)scopes->root.addr + offset, .cu = scopes->root.cu };
}

/* Returns an address in the entry's code, or 0 if it has none. */
static uint64_t add_ranges(const struct ht_scopes *scopes, Dwarf_Die *die,
			   struct ht_intervals *ranges, uint32_t value)
{
	bool is_list = dwarf_hasattr(die, DW_AT_ranges);
	if (!is_list && !dwarf_hasattr(die, DW_AT_low_pc))
		return 0;
	uint64_t address = 0;
	Dwarf_Addr base = 0, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		uint64_t shift = is_list && !base ? scopes->split_base : 0;
		if (start + shift >= scopes->code_start && start < end &&
		    ht_intervals_add(ranges, start + shift, end + shift, value) && !address)
			address = start + shift;
	}
	return address;
}

/*
 * A walk over debugging information entries (DIEs). It calls enter() on each, which says whether to
 * visit its children, and then leave() on each for which the answer was yes.
 */
struct die_walk {
	struct ht_scopes *scopes;
	bool (*enter)(struct die_walk *walk, Dwarf_Die *die);
	void (*leave)(struct die_walk *walk, Dwarf_Die *die, const char *end);
	const char *unit_end;
	uint32_t open_scope;
	struct ht_function *function;
};

/*
 * Returns the null entry that ends the children, or NULL if the unit ends first. Carrying on from
 * there keeps the walk linear: dwarf_siblingof() would read each subtree once per ancestor.
 */
static char *walk_children(struct die_walk *walk, Dwarf_Die *first, unsigned depth)
{
	for (Dwarf_Die die = *first, next;; die = next) {
		Dwarf_Die child;
		bool is_entered = walk->enter(walk, &die);
		char *end = NULL;
		if (is_entered && depth < MAX_DEPTH && dwarf_child(&die, &child) == 0) {
			end = walk_children(walk, &child, depth + 1);
			if (end && ++end >= walk->unit_end)
				end = NULL;
		} else if (dwarf_siblingof(&die, &next) >= 0) {
			end = next.addr;
		}
		if (is_entered && walk->leave)
			walk->leave(walk, &die, end ? end : walk->unit_end);
		if (!end || end <= (char *)die.addr || end >= walk->unit_end)
			return NULL;
		if (!*end)
			return end;
		next = (Dwarf_Die){ .addr = end, .cu = die.cu };
	}
}

static void walk_below(struct die_walk *walk, Dwarf_Die *parent)
{
	Dwarf_Die *root = &walk->scopes->root, child;
	Dwarf_Off offset = dwarf_dieoffset(root), next_unit;
	if (dwarf_next_unit(dwarf_cu_getdwarf(root->cu), offset - dwarf_cuoffset(root), &next_unit,
			    NULL, NULL, NULL, NULL, NULL, NULL, NULL) != 0 ||
	    next_unit - offset > UINT32_MAX || dwarf_child(parent, &child) != 0)
		return;
	walk->unit_end = (const char *)root->addr + (next_unit - offset);
	walk_children(walk, &child, 0);
}

static void add_function(struct ht_scopes *scopes, Dwarf_Die *die)
{
	size_t index = scopes->functions.count;
	if (!ht_array_reserve(&scopes->functions, index + 1))
		return;
	uint64_t address = add_ranges(scopes, die, &scopes->function_ranges, (uint32_t)index);
	if (address)
		scopes->functions.items[scopes->functions.count++] = (struct ht_function){
			.offset = offset_of(scopes, die->addr),
			.address = address,
		};
}

static bool enter_for_functions(struct die_walk *walk, Dwarf_Die *die)
{
	struct ht_scopes *scopes = walk->scopes;
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		add_function(scopes, die);
		/* Local classes and lambdas lie inside definitions alone. */
		if (dwarf_hasattr(die, DW_AT_declaration))
			return false;
		break;
	case DW_TAG_lexical_block:
		return true;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_interface_type:
		break;
	default:
		return false;
	}
	struct ht_scope scope = { .start = offset_of(scopes, die->addr),
				  .parent = walk->open_scope };
	if (dwarf_haschildren(die) <= 0 || !ht_array_push(&scopes->scopes, scope))
		return false;
	walk->open_scope = (uint32_t)scopes->scopes.count;
	return true;
}

static void leave_for_functions(struct die_walk *walk, Dwarf_Die *die, const char *end)
{
	if (dwarf_tag(die) == DW_TAG_lexical_block)
		return;
	struct ht_scope *scope = &walk->scopes->scopes.items[walk->open_scope - 1];
	scope->end = offset_of(walk->scopes, end);
	walk->open_scope = scope->parent;
}

void ht_scopes_init(struct ht_scopes *scopes, Dwarf_Die *root, uint64_t code_start,
		    uint64_t split_base)
{
	*scopes = (struct ht_scopes){ .root = *root,
				      .code_start = code_start,
				      .split_base = split_base };
	struct die_walk walk = { .scopes = scopes,
				 .enter = enter_for_functions,
				 .leave = leave_for_functions };
	walk_below(&walk, root);
	ht_intervals_sort(&scopes->function_ranges);
}

void ht_scopes_deinit(struct ht_scopes *scopes)
{
	for (size_t i = 0; i < scopes->functions.count; i++)
		ht_intervals_deinit(&scopes->functions.items[i].inlined);
	free(scopes->functions.items);
	free(scopes->scopes.items);
	ht_intervals_deinit(&scopes->function_ranges);
	ht_index_map_deinit(&scopes->copies);
}

static bool enter_for_inlined_calls(struct die_walk *walk, Dwarf_Die *die)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_inlined_subroutine:
		add_ranges(walk->scopes, die, &walk->function->inlined,
			   offset_of(walk->scopes, die->addr));
		return true;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	default:
		return false;
	}
}

static int compare_deepest_first(const void *left, const void *right)
{
	const char *a = ((const Dwarf_Die *)left)->addr, *b = ((const Dwarf_Die *)right)->addr;
	return (a < b) - (a > b);
}

void ht_scopes_at(struct ht_scopes *scopes, uint64_t address, struct ht_die_list *out)
{
	const struct ht_interval *range = ht_intervals_find(&scopes->function_ranges, address);
	if (!range)
		return;
	struct ht_function *function = &scopes->functions.items[range->value];
	Dwarf_Die die = die_at(scopes, function->offset);
	if (!function->has_inlined_index) {
		struct die_walk walk = { .scopes = scopes,
					 .enter = enter_for_inlined_calls,
					 .function = function };
		walk_below(&walk, &die);
		ht_intervals_sort(&function->inlined);
		function->has_inlined_index = true;
	}

	size_t first = out->list.count;
	for (range = ht_intervals_find(&function->inlined, address); range;
	     range = ht_intervals_next(&function->inlined, range, address))
		if (!ht_array_push(&out->list, die_at(scopes, range->value)))
			break;
	if (ht_array_push(&out->list, die))
		qsort(out->list.items + first, out->list.count - first, sizeof(die),
		      compare_deepest_first);
	else
		out->list.count = first;
}

bool ht_scopes_parent(const struct ht_scopes *scopes, const Dwarf_Die *die, Dwarf_Die *ret)
{
	uint32_t offset = offset_of(scopes, die->addr);
	const struct ht_scope *items = scopes->scopes.items;
	size_t earlier = ht_partition_point(scopes->scopes.count, i, items[i].start < offset);
	while (earlier && items[earlier - 1].end <= offset)
		earlier = items[earlier - 1].parent;
	if (earlier)
		*ret = die_at(scopes, items[earlier - 1].start);
	return earlier > 0;
}

bool ht_scopes_find_copy(struct ht_scopes *scopes, const Dwarf_Die *origin, uint64_t *address)
{
	for (uint32_t i = 0; !scopes->has_copies && i < scopes->functions.count; i++) {
		Dwarf_Die die = die_at(scopes, scopes->functions.items[i].offset), original;
		if (ht_die_follow(&die, DW_AT_abstract_origin, &original) &&
		    !ht_index_map_put(&scopes->copies, (uintptr_t)original.addr, i + 1))
			break;
	}
	scopes->has_copies = true;
	uint32_t function = ht_index_map_get(&scopes->copies, (uintptr_t)origin->addr);
	if (function)
		*address = scopes->functions.items[function - 1].address;
	return function != 0;
}
