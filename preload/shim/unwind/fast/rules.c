#include "preload/shim/unwind/fast/rules.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/protocol/protocol.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/state.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/transport/helpers.h"
#include "preload/shim/unwind/fast/namespace.h"
#include "preload/shim/unwind/fast/short_rules.h"
#include "preload/shim/unwind/modules.h"

enum {
	FIRST_BITS = 11,
	PADDING_SLOTS = 256,
	SPARSE_UP_TO_BITS = 14,
	MAX_LAYOUTS = 1 << HT_LAYOUT_BITS
};

#define NO_MEMORY "no memory for the unwinder (is ulimit -v too low?)"

_Atomic uintptr_t ht_packed_rule_table;
_Atomic uint32_t ht_rules_epoch;
struct ht_frame_layout ht_layouts[MAX_LAYOUTS];

static const struct ht_unwinder *unwinder;
static const struct ht_code *code_on_trial;
static size_t rule_count;
/* libunwind needs more stack than the program may have left. Guarded by modules_lock. */
static _Alignas(16) char side_stack[64 << 10];

static size_t slot_count(struct ht_rule_table table)
{
	return table.mask + 1 + PADDING_SLOTS;
}

/* Returns whether it took a new slot. The last one stays free, to end every probe. */
static bool remember(struct ht_rule_table table, uintptr_t ip, uint64_t rule)
{
	struct ht_rule_slot *slot = ht_rule_first_slot(table, ip);
	while (slot->ip && slot->ip != ip)
		slot++;
	if (slot == table.slots + slot_count(table) - 1)
		return false;
	bool is_new = !slot->ip;
	atomic_store_explicit(&slot->ip, ip, memory_order_relaxed);
	atomic_store_explicit(&slot->rule, rule, memory_order_release);
	return is_new;
}

static bool replace_table(unsigned bits)
{
	struct ht_rule_table old = ht_rule_table(), table = { .mask = ((uintptr_t)1 << bits) - 1 };
	table.slots = ht_map(slot_count(table) * sizeof(*table.slots));
	if (!table.slots)
		return false;
	rule_count = 0;
	for (size_t i = 0; old.slots && i < slot_count(old); i++)
		if (old.slots[i].rule)
			rule_count += remember(table, old.slots[i].ip, old.slots[i].rule);
	atomic_store_explicit(&ht_packed_rule_table, (uintptr_t)table.slots | bits,
			      memory_order_release);
	/*
	 * Other threads may still be reading the old table, so it is zeroed and not unmapped. They
	 * find no rule there, call ht_rule_learn(), and find it in the new one.
	 */
	if (old.slots)
		ht_syscall(SYS_madvise, old.slots, slot_count(old) * sizeof(*old.slots),
			   MADV_DONTNEED);
	return true;
}

/* Returns false if the table is full and cannot grow. */
static bool make_room(void)
{
	unsigned bits = ht_packed_rule_table & HT_RULE_BITS_MASK;
	/*
	 * A small table is kept under an eighth full, to avoid collisions; a large one under half.
	 */
	size_t most = (size_t)1 << (bits - (bits < SPARSE_UP_TO_BITS ? 3 : 1));
	return rule_count < most || replace_table(bits + 1);
}

/* Returns 0 if the table is full. Compilers make only a few dozen different layouts. */
static uint16_t number_layout(const struct ht_frame_layout *layout)
{
	static uint16_t count = 1;
	for (uint16_t i = 1; i < count; i++)
		if (ht_layouts[i].saved == layout->saved &&
		    !memcmp(&ht_layouts[i], layout, sizeof(*layout)))
			return i;
	if (count == MAX_LAYOUTS)
		return 0;
	ht_layouts[count] = *layout;
	return count++;
}

static void learn_on_side_stack(void *argument)
{
	uint64_t *ip_then_rule = argument;
	struct ht_frame_layout layout;
	union ht_rule rule = unwinder->learn(*ip_then_rule, &layout);
	if (rule.kind != HT_RULE_OUTERMOST && rule.kind != HT_RULE_OTHER)
		rule.layout = number_layout(&layout);
	*ip_then_rule = rule.bits;
}

/* The list of modules is still empty during the trial. */
static const struct ht_code *find_code(uintptr_t address)
{
	return code_on_trial ? code_on_trial : ht_modules_find_code(address);
}

/*
 * Whether libunwind finds this function's caller. Its structs have changed under one soname, and a
 * release other than ours would quietly cut every stack short.
 */
