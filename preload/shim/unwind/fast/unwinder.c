/*
 * To learn a rule, we run libunwind for one step on placeholder values and not on real registers.
 * Each register holds a distinct large number, and a load through one of them gives a further one.
 * What comes out then shows how it was computed. If the caller's sp comes out as bp's placeholder
 * plus 16, for instance, the rule is "CFA = bp + 16".
 */
#include "preload/shim/unwind/fast/unwinder.h"

#include <errno.h>
#include <libunwind.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/protocol/protocol.h"
#include "preload/shim/base/system.h"
#include "preload/shim/elf/eh_frame.h"
#include "preload/shim/unwind/fast/processor.h"
#include "preload/shim/unwind/fast/signing.h"

/* Exported by libunwind for custom accessors, but absent from its headers. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			unw_proc_info_t *info, int need_unwind_info, void *argument);

/*
 * The next five functions replace the C library's, within this namespace only. libunwind would open
 * a pipe to test addresses, but our accessors do that. It would block signals and take locks, but
 * the shim has done both already, and a fork could leave one of libunwind's locks held.
 */
HT_EXPORT int pipe2(int fds[2], int flags)
{
	(void)fds, (void)flags;
	errno = ENOSYS;
	return -1;
}

/* This is libunwind's other test of addresses. A seccomp filter may kill the program for it. */
HT_EXPORT int mincore(void *address, size_t size, unsigned char *states)
{
	(void)address, (void)size, (void)states;
	errno = ENOSYS;
	return -1;
}

HT_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	(void)how, (void)set, (void)old;
	return 0;
}

HT_EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	(void)mutex;
	return 0;
}

HT_EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	(void)mutex;
	return 0;
}

/* No real address has the tag. The base is odd, so a rule that aligns an address is noticed. */
#define PLACEHOLDER_TAG 0x5a5a000000000000u
#define PLACEHOLDER_BASE 0x80000001u
enum {
	MAX_LOADS = 64,
	FARTHEST_OFFSET = 1 << (HT_CFA_OFFSET_BITS - 2),
	FARTHEST_SAVE = 1 << (HT_SAVE_OFFSET_BITS - 1),
	SMALLEST_PAGE = 4096
};

struct unwind_context {
	const uintptr_t *registers;
	const struct ht_code *code;
	bool uses_placeholders;
	bool found_table;
	bool has_left_signal_frame;
	struct ht_cfa_program programs[2]; /* The common entry's, and the function's own. */
	uintptr_t readable_page;
	size_t load_count;
	uintptr_t loads[MAX_LOADS];
};

static const struct ht_code *(*find_code)(uintptr_t address);
static bool (*is_readable)(uintptr_t address);
static unw_addr_space_t address_space;

static uintptr_t placeholder(size_t number)
{
	return PLACEHOLDER_TAG | number << 32 | PLACEHOLDER_BASE;
}

static bool is_placeholder(uintptr_t value)
{
	return value >> 48 == PLACEHOLDER_TAG >> 48;
}

/* Whether value is base plus a whole number of words. */
static bool is_offset_from(uintptr_t value, uintptr_t base, int32_t *offset)
{
	intptr_t difference = (intptr_t)(value - base);
	*offset = (int32_t)difference;
	return difference > -FARTHEST_OFFSET && difference < FARTHEST_OFFSET && difference % 8 == 0;
}

/* The address from which value was loaded, or 0. */
static uintptr_t source_of(const struct unwind_context *context, uintptr_t value)
{
	for (size_t i = 0; i < context->load_count; i++)
		if (value == placeholder(HT_REGISTERS + i))
			return context->loads[i];
	return 0;
}

/*
 * Gives each address that is loaded a placeholder of its own. Placeholders are odd, so an aligned
 * address means that a DWARF expression is assembling the value from the two aligned words around
 * it. Each such word gets the placeholder one byte in, after the top byte that all of them share.
 */
