#include "preload/shim/patch/detour_x86_64.h"

#include <string.h>

#include "common/base/index_map.h"
#include "preload/shim/base/arch.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/patch/patch.h"

enum {
	JUMP = 0xe9,
	FARTHEST_HINT = 1 << 30,
};

struct __attribute__((packed)) near_jump {
	uint8_t opcode;
	int32_t displacement;
};

static const struct ht_detour_table *_Atomic tables;

static bool fits(intptr_t distance)
{
	return distance == (int32_t)distance;
}

static struct ht_segment segment_of(const struct dl_phdr_info *module,
				    const struct ht_function_print *function)
{
	return ht_segment_holding(module, (const char *)module->dlpi_addr + function->start,
				  function->size, PF_X);
}

bool ht_is_unchanged(const struct dl_phdr_info *module, const struct ht_function_print *function)
{
	const char *code = (const char *)module->dlpi_addr + function->start;
	return segment_of(module, function).flags == (PF_R | PF_X) &&
	       ht_hash_bytes(code, function->size) == function->hash;
}

/* The entries must also be in one segment, since that is what ht_patch_code() can unprotect. */
static bool is_as_planned(const struct dl_phdr_info *module, const struct ht_entry_plan *plan)
{
	uintptr_t segment = segment_of(module, &plan->entries[0].function).start;
	for (size_t i = 0; i < plan->entry_count; i++)
		if (!ht_is_unchanged(module, &plan->entries[i].function) ||
		    segment_of(module, &plan->entries[i].function).start != segment)
			return false;
	return true;
}

/* A shadow stack would refuse the return from a moved call, since that was never really made. */
static bool offends_shadow_stack(const struct ht_entry_plan *plan)
{
	uintptr_t shadow_stack = 0;
	__asm__ volatile("rdsspq %0" : "+r"(shadow_stack)); /* Without one, this does nothing. */
	for (size_t i = 0; shadow_stack && i < plan->entry_count; i++)
		if (plan->entries[i].moved.has_call)
			return true;
	return false;
}

/* Above a program is its heap, so the table goes below the module, or where the kernel likes. */
static struct ht_detour_table *map_near(const struct dl_phdr_info *module, size_t size)
{
	struct ht_code code = ht_code_of(module);
	for (uintptr_t distance = 2 * size; distance <= FARTHEST_HINT; distance *= 2) {
		char *table = ht_map_at((void *)(code.start - distance), size, 0, -1);
		if (!table || (fits((intptr_t)(code.end - (uintptr_t)table)) &&
			       fits((intptr_t)((uintptr_t)table + size - code.start))))
			return (struct ht_detour_table *)(void *)table;
		ht_unmap(table, size);
	}
	return NULL;
}

static void write_entrance(struct ht_detour *detour, bool is_careful)
{
	enum {
		BACK = 256 -
		       offsetof(struct ht_detour, entrance) /* The low byte of a displacement. */
	};
	static const uint8_t entrances[][sizeof(detour->entrance)] = {
		/* lea detour(%rip), %r11; movq %r11, %xmm0; jmp *(%r11) */
		{ 0x4c, 0x8d, 0x1d, BACK - 7, 0xff, 0xff, 0xff, 0x66, 0x49, 0x0f, 0x6e, 0xc3, 0x41,
		  0xff, 0x23 },
		/* mov %r11, -8(%rsp); lea detour(%rip), %r11; jmp *(%r11) */
		{ 0x4c, 0x89, 0x5c, 0x24, 0xf8, 0x4c, 0x8d, 0x1d, BACK - 12, 0xff, 0xff, 0xff, 0x41,
		  0xff, 0x23 },
	};
	memcpy(detour->entrance, entrances[is_careful], sizeof(detour->entrance));
}

static void write_moved(struct ht_detour *detour, const struct ht_moved_code *moved)
{
	memcpy(detour->moved, moved->code, sizeof(detour->moved));
	for (size_t at = 0; at + sizeof(uint32_t) <= sizeof(detour->moved); at++) {
		uint32_t displacement;
		if (!(moved->displacements >> at & 1))
			continue;
		memcpy(&displacement, detour->moved + at, sizeof(displacement));
		displacement += (uint32_t)(detour->table->bias - (uintptr_t)detour->moved);
		memcpy(detour->moved + at, &displacement, sizeof(displacement));
	}
}