static __attribute__((noinline)) bool passes_trial(void)
{
	struct ht_image shim;
	if (!ht_image_at(passes_trial, &shim))
		return false;
	struct ht_code code = ht_code_of(&shim.info);
	uintptr_t registers[HT_REGISTERS];
	ht_capture_registers(registers);
	union ht_rule rule = { .bits = registers[HT_IP] };
	code_on_trial = &code;
	ht_call_on_stack(&rule.bits, learn_on_side_stack, side_stack + sizeof(side_stack));
	code_on_trial = NULL;
	uintptr_t base = registers[rule.kind == HT_RULE_SP ? HT_SP : HT_BP];
	return (rule.kind == HT_RULE_SP || rule.kind == HT_RULE_BP) &&
	       base + rule.cfa_offset == ht_caller_sp(HT_CALLER());
}

const char *ht_rules_init(void)
{
	static char path[PATH_MAX], error[PATH_MAX + 64];
	if (unwinder)
		return NULL;
	if (!ht_find_helper(HT_UNWINDER_FILE, path))
		return ht_join(error, sizeof(error), path, " is missing (reinstall heaptrace)");
	void *library = ht_open_in_new_namespace(path);
	const struct ht_unwinder *loaded = library ? dlsym(library, HT_UNWINDER_SYMBOL) : NULL;
	if (!loaded) {
		const char *reason = dlerror();
		return ht_join(error, sizeof(error),
			       "cannot load the unwinder: ", reason ? reason : "out of memory");
	}
	if (loaded->version != HT_PROTOCOL_VERSION)
		return ht_join(error, sizeof(error), path, " is from another version of heaptrace");
	if (!loaded->init(find_code, ht_is_readable))
		return NO_MEMORY;
	unwinder = loaded;
	bool has_passed = passes_trial();
	if (has_passed && replace_table(FIRST_BITS))
		return NULL;
	unwinder = NULL;
	return has_passed ? NO_MEMORY : NULL;
}

HT_COLD union ht_rule ht_rule_learn(uintptr_t ip)
{
	ht_lock(&ht_process.modules_lock);
	union ht_rule rule = ht_rule_find(ht_rule_table(), ip);
	if (rule.kind == HT_RULE_UNKNOWN) {
		rule.bits = ip;
		ht_call_on_stack(&rule.bits, learn_on_side_stack, side_stack + sizeof(side_stack));
		/* The loader's entry point, which calls the constructors, has no unwind table. */
		if (rule.kind == HT_RULE_GUESS && ht_is_in_loader(ip))
			rule = (union ht_rule){ .kind = HT_RULE_OUTERMOST };
		if (ip && make_room())
			rule_count += remember(ht_rule_table(), ip, rule.bits);
	}
	ht_unlock(&ht_process.modules_lock);
	return rule;
}

void ht_rules_forget(uintptr_t start, uintptr_t end)
{
	ht_rules_epoch++;
	if (!rule_count)
		return;
	struct ht_rule_table table = ht_rule_table();
	struct ht_rule_slot *slots = table.slots;
	/* A key stays, so that the probes which pass over it still work. */
	for (size_t i = 0; i < slot_count(table); i++)
		if (atomic_load_explicit(&slots[i].ip, memory_order_relaxed) - 1 - start <
		    end - start)
			atomic_store_explicit(&slots[i].rule, 0, memory_order_relaxed);
	ht_short_rules_forget(start, end);
}

struct full_walk {
	uintptr_t registers[HT_REGISTERS];
	uintptr_t first_ip;
	uintptr_t first_sp;
	uintptr_t *addresses;
	size_t capacity_then_count;
};

static void walk_on_side_stack(void *argument)
{
	struct full_walk *walk = argument;
	walk->capacity_then_count = unwinder->walk(walk->registers, walk->first_ip, walk->first_sp,
						   walk->addresses, walk->capacity_then_count);
}

HT_COLD size_t ht_walk_without_rules(uintptr_t first_ip, uintptr_t first_sp, uintptr_t *addresses,
				     size_t capacity)
{
	struct full_walk walk = { { 0 }, first_ip, first_sp, addresses, capacity };
	ht_lock(&ht_process.modules_lock);
	ht_capture_registers(walk.registers);
	ht_call_on_stack(&walk, walk_on_side_stack, side_stack + sizeof(side_stack));
	ht_unlock(&ht_process.modules_lock);
	return walk.capacity_then_count;
}

struct outward_steps {
	uintptr_t *registers;
	size_t frames;
	bool has_succeeded;
};

static void step_on_side_stack(void *argument)
{
	struct outward_steps *steps = argument;
	steps->has_succeeded = unwinder->step_out(steps->registers, steps->frames);
}

bool ht_unwind_registers(uintptr_t registers[HT_REGISTERS], size_t frames)
{
	if (!unwinder)
		return false;
	struct outward_steps steps = { registers, frames, false };
	ht_lock(&ht_process.modules_lock);
	ht_call_on_stack(&steps, step_on_side_stack, side_stack + sizeof(side_stack));
	ht_unlock(&ht_process.modules_lock);
	return steps.has_succeeded;
}