static int load_placeholder(struct unwind_context *context, uintptr_t address, unw_word_t *value)
{
	bool is_in_bytes = address % sizeof(*value) == 0;
	address += is_in_bytes;
	size_t index = 0;
	while (index < context->load_count && context->loads[index] != address)
		index++;
	if (!is_placeholder(address) || index == MAX_LOADS)
		return -UNW_EINVAL;
	context->loads[index] = address;
	context->load_count += index == context->load_count;
	uintptr_t loaded = placeholder(HT_REGISTERS + index);
	*value = is_in_bytes ? loaded << 8 | PLACEHOLDER_TAG >> 56 : loaded;
	return 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *argument)
{
	(void)space;
	struct unwind_context *context = argument;
	const struct ht_code *code = context->code;
	if (write)
		return -UNW_EINVAL;
	/*
	 * libunwind looks at the code when it has no table, and on arm64 for a signal's trampoline,
	 * which step() has done already. It may be unmapped, and a failed read sets off guesswork.
	 */
	uintptr_t ip = context->registers[HT_IP];
	bool is_code = address == ip || address == ip + sizeof(*value);
	if (code && ht_code_holds(code, address) && !(HT_HAS_LINK_REGISTER && is_code)) {
		memcpy(value, (const void *)address, sizeof(*value));
		for (size_t i = 0; HT_HAS_LINK_REGISTER && i < HT_COUNT(context->programs); i++)
			ht_hide_signing(&context->programs[i], address, (uint8_t *)value);
		return 0;
	}
	if (is_code) {
		*value = 0;
		return 0;
	}
	if (context->uses_placeholders)
		return load_placeholder(context, address, value);
	if (address % sizeof(*value) || address < SMALLEST_PAGE ||
	    (address / SMALLEST_PAGE != context->readable_page && !is_readable(address)))
		return -UNW_EINVAL;
	context->readable_page = address / SMALLEST_PAGE;
	*value = *(const unw_word_t *)address;
	return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
			   int write, void *argument)
{
	(void)space;
	const struct unwind_context *context = argument;
	if (write || number < 0 || number >= HT_REGISTERS)
		return -UNW_EBADREG;
	*value = context->registers[number];
	return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	struct unwind_context *context = argument;
	const struct ht_code *code = context->code = find_code(ip);
	context->found_table = false;
	/* libunwind would search the index a byte at a time, so it is given only the one entry. */
	const struct ht_eh_frame_entry *entry =
		code ? ht_eh_frame_entry_before(code->eh_frame_hdr, ip + 1) : NULL;
	if (!entry)
		return -UNW_ENOINFO;

	unw_dyn_info_t table = {
		.start_ip = code->start,
		.end_ip = code->end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = (uintptr_t)code->eh_frame_hdr,
			   .table_len = 1, /* In words, and an entry is one word. */
			   .table_data = (uintptr_t)entry },
	};
	int result = search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
	context->found_table = result == 0;
	/* This struct is private, but has begun with the bounds of both programs in every release.
	 */
	const uint8_t *const *bounds = result == 0 && need_unwind_info ? info->unwind_info : NULL;
	for (size_t i = 0; bounds && i < HT_COUNT(context->programs); i++)
		context->programs[i] = ht_cfa_program_between(bounds[2 * i], bounds[2 * i + 1]);
	return result;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
	(void)space, (void)info, (void)argument;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *list, void *argument)
{
	(void)space, (void)argument;
	*list = 0;
	return -UNW_ENOINFO;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind gives the types. */
static int no_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
		   unw_word_t *offset, void *argument)
{
	(void)space, (void)ip, (void)name, (void)size, (void)offset, (void)argument;
	return -UNW_ENOINFO;
}

static bool init(const struct ht_code *(*code_finder)(uintptr_t), bool (*prober)(uintptr_t))
{
	static struct {
		unw_accessors_t known;
		void *later[8]; /* A newer libunwind copies more of them. */
	} accessors = { .known = {
				.find_proc_info = find_procedure,
				.put_unwind_info = put_unwind_info,
				.get_dyn_info_list_addr = no_dynamic_info,
				.access_mem = access_memory,
				.access_reg = access_register,
				.get_proc_name = no_name,
			} };
	find_code = code_finder;
	is_readable = prober;
	address_space = unw_create_addr_space(&accessors.known, 0);
	return address_space && unw_set_caching_policy(address_space, UNW_CACHE_NONE) == 0;
}