static const struct ht_detour_table *make_table(const struct dl_phdr_info *module,
						const struct ht_entry_plan *plan, uint64_t hash,
						const struct ht_detour_handler *handlers)
{
	size_t own_bytes = plan->own_call_count * sizeof(*plan->own_calls);
	size_t size = sizeof(struct ht_detour_table) +
		      plan->entry_count * sizeof(struct ht_detour) + own_bytes;
	size = (size + HT_LARGEST_PAGE - 1) & -(size_t)HT_LARGEST_PAGE;
	struct ht_detour_table *table = map_near(module, size);
	if (!table)
		return NULL;
	*table = (struct ht_detour_table){
		.next = tables,
		.bias = module->dlpi_addr,
		.plan_hash = hash,
		.own_calls = memcpy(table->detours + plan->entry_count, plan->own_calls, own_bytes),
		.own_call_count = plan->own_call_count,
		.count = plan->entry_count,
	};
	for (size_t i = 0; i < table->count; i++) {
		const struct ht_planned_entry *entry = &plan->entries[i];
		struct ht_detour *detour = &table->detours[i];
		struct ht_detour_handler handler = handlers[entry->kind];
		*detour = (struct ht_detour){ .handler = handler.function,
					      .vector_states = handler.vector_states,
					      .keeps_rax = handler.keeps_rax,
					      .kind = entry->kind,
					      .original = (void (*)(void))detour->moved,
					      .table = table,
					      .origin = table->bias + entry->moved.origin,
					      .first_jump = entry->moved.first_jump,
					      .rest = table->bias + entry->moved.rest };
		write_entrance(detour, handler.is_careful);
		write_moved(detour, &entry->moved);
	}
	if (!ht_make_executable(table, size)) {
		ht_unmap(table, size);
		return NULL;
	}
	tables = table;
	return table;
}

/* A plugin that is loaded again and again usually gets the same address, and so the same table. */
static const struct ht_detour_table *table_for(const struct dl_phdr_info *module,
					       const struct ht_entry_plan *plan,
					       const struct ht_detour_handler *handlers)
{
	uint64_t hash = ht_hash_bytes((const char *)plan, sizeof(*plan));
	for (const struct ht_detour_table *table = tables; table; table = table->next)
		if (table->bias == module->dlpi_addr && table->plan_hash == hash)
			return table;
	return make_table(module, plan, hash, handlers);
}

enum ht_detour_result ht_install_detours(const struct dl_phdr_info *module,
					 const struct ht_entry_plan *plan,
					 const struct ht_detour_handler *handlers)
{
	/* Too large for the stack of a thread that calls dlopen. */
	static struct near_jump jumps[HT_MAX_PLANNED_ENTRIES];
	static struct ht_code_patch patches[HT_MAX_PLANNED_ENTRIES];
	if (!is_as_planned(module, plan))
		return HT_DETOURS_STALE;
	const struct ht_detour_table *table =
		offends_shadow_stack(plan) ? NULL : table_for(module, plan, handlers);
	if (!table)
		return HT_DETOURS_REFUSED;
	for (size_t i = 0; i < table->count; i++) {
		const struct ht_detour *detour = &table->detours[i];
		uintptr_t next = detour->origin + sizeof(jumps[i]);
		jumps[i] =
			(struct near_jump){ JUMP, (int32_t)((uintptr_t)detour->entrance - next) };
		patches[i] = (struct ht_code_patch){ (void *)detour->origin, &jumps[i],
						     sizeof(jumps[i]) };
	}
	return ht_patch_code(patches, table->count) ? HT_DETOURS_INSTALLED : HT_DETOURS_REFUSED;
}

static uintptr_t place_in_function(const struct ht_detour *detour, uintptr_t ip)
{
	if (ip < (uintptr_t)detour->moved)
		return detour->origin;
	size_t offset = ip - (uintptr_t)detour->moved;
	if (offset < detour->first_jump)
		return detour->origin + offset;
	const struct near_jump *jump = (const struct near_jump *)ip;
	return ip + sizeof(*jump) + (uintptr_t)jump->displacement;
}

uintptr_t ht_place_without_detour(uintptr_t ip)
{
	for (const struct ht_detour_table *table = tables; table; table = table->next) {
		size_t index = (ip - (uintptr_t)table->detours) / sizeof(*table->detours);
		if (index < table->count)
			return place_in_function(&table->detours[index], ip);
	}
	return ip;
}
