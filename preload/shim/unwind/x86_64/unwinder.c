/*
 * To learn a rule, we run libunwind for one step on placeholder values and not on real registers.
 * Each register holds a distinct large number, and a load through one of them gives a further one.
 * What comes out then shows how it was computed. If the caller's rsp comes out as rbp's placeholder
 * plus 16, for instance, the rule is "CFA = rbp + 16".
 */
#include "preload/shim/unwind/x86_64/unwinder.h"

#include <errno.h>
#include <libunwind.h>
#include <signal.h>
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
	FARTHEST_BP_SLOT = -128,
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
	struct ht_eh_frame_index index = ht_eh_frame_index_of(code ? code->eh_frame_hdr : NULL);
	if (!code || !index.entries)
		return -UNW_ENOINFO;

	unw_dyn_info_t table = {
		.start_ip = code->start,
		.end_ip = code->end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = (uintptr_t)code->eh_frame_hdr,
			   .table_len = index.count, /* In words, and an entry is one word. */
			   .table_data = (uintptr_t)index.entries },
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

static uintptr_t saved_register_slot(int index)
{
	return placeholder(UNW_X86_64_RSP) + offsetof(ucontext_t, uc_mcontext.gregs) +
	       (size_t)index * sizeof(greg_t);
}

static union ht_rule classify(const struct unwind_context *context, uintptr_t cfa, uintptr_t ip,
			      uintptr_t bp)
{
	const uintptr_t old_sp = placeholder(UNW_X86_64_RSP), old_bp = placeholder(UNW_X86_64_RBP);
	const union ht_rule other = { .kind = HT_RULE_OTHER };
	uintptr_t cfa_slot = source_of(context, cfa), bp_slot = source_of(context, bp);
	int32_t cfa_offset, bp_offset = 0;

	if (cfa_slot == saved_register_slot(REG_RSP) && bp_slot == saved_register_slot(REG_RBP) &&
	    source_of(context, ip) == saved_register_slot(REG_RIP))
		return (union ht_rule){ .kind = HT_RULE_SIGNAL };
	if (source_of(context, ip) != cfa - sizeof(ip))
		return other;
	if (bp_slot == old_bp && is_offset_from(cfa_slot, old_bp, &cfa_offset))
		return (union ht_rule){ .kind = HT_RULE_REALIGNED, .cfa_offset = cfa_offset };
	if (bp != old_bp && (!is_offset_from(bp_slot, cfa, &bp_offset) || bp_offset >= 0 ||
			     bp_offset < FARTHEST_BP_SLOT))
		return other;

	bool from_sp = is_offset_from(cfa, old_sp, &cfa_offset);
	/* The walk assumes that the CFA rises, and that a function which sets rbp has saved it. */
	if (from_sp ? cfa_offset <= 0 : !is_offset_from(cfa, old_bp, &cfa_offset) || !bp_offset)
		return other;
	return (union ht_rule){ .kind = from_sp ? HT_RULE_SP : HT_RULE_BP,
				.bp_offset = (int16_t)bp_offset,
				.cfa_offset = cfa_offset };
}

/* makecontext and its kin end a stack with a function's entry in place of a return address. */
static bool is_function_entry(struct unwind_context *context, uintptr_t address)
{
	unw_proc_info_t info = { 0 };
	return find_procedure(address_space, address, &info, 0, context) == 0 &&
	       info.start_ip == address;
}

static union ht_rule learn(uintptr_t return_address)
{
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
	if (!has_table && !is_function_entry(&context, return_address))
		return (union ht_rule){ .kind = HT_RULE_GUESS, .bp_offset = -16, .cfa_offset = 16 };
	if (!has_table || result == 0)
		return (union ht_rule){ .kind = HT_RULE_OUTERMOST };

	unw_word_t cfa, ip, bp;
	if (result < 0 || unw_get_reg(&cursor, UNW_X86_64_RSP, &cfa) != 0 ||
	    unw_get_reg(&cursor, UNW_X86_64_RIP, &ip) != 0 ||
	    unw_get_reg(&cursor, UNW_X86_64_RBP, &bp) != 0)
		return (union ht_rule){ .kind = HT_RULE_OTHER };
	return classify(&context, cfa, ip, bp);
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
		addresses[count++] = HT_CUT_FRAME;
	return count;
}

HT_EXPORT const struct ht_unwinder heaptrace_unwinder = { HT_PROTOCOL_VERSION, init, learn, walk };