static int leave_signal_frame(struct unwind_context *context, uintptr_t *callers)
{
	uintptr_t saved = context->registers[HT_SP] + HT_SIGNAL_IP_OFFSET - HT_IP * sizeof(saved);
	context->code = find_code(context->registers[HT_IP] + 1);
	context->found_table = context->has_left_signal_frame = true;
	for (size_t i = 0; i < HT_REGISTERS; i++)
		if (access_memory(address_space, saved + i * sizeof(saved), &callers[i], 0,
				  context))
			return -UNW_EINVAL;
	return 1;
}

#if HT_HAS_LINK_REGISTER
/* Its value after a step, or 0. libunwind 1.8 itself gives 0 wherever the caller's bp is 0. */
static uintptr_t link_register(struct unwind_context *context, unw_cursor_t *cursor)
{
	unw_save_loc_t place = { .type = UNW_SLT_NONE };
	unw_word_t value = 0;
	unw_get_save_loc(cursor, HT_LINK_REGISTER, &place);
	if (place.type == UNW_SLT_MEMORY)
		access_memory(address_space, place.u.addr, &value, 0, context);
	else if (place.type == UNW_SLT_REG)
		access_register(address_space, place.u.regnum, &value, 0, context);
	return value;
}
#endif

/*
 * Computes the caller's registers from those of the context, whose ip lies inside an instruction. A
 * register that is lost gets 0. The result is as unw_step's. Each step has a new cursor, since
 * libunwind cannot go on from a signed address.
 */
static int step(struct unwind_context *context, uintptr_t callers[static HT_REGISTERS])
{
	if (ht_is_signal_trampoline(context->registers[HT_IP] + 1, is_readable))
		return leave_signal_frame(context, callers);
	unw_cursor_t cursor = { 0 }; /* On arm64 libunwind leaves some of it unset. */
	int result = unw_init_remote(&cursor, address_space, context);
	if (result < 0 || (result = unw_step(&cursor)) < 0)
		return result;
	for (int number = 0; number < HT_REGISTERS; number++)
		if (unw_get_reg(&cursor, number, &callers[number]) != 0)
			callers[number] = 0;
#if HT_HAS_LINK_REGISTER
	/* Here libunwind hides a failure by moving the link register to the ip. */
	if (callers[HT_IP] != context->registers[HT_IP])
		return -UNW_EINVAL;
	if (!callers[HT_LINK_REGISTER])
		callers[HT_LINK_REGISTER] = link_register(context, &cursor);
	callers[HT_IP] = callers[HT_LINK_REGISTER];
	context->has_left_signal_frame = false;
	return callers[HT_IP] != 0;
#else
	context->has_left_signal_frame = unw_is_signal_frame(&cursor) > 0;
	return result;
#endif
}

/* Expresses value as a register plus an offset, followed by loads. */
static bool describe_cfa(const struct unwind_context *context, uintptr_t value, int32_t *offset,
			 struct ht_frame_layout *layout)
{
	size_t number = value >> 32 & 0xffff;
	int32_t added;
	if (!is_offset_from(value, placeholder(number), &added) ||
	    number >= HT_REGISTERS + context->load_count || number == HT_IP)
		return false;
	if (number < HT_REGISTERS) {
		layout->base = (uint16_t)number;
		*offset = added;
		return true;
	}
	if (!describe_cfa(context, context->loads[number - HT_REGISTERS], offset, layout) ||
	    layout->load_count == HT_MAX_CFA_LOADS)
		return false;
	layout->after_load[layout->load_count++] = added;
	return true;
}

static struct ht_register_save describe_save(const struct unwind_context *context, uintptr_t value,
					     uintptr_t cfa, size_t base)
{
	const uintptr_t origins[] = { [HT_SAVED_AT_CFA] = cfa,
				      [HT_SAVED_AT_BASE] = placeholder(base),
				      [HT_SAVED_AT_SP] = placeholder(HT_SP) };
	uintptr_t slot = source_of(context, value);
	int32_t offset;
	for (uint32_t kind = 0; kind < sizeof(origins) / sizeof(*origins); kind++)
		if (is_offset_from(slot, origins[kind], &offset) && abs(offset) < FARTHEST_SAVE)
			return (struct ht_register_save){ kind, offset };
	for (int32_t number = 0; number < HT_IP; number++)
		if (value == placeholder((size_t)number) && number != HT_SP)
			return (struct ht_register_save){ HT_SAVED_IN_REGISTER, number };
	return (struct ht_register_save){ HT_SAVED_ELSEWHERE, 0 };
}

