#include "preload/launcher/attach/safe_point.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

enum {
	MAX_FRAMES = 4096,
	MAX_LOADER_STATE = 16 << 10
};

/* These hold locks that we need, even while they wait in a system call or call back. */
static const char *const locking_functions[] = {
	"malloc",	  "calloc",	   "realloc",	  "free",	  "memalign",
	"posix_memalign", "aligned_alloc", "malloc_trim", "malloc_stats", "malloc_info",
	"fork",		  "setuid",	   "setgid",	  "seteuid",	  "setegid",
	"setreuid",	  "setregid",	   "setresuid",	  "setresgid",	  "setgroups",
};

struct ht_safe_point_checker {
	const struct ht_address_space *space;
	/* Our own program tells libdw the processor. All of the target's files may be deleted. */
	Elf *model;
	Dwfl *unwinder; /* NULL if libdw could not read the process. */
	struct ht_remote_symbol loader_state;
	/* Each locking function, in the C library and in the allocator. */
	struct ht_remote_symbol locking[2 * HT_COUNT(locking_functions)];
	/* The state of the stack walk in progress. */
	const struct ht_thread_stop *stop;
	uintptr_t signature_bits;
	size_t frames;
	size_t words_read;
	uintptr_t leaf_caller; /* Of the innermost function, if that has saved no registers. */
	bool is_safe;
};

/* Looks under the target's root directory first, since that may differ from ours. */
static int find_elf(Dwfl_Module *module, void **checker, const char *name, Dwarf_Addr base,
		    char **file_name, Elf **elf)
{
	char path[PATH_MAX + 32];
	snprintf(path, sizeof(path), "/proc/%d/root%s",
		 ((struct ht_safe_point_checker *)*checker)->space->tid, name);
	return dwfl_linux_proc_find_elf(module, checker,
					*name == '/' && access(path, R_OK) == 0 ? path : name, base,
					file_name, elf);
}

/* Unwind tables are all that we need, and the usual search may go to the network. */
static int find_no_debuginfo(Dwfl_Module *module, void **checker, const char *name, Dwarf_Addr base,
			     const char *file_name, const char *link, GElf_Word checksum,
			     char **found)
{
	(void)module, (void)checker, (void)name, (void)base;
	(void)file_name, (void)link, (void)checksum, (void)found;
	return -1;
}

static int set_module_data(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
			   void *checker)
{
	(void)module, (void)name, (void)base;
	*slot = checker;
	return DWARF_CB_OK;
}

/* libdw sees only the thread that we hold. */
static pid_t next_thread(Dwfl *unwinder, void *argument, void **thread)
{
	(void)unwinder;
	struct ht_safe_point_checker *checker = argument;
	pid_t tid = *thread ? 0 : checker->stop->tid;
	*thread = checker;
	return tid;
}

/* Most versions of libdw would stop at a signed return address. No other address has those bits. */
static bool read_word(Dwfl *unwinder, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
	(void)unwinder;
	struct ht_safe_point_checker *checker = argument;
	checker->words_read++;
	if (!HT_REMOTE_READ(checker->space->memory, address, *word))
		return false;
	*word &= ~checker->signature_bits;
	return true;
}

static bool give_registers(Dwfl_Thread *thread, void *argument)
{
	const struct ht_safe_point_checker *checker = argument;
	Dwarf_Word values[HT_MAX_DWARF_REGISTERS];
	unsigned count = ht_dwarf_registers(&checker->stop->registers, values);
	for (unsigned i = 0; i < count; i++)
		values[i] &= ~checker->signature_bits;
	dwfl_thread_state_register_pc(thread, HT_PC_OF(checker->stop->registers));
	return dwfl_thread_state_registers(thread, 0, count, values);
}

static Dwfl *create_unwinder(struct ht_safe_point_checker *checker)
{
	static const Dwfl_Thread_Callbacks reading = { .next_thread = next_thread,
						       .memory_read = read_word,
						       .set_initial_registers = give_registers };
	static const Dwfl_Callbacks callbacks = { .find_elf = find_elf,
						  .find_debuginfo = find_no_debuginfo };
	Dwfl *unwinder = dwfl_begin(&callbacks);
	if (unwinder && dwfl_linux_proc_report(unwinder, checker->space->tid) == 0 &&
	    dwfl_report_end(unwinder, NULL, NULL) == 0 &&
	    dwfl_getmodules(unwinder, set_module_data, checker, 0) == 0 &&
	    dwfl_attach_state(unwinder, checker->model, checker->space->tid, &reading, checker))
		return unwinder;
	dwfl_end(unwinder);
	return NULL;
}

struct ht_safe_point_checker *ht_safe_point_checker_create(const struct ht_address_space *space)
{
	struct ht_safe_point_checker *checker = calloc(1, sizeof(*checker));
	if (!checker)
		return NULL;
	checker->space = space;
	HT_AUTO_CLOSE int own = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	elf_version(EV_CURRENT);
	checker->model = elf_begin(own, ELF_C_READ_MMAP, NULL);
	checker->unwinder = create_unwinder(checker);
	checker->loader_state = ht_remote_elf_symbol(space->loader, "_rtld_global");
	for (size_t i = 0; i < HT_COUNT(locking_functions); i++) {
		const char *name = locking_functions[i];
		checker->locking[2 * i] = ht_remote_elf_symbol(space->libc, name);
		checker->locking[2 * i + 1] = ht_remote_elf_symbol(space->allocator, name);
	}
	return checker;
}

