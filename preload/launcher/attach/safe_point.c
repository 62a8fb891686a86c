#include "preload/launcher/attach/safe_point.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "preload/launcher/attach/syscalls.h"

enum {
	MAX_FRAMES = 4096,
	MAX_LOADER_STATE = 16 << 10
};

/* These hold locks that we need, even while they wait in a system call or call the program. */
static const char *const locking_functions[] = {
	"malloc",	  "calloc",	   "realloc",	  "free",	  "memalign",
	"posix_memalign", "aligned_alloc", "malloc_trim", "malloc_stats", "malloc_info",
	"fork",		  "setuid",	   "setgid",	  "seteuid",	  "setegid",
	"setreuid",	  "setregid",	   "setresuid",	  "setresgid",	  "setgroups",
};

struct ht_judge {
	const struct ht_space *space;
	Dwfl *unwinder; /* NULL if the process could not be described. */
	struct ht_range loader_state;
	struct ht_range locking[2 * HT_COUNT(locking_functions)];
	/* Of the stack in hand. */
	size_t frames;
	uintptr_t caller; /* Of the innermost function. */
	bool is_safe;
};

/* The process may have another root than we do. */
static int find_elf(Dwfl_Module *module, void **judge, const char *name, Dwarf_Addr base,
		    char **file_name, Elf **elf)
{
	char path[PATH_MAX + 32];
	snprintf(path, sizeof(path), "/proc/%d/root%s", ((struct ht_judge *)*judge)->space->tid,
		 name);
	return dwfl_linux_proc_find_elf(module, judge,
					*name == '/' && access(path, R_OK) == 0 ? path : name, base,
					file_name, elf);
}

/* Unwind tables are all that we need, and the usual search may go to the network. */
static int find_no_debuginfo(Dwfl_Module *module, void **judge, const char *name, Dwarf_Addr base,
			     const char *file_name, const char *link, GElf_Word checksum,
			     char **found)
{
	(void)module, (void)judge, (void)name, (void)base;
	(void)file_name, (void)link, (void)checksum, (void)found;
	return -1;
}

static int adopt_module(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
			void *judge)
{
	(void)module, (void)name, (void)base;
	*slot = judge;
	return DWARF_CB_OK;
}

static Dwfl *create_unwinder(struct ht_judge *judge)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = find_elf,
						  .find_debuginfo = find_no_debuginfo };
	Dwfl *unwinder = dwfl_begin(&callbacks);
	if (unwinder && dwfl_linux_proc_report(unwinder, judge->space->tid) == 0 &&
	    dwfl_report_end(unwinder, NULL, NULL) == 0 &&
	    dwfl_getmodules(unwinder, adopt_module, judge, 0) == 0 &&
	    dwfl_linux_proc_attach(unwinder, judge->space->tid, true) == 0)
		return unwinder;
	dwfl_end(unwinder);
	return NULL;
}

struct ht_judge *ht_judge_create(const struct ht_space *space)
{
	struct ht_judge *judge = calloc(1, sizeof(*judge));
	if (!judge)
		return NULL;
	judge->space = space;
	judge->unwinder = create_unwinder(judge);
	judge->loader_state = ht_space_symbol(space, space->loader, "_rtld_global");
	for (size_t i = 0; i < HT_COUNT(locking_functions); i++) {
		const char *name = locking_functions[i];
		judge->locking[2 * i] = ht_space_symbol(space, space->libc, name);
		judge->locking[2 * i + 1] = ht_space_symbol(space, space->allocator, name);
	}
	return judge;
}

void ht_judge_destroy(struct ht_judge *judge)
{
	if (judge)
		dwfl_end(judge->unwinder);
	free(judge);
}