static bool is_saved_at_cfa(const struct ht_frame_layout *layout, int number, int lowest)
{
	struct ht_register_save save = layout->saves[number];
	return save.kind == HT_SAVED_AT_CFA && save.offset < 0 && save.offset >= lowest;
}

static bool is_signal_frame(const struct ht_frame_layout *layout)
{
	struct ht_register_save ip = layout->saves[HT_IP];
	return layout->base == HT_SP && ip.kind == HT_SAVED_AT_BASE &&
	       ip.offset == HT_SIGNAL_IP_OFFSET;
}

/* Whether the inline walk can do without the layout. */
static bool is_usual(const struct ht_frame_layout *layout, union ht_rule rule)
{
	bool saves_bp = layout->saved >> HT_BP & 1;
	int lowest_bp = HT_HAS_LINK_REGISTER ? HT_FRAME_RECORD : INT8_MIN;
	if (layout->load_count || !is_saved_at_cfa(layout, HT_IP, -(int)sizeof(uintptr_t)) ||
	    (saves_bp && !is_saved_at_cfa(layout, HT_BP, lowest_bp)))
		return false;
	/* That walk assumes that the slots rise, and that a function which sets bp has saved it. */
	return layout->base == HT_SP ? rule.cfa_offset > (intptr_t)ht_rule_gap(rule)
				     : layout->base == HT_BP && saves_bp;
}

/* The words between the return address and the CFA, or 0 if a rule cannot hold their number. */
static uintptr_t count_gap(const struct unwind_context *context, const uintptr_t *callers)
{
	uintptr_t gap = callers[HT_SP] - source_of(context, callers[HT_IP]) - sizeof(gap);
	bool fits = gap % sizeof(gap) == 0 && gap / sizeof(gap) < 1 << HT_GAP_BITS;
	return HT_HAS_LINK_REGISTER && fits ? gap / sizeof(gap) : 0;
}

static union ht_rule classify(const struct unwind_context *context, const uintptr_t *callers,
			      struct ht_frame_layout *layout)
{
	const union ht_rule other = { .kind = HT_RULE_OTHER };
	int32_t cfa_offset;
	if (!describe_cfa(context, callers[HT_SP], &cfa_offset, layout))
		return other;
	union ht_rule rule = { .kind = HT_RULE_UNUSUAL,
			       .gap_words = count_gap(context, callers),
			       .cfa_offset = cfa_offset };
	for (unsigned number = 0; number < HT_REGISTERS; number++) {
		if (number == HT_SP || callers[number] == placeholder(number))
			continue;
		layout->saved |= ht_register_bit(number);
		layout->saves[number] = describe_save(
			context, callers[number], callers[HT_SP] - ht_rule_gap(rule), layout->base);
	}

	if (layout->saves[HT_IP].kind == HT_SAVED_ELSEWHERE)
		return other;
	if (is_signal_frame(layout)) {
		rule.kind = HT_RULE_SIGNAL;
	} else if (is_usual(layout, rule)) {
		rule.kind = layout->base == HT_SP ? HT_RULE_SP : HT_RULE_BP;
		rule.bp_offset = (int8_t)layout->saves[HT_BP].offset;
	}
	return rule;
}

/* bp points at a *frame record*: the caller's bp, and then the return address. */
static union ht_rule guess_frame_pointer(struct ht_frame_layout *layout)
{
	*layout = (struct ht_frame_layout){
		.base = HT_BP,
		.saved = ht_register_bit(HT_BP) | ht_register_bit(HT_IP),
		.saves = { [HT_BP] = { HT_SAVED_AT_BASE, 0 }, [HT_IP] = { HT_SAVED_AT_BASE, 8 } }
	};
	return (union ht_rule){ .kind = HT_RULE_GUESS,
				.bp_offset = HT_FRAME_RECORD,
				.cfa_offset = -HT_FRAME_RECORD };
}

