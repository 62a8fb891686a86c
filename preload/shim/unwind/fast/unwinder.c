/*
 * To learn a rule, we run libunwind for one step on placeholder values and not on real registers.
 * Each register holds a distinct large number, and a load through one of them gives a further one.
 * What comes out then shows how it was computed. If the caller's rsp comes out as rbp's placeholder
 * plus 16, for instance, the rule is "CFA = rbp + 16".
 */
#include "preload/shim/unwind/fast/unwinder.h"

#include <errno.h>
#include <libunwind.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ucontext.h>

#include "preload/protocol/protocol.h"
#include "preload/shim/base/system.h"
#include "preload/shim/elf/eh_frame.h"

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
	FARTHEST_SAVE = 1 << 27,
	SMALLEST_PAGE = 4096
};

struct unwind_context {
	const uintptr_t *registers;
	const struct ht_code *code;
	bool uses_placeholders;
	bool found_table;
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
	return difference > -(1 << 30) && difference < 1 << 30 && difference % 8 == 0;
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
	if (code && ht_code_holds(code, address)) {
		memcpy(value, (const void *)address, sizeof(*value));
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

static bool init(const struct ht_code *(*code_finder)(uintptr_t), bool (*prober)(uintptr_t))
{
	static unw_accessors_t accessors = {
		.find_proc_info = find_procedure,
		.put_unwind_info = put_unwind_info,
		.get_dyn_info_list_addr = no_dynamic_info,
		.access_mem = access_memory,
		.access_reg = access_register,
	};
	find_code = code_finder;
	is_readable = prober;
	address_space = unw_create_addr_space(&accessors, 0);
	return address_space && unw_set_caching_policy(address_space, UNW_CACHE_NONE) == 0;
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
	       ip.offset == offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
}

/* Whether the inline walk can do without the layout. */
static bool is_usual(const struct ht_frame_layout *layout, int32_t cfa_offset)
{
	bool saves_bp = layout->saved >> HT_BP & 1;
	if (layout->load_count || !is_saved_at_cfa(layout, HT_IP, -(int)sizeof(uintptr_t)) ||
	    (saves_bp && !is_saved_at_cfa(layout, HT_BP, INT8_MIN)))
		return false;
	/* That walk assumes that the CFA rises, and that a function which sets rbp has saved it. */
	return layout->base == HT_SP ? cfa_offset > 0 : layout->base == HT_BP && saves_bp;
}

/* The cursor has made its one step. */
static union ht_rule classify(const struct unwind_context *context, unw_cursor_t *cursor,
			      struct ht_frame_layout *layout)
{
	const union ht_rule other = { .kind = HT_RULE_OTHER };
	union ht_rule rule = { .kind = HT_RULE_UNUSUAL };
	unw_word_t cfa, value;
	if (unw_get_reg(cursor, HT_SP, &cfa) != 0 ||
	    !describe_cfa(context, cfa, &rule.cfa_offset, layout))
		return other;
	for (int number = 0; number < HT_REGISTERS; number++) {
		if (unw_get_reg(cursor, number, &value) != 0)
			value = 0;
		if (number == HT_SP || value == placeholder((size_t)number))
			continue;
		layout->saved |= 1u << number;
		layout->saves[number] = describe_save(context, value, cfa, layout->base);
	}

	if (layout->saves[HT_IP].kind == HT_SAVED_ELSEWHERE)
		return other;
	if (is_signal_frame(layout)) {
		rule.kind = HT_RULE_SIGNAL;
	} else if (is_usual(layout, rule.cfa_offset)) {
		rule.kind = layout->base == HT_SP ? HT_RULE_SP : HT_RULE_BP;
		rule.bp_offset = (int8_t)layout->saves[HT_BP].offset;
	}
	return rule;
}

static union ht_rule guess_frame_pointer(struct ht_frame_layout *layout)
{
	*layout = (struct ht_frame_layout){
		.base = HT_BP,
		.saved = 1u << HT_BP | 1u << HT_IP,
		.saves = { [HT_BP] = { HT_SAVED_AT_CFA, -16 }, [HT_IP] = { HT_SAVED_AT_CFA, -8 } }
	};
	return (union ht_rule){ .kind = HT_RULE_GUESS, .bp_offset = -16, .cfa_offset = 16 };
}

/*
 * Generated code without a frame pointer, such as Python's trampolines for perf maps, may return
 * straight after its call, by `add $SIZE, %rsp; ret`. That gives its frame's size.
 */
static bool read_epilogue(uintptr_t address, union ht_rule *rule, struct ht_frame_layout *layout)
{
	const uint8_t *code = (const uint8_t *)address;
	if (!is_readable(address) || !is_readable(address + 4) ||
	    memcmp(code, "\x48\x83\xc4", 3) != 0 || code[3] % 8 || code[3] > INT8_MAX ||
	    code[4] != 0xc3)
		return false;
	*layout = (struct ht_frame_layout){ .base = HT_SP,
					    .saved = 1u << HT_IP,
					    .saves[HT_IP] = { HT_SAVED_AT_CFA, -8 } };
	*rule = (union ht_rule){ .kind = HT_RULE_SP, .cfa_offset = code[3] + 8 };
	return true;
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
	uintptr_t registers[HT_REGISTERS];
	for (size_t i = 0; i < HT_REGISTERS; i++)
		registers[i] = placeholder(i);
	registers[UNW_X86_64_RIP] = return_address - 1;

	struct unwind_context context = { .registers = registers, .uses_placeholders = true };
	unw_cursor_t cursor;
	int result = unw_init_remote(&cursor, address_space, &context);
	if (result == 0)
		result = unw_step(&cursor);
	bool has_table = context.found_table;
	union ht_rule rule;
	if (!context.code && read_epilogue(return_address, &rule, layout))
		return rule;
	if (!has_table && !is_function_entry(&context, return_address))
		return guess_frame_pointer(layout);
	if (!has_table || result == 0)
		return (union ht_rule){ .kind = HT_RULE_OUTERMOST };
	if (result < 0)
		return (union ht_rule){ .kind = HT_RULE_OTHER };
	return classify(&context, &cursor, layout);
}

static size_t walk(const uintptr_t registers[HT_REGISTERS], uintptr_t first_ip, uintptr_t first_sp,
		   uintptr_t *addresses, size_t capacity)
{
	enum {
		MAX_OWN_FRAMES = 32
	};
	struct unwind_context context = { .registers = registers };
	unw_cursor_t cursor;
	size_t count = 0;
	int result = unw_init_remote(&cursor, address_space, &context) == 0 ? 1 : -1;
	for (size_t steps = 0; result > 0 && count < capacity - 1; steps++) {
		unw_word_t ip, sp;
		result = unw_step(&cursor);
		if (result <= 0 || unw_get_reg(&cursor, UNW_REG_IP, &ip) != 0 || !ip ||
		    unw_get_reg(&cursor, UNW_REG_SP, &sp) != 0)
			break;
		if (count || (ip == first_ip && sp == first_sp))
			addresses[count++] = ip + (unw_is_signal_frame(&cursor) > 0);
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
	struct unwind_context context = { .registers = registers };
	unw_cursor_t cursor;
	if (unw_init_remote(&cursor, address_space, &context) != 0)
		return false;
	while (frames--)
		if (unw_step(&cursor) <= 0 || !context.found_table)
			return false;
	uintptr_t callers[HT_REGISTERS];
	for (int number = 0; number < HT_REGISTERS; number++)
		if (unw_get_reg(&cursor, number, &callers[number]) != 0)
			return false;
	memcpy(registers, callers, sizeof(callers));
	return true;
}

HT_EXPORT const struct ht_unwinder heaptrace_unwinder = { HT_PROTOCOL_VERSION, init, learn, walk,
							  step_out };