void ht_safe_point_checker_destroy(struct ht_safe_point_checker *checker)
{
	if (!checker)
		return;
	dwfl_end(checker->unwinder);
	elf_end(checker->model);
	free(checker);
}

/*
 * The loader's locks are recursive mutexes inside _rtld_global. Their offsets change between
 * releases of glibc but a mutex's layout does not, so we scan for anything that looks like a locked
 * one.
 */
bool ht_loader_is_busy(const struct ht_safe_point_checker *checker)
{
	char state[MAX_LOADER_STATE];
	size_t size = checker->loader_state.size;
	size = size < sizeof(state) ? size : sizeof(state);
	if (!ht_remote_read(checker->space->memory, checker->loader_state.address, state, size))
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

static bool may_hold_locks(const struct ht_safe_point_checker *checker, uintptr_t address)
{
	const struct ht_address_space *space = checker->space;
	for (size_t i = 0; i < HT_COUNT(checker->locking); i++)
		if (address - checker->locking[i].address < checker->locking[i].size)
			return true;
	bool allocator_is_apart = space->allocator.dynamic != space->libc.dynamic &&
				  space->allocator.dynamic != space->program.dynamic;
	return ht_address_is_in(space, space->loader, address) ||
	       ht_address_is_in(space, space->shim, address) ||
	       (allocator_is_apart && ht_address_is_in(space, space->allocator, address));
}

static int check_frame(Dwfl_Frame *frame, void *argument)
{
	struct ht_safe_point_checker *checker = argument;
	Dwarf_Addr address;
	bool is_exact;
	/* Asking for the address makes libdw unwind one frame further. */
	bool is_above_leaf = checker->frames == 1 && checker->words_read <= HT_LEAF_STACK_WORDS;
	if (!dwfl_frame_pc(frame, &address, &is_exact))
		return DWARF_CB_ABORT;
	if (is_above_leaf)
		checker->leaf_caller = address;
	/*
	 * An outer frame has an exact address, and not a return address, only if a signal
	 * interrupted it. Then we are in a handler, which may have interrupted anything.
	 */
	bool is_under_handler = (is_exact && checker->frames > 0) ||
				ht_is_unmarked_signal_return(checker->space->memory, address);
	checker->is_safe = !is_under_handler && !may_hold_locks(checker, address - !is_exact);
	return checker->is_safe && ++checker->frames < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/*
 * A coroutine's stack may be too small for the signal frame, and we cannot tell its size. The main
 * stack grows as needed. Any other thread's own stack is in the same mapping as its thread
 * descriptor, which glibc puts at the top with the thread pointer.
 */
static bool is_on_own_stack(const struct ht_address_space *space, const struct ht_thread_stop *stop)
{
	uintptr_t pointer = HT_SP_OF(stop->registers);
	const struct ht_maps_entry *stack = ht_maps_find(&space->maps, pointer);
	if (!stack)
		return false;
	if (strcmp(ht_maps_name(&space->maps, stack), "[stack]") == 0)
		return true;
	return pointer < stop->thread_pointer && stop->thread_pointer < stack->end &&
	       pointer - stack->start >= HT_TRACEE_STACK_NEEDED;
}

/*
 * A thread may spend nearly all its time in a leaf function such as memcpy, which is safe if the
 * program called it directly. The stack walk must agree on where it returns to.
 */
static bool is_in_leaf_of_program(const struct ht_safe_point_checker *checker)
{
	const struct ht_address_space *space = checker->space;
	uintptr_t caller = ht_leaf_return_address(space->memory, &checker->stop->registers);
	return caller && caller == checker->leaf_caller &&
	       !ht_address_is_in(space, space->libc, caller);
}

bool ht_is_at_safe_point(struct ht_safe_point_checker *checker, const struct ht_tracee *tracee)
{
	const struct ht_address_space *space = checker->space;
	const struct ht_thread_stop *stop = &tracee->stop;
	uintptr_t address = HT_PC_OF(stop->registers);
	bool is_waiting = ht_syscall_is_waiting(&stop->call);
	/* An allocator inside the program cannot be told from the program's other code. */
	bool has_own_malloc = space->allocator.dynamic == space->program.dynamic;
	if (!checker->unwinder || (has_own_malloc && !is_waiting) ||
	    !ht_maps_find(&space->maps, address) || !is_on_own_stack(space, stop) ||
	    !ht_processor_allows_calls(stop->tid) || ht_loader_is_busy(checker))
		return false;

	/*
	 * The walk ends early at JIT-compiled code, which has no unwind tables. We accept that,
	 * because the C library holds no lock around such code.
	 */
	checker->stop = stop;
	checker->signature_bits = ht_signature_bits(stop->tid);
	checker->frames = checker->words_read = checker->leaf_caller = 0;
	checker->is_safe = false;
	dwfl_getthread_frames(checker->unwinder, stop->tid, check_frame, checker);
	if (!is_waiting && ht_address_is_in(space, space->libc, address))
		checker->is_safe &= is_in_leaf_of_program(checker);
	return checker->is_safe;
}