static union ht_rule frame_of_size(size_t size, struct ht_frame_layout *layout)
{
	*layout = (struct ht_frame_layout){ .base = HT_SP,
					    .saved = ht_register_bit(HT_IP),
					    .saves[HT_IP] = { HT_SAVED_AT_CFA, -8 } };
	return (union ht_rule){ .kind = HT_RULE_SP, .cfa_offset = (int64_t)size };
}

/* makecontext and its kin end a stack with a function's entry in place of a return address. */
static bool is_function_entry(struct unwind_context *context, uintptr_t address)
{
	unw_proc_info_t info = { 0 };
	return find_procedure(address_space, address, &info, 0, context) == 0 &&
	       info.start_ip == address;
}

static union ht_rule learn(uintptr_t return_address, struct ht_frame_layout *layout)
{
	*layout = (struct ht_frame_layout){ 0 };
	uintptr_t registers[HT_REGISTERS], callers[HT_REGISTERS];
	for (size_t i = 0; i < HT_REGISTERS; i++)
		registers[i] = placeholder(i);
	registers[HT_IP] = return_address - 1;

	struct unwind_context context = { .registers = registers, .uses_placeholders = true };
	int result = step(&context, callers);
	bool has_table = context.found_table;
	size_t size = context.code ? 0 : ht_frame_size_from_epilogue(return_address, is_readable);
	if (size)
		return frame_of_size(size, layout);
	if (!has_table && !is_function_entry(&context, return_address))
		return guess_frame_pointer(layout);
	if (!has_table || result == 0)
		return (union ht_rule){ .kind = HT_RULE_OUTERMOST };
	if (result < 0)
		return (union ht_rule){ .kind = HT_RULE_OTHER };
	return classify(&context, callers, layout);
}

/* A step on real registers. Their ip is a return address, or 1 past where a signal arrived. */
static int step_in_place(struct unwind_context *context, uintptr_t registers[static HT_REGISTERS])
{
	uintptr_t callees[HT_REGISTERS];
	memcpy(callees, registers, sizeof(callees));
	callees[HT_IP]--;
	*context = (struct unwind_context){ .registers = callees,
					    .readable_page = context->readable_page };
	int result = step(context, registers);
	context->registers = NULL;
	registers[HT_IP] = ht_without_signature(registers[HT_IP]) + context->has_left_signal_frame;
	return result;
}

static size_t walk(const uintptr_t registers[HT_REGISTERS], uintptr_t first_ip, uintptr_t first_sp,
		   uintptr_t *addresses, size_t capacity)
{
	enum {
		MAX_OWN_FRAMES = 32
	};
	struct unwind_context context = { 0 };
	uintptr_t frame[HT_REGISTERS];
	memcpy(frame, registers, sizeof(frame));
	size_t count = 0;
	int result = 1;
	for (size_t steps = 0; count < capacity - 1; steps++) {
		result = step_in_place(&context, frame);
		if (result <= 0 || !frame[HT_IP])
			break;
		if (count || (frame[HT_IP] == first_ip && frame[HT_SP] == first_sp))
			addresses[count++] = frame[HT_IP];
		else if (steps > MAX_OWN_FRAMES)
			break;
	}
	bool is_whole = count && result == 0 && context.found_table;
	if (!count)
		addresses[count++] = first_ip;
	if (!is_whole)
		addresses[count++] = ht_marker_frame(context.found_table ? HT_CUT_UNREADABLE
									 : HT_CUT_NO_UNWIND_TABLE);
	return count;
}

static bool step_out(uintptr_t registers[HT_REGISTERS], size_t frames)
{
	struct unwind_context context = { 0 };
	uintptr_t frame[HT_REGISTERS];
	memcpy(frame, registers, sizeof(frame));
	while (frames--)
		if (step_in_place(&context, frame) <= 0 || !context.found_table)
			return false;
	memcpy(registers, frame, sizeof(frame));
	return true;
}

HT_EXPORT const struct ht_unwinder heaptrace_unwinder = { HT_PROTOCOL_VERSION, init, learn, walk,
							  step_out };