/* Where the locks are within the loader's state changes from release to release; their form not. */
bool ht_judge_loader_is_busy(const struct ht_judge *judge)
{
	char state[MAX_LOADER_STATE];
	size_t size = judge->loader_state.end - judge->loader_state.start;
	size = size < sizeof(state) ? size : sizeof(state);
	if (!ht_space_read(judge->space, judge->loader_state.start, state, size))
		return true;
	struct __pthread_mutex_s lock;
	for (size_t at = 0; at + sizeof(lock) <= size; at += sizeof(void *)) {
		memcpy(&lock, state + at, sizeof(lock));
		if (lock.__kind == PTHREAD_MUTEX_RECURSIVE &&
		    (lock.__lock == 1 || lock.__lock == 2) && lock.__count && lock.__owner > 0 &&
		    lock.__nusers == 1)
			return true;
	}
	return false;
}

static bool may_hold_locks(const struct ht_judge *judge, uintptr_t address)
{
	const struct ht_space *space = judge->space;
	for (size_t i = 0; i < HT_COUNT(judge->locking); i++)
		if (ht_range_holds(judge->locking[i], address))
			return true;
	bool allocator_is_apart = space->allocator.dynamic != space->libc.dynamic &&
				  space->allocator.dynamic != space->program.dynamic;
	return ht_space_is_in(space, space->loader, address) ||
	       ht_space_is_in(space, space->shim, address) ||
	       (allocator_is_apart && ht_space_is_in(space, space->allocator, address));
}

static int judge_frame(Dwfl_Frame *frame, void *argument)
{
	struct ht_judge *judge = argument;
	Dwarf_Addr address;
	bool is_exact;
	if (!dwfl_frame_pc(frame, &address, &is_exact))
		return DWARF_CB_ABORT;
	if (judge->frames == 1)
		judge->caller = address;
	/* A signal handler may have interrupted anything. */
	bool is_under_handler = is_exact && judge->frames > 0;
	judge->is_safe = !is_under_handler && !may_hold_locks(judge, address - !is_exact);
	return judge->is_safe && ++judge->frames < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* A coroutine's stack may have no room. glibc puts a thread's descriptor on top of its own. */
static bool is_on_own_stack(const struct ht_space *space, const struct user_regs_struct *registers)
{
	const struct ht_mapping *stack = ht_space_mapping(space, registers->rsp);
	return stack && (stack->is_main_stack ||
			 (ht_range_holds(stack->range, registers->fs_base) &&
			  registers->rsp < registers->fs_base &&
			  registers->rsp - stack->range.start >= HT_LOAN_STACK_NEEDED));
}

/* Such as memcpy, where a thread may spend nearly all of its time. The walk must confirm it. */
static uintptr_t caller_of_leaf(const struct ht_space *space,
				const struct user_regs_struct *registers)
{
	uintptr_t caller;
	return ht_space_read(space, registers->rsp, &caller, sizeof(caller)) &&
			       !ht_space_is_in(space, space->libc, caller)
		       ? caller
		       : 0;
}

bool ht_judge_is_safe(struct ht_judge *judge, const struct ht_loan *loan)
{
	const struct ht_space *space = judge->space;
	const struct user_regs_struct *registers = &loan->registers;
	bool is_waiting = ht_syscall_is_waiting(registers);
	bool has_own_malloc = space->allocator.dynamic == space->program.dynamic;
	if (!judge->unwinder || (has_own_malloc && !is_waiting) ||
	    !ht_space_mapping(space, registers->rip) || !is_on_own_stack(space, registers) ||
	    ht_judge_loader_is_busy(judge))
		return false;

	/* Generated code ends the walk early, and no lock of the C library's is held around it. */
	judge->frames = judge->caller = 0;
	judge->is_safe = false;
	dwfl_getthread_frames(judge->unwinder, loan->tid, judge_frame, judge);
	if (!is_waiting && ht_space_is_in(space, space->libc, registers->rip))
		judge->is_safe &=
			judge->caller && judge->caller == caller_of_leaf(space, registers);
	return judge->is_safe;
}
