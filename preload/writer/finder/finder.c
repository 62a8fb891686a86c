#include "preload/writer/finder/finder.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "common/proc/helper.h"
#include "common/symbols/elf/locate.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/base/shared_memory.h"
#include "preload/writer/finder/memory.h"
#include "preload/writer/finder/plan.h"
#include "preload/writer/finder/plan_cache.h"

enum {
	MAX_CPU_SECONDS = 30
};

static struct ht_entry_search *shared;
static bool has_had_supplier;

static void answer(struct ht_entry_search *search, enum ht_search_step step)
{
	search->step = step;
	ht_answer_request(&search->request, search->request.asked);
}

static void try_in_program(struct ht_entry_candidates *candidates)
{
	uint32_t asked = shared->request.asked;
	has_had_supplier = candidates->supplier;
	shared->candidates = *candidates;
	answer(shared, HT_SEARCH_TRY);
	while (shared->request.asked == asked)
		ht_futex_wait(&shared->request.asked, asked, 100L * HT_NS_PER_MS);
	if (shared->step != HT_SEARCH_TRIED) {
		answer(shared, HT_SEARCH_FAILED);
		_exit(EXIT_SUCCESS);
	}
	for (size_t i = 0; i < candidates->count; i++)
		candidates->items[i].kind = shared->candidates.items[i].kind % HT_ENTRY_KINDS;
}

static enum ht_search_step analyze(const struct ht_elf_file *file,
				   const struct ht_elf_file *debug_file,
				   enum ht_allocator_family family, struct ht_entry_plan *plan)
{
	struct ht_binary binary;
	if (!ht_binary_init(&binary, file))
		return HT_SEARCH_FAILED;
	struct ht_symtab symbols;
	if (!ht_symtab_init(&symbols, debug_file ? debug_file : file, SHT_SYMTAB))
		ht_symtab_init(&symbols, file, SHT_DYNSYM);
	struct ht_code_graph graph;
	ht_code_graph_init(&graph, &binary);
	struct ht_seeds seeds = ht_find_seeds(&graph, &symbols, family);
	if (!seeds.list.count)
		return HT_SEARCH_FOUND_NOTHING;
	ht_code_graph_link(&graph);
	struct ht_members members;
	return ht_find_members(&members, &graph, &seeds, try_in_program)
		       ? ht_make_plan(&members, plan)
		       : HT_SEARCH_FOUND_NOTHING;
}

static void find_result(const struct ht_module_info *module, enum ht_allocator_family family,
			struct ht_search_result *result)
{
	const struct ht_symbol_search places = { 0 };
	struct ht_elf_file *file = ht_locate_binary(&places, module);
	result->step = HT_SEARCH_FAILED;
	if (!file)
		return;
	const struct ht_elf_file *debug_file =
		ht_elf_file_has_section(file, ".symtab")
			? NULL
			: ht_locate_debug_file(&places, module, file);
	struct ht_plan_key key = ht_plan_key_of(file, family, debug_file);
	if (ht_plan_cache_load(&key, result))
		return;
	result->step = analyze(file, debug_file, family, &result->plan);
	/* If nothing allocated at all, the cause may lie in this run's settings or limits. */
	if (has_had_supplier)
		ht_plan_cache_store(&key, result);
}

static _Noreturn void run_finder(struct ht_module_info module, const struct ht_rights *rights,
				 pid_t parent)
{
	ht_helper_prepare("heaptrace-find", module.fd);
	module.fd = HT_HELPER_FD;
	ht_finder_needs(!rights || ht_rights_assume(rights));
	ht_helper_tie_to_parent(parent);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS });

	static struct ht_search_result result;
	find_result(&module, shared->family % HT_FAMILY_COUNT, &result);
	shared->plan = result.plan;
	answer(shared, result.step);
	_exit(EXIT_SUCCESS);
}

/*
 * The shim knows what an inherited filter allows, and we have inherited it too. But it cannot see
 * one that a bare system call has installed since, which might kill the program for a trial.
 */
static bool has_new_filter(const struct ht_traced_process *process)
{
	struct ht_proc_status program = ht_proc_status_read(process->proc_fd, "status");
	struct ht_proc_status own = ht_proc_status_read(AT_FDCWD, "/proc/self/status");
	return program.seccomp_mode != own.seccomp_mode ||
	       program.seccomp_filters != own.seccomp_filters;
}

/* Returns the finder's id, or -1. */
static pid_t start_finder(struct ht_module_files *files)
{
	struct ht_module_change change;
	ht_copy_module_change(&change, &shared->module);
	struct ht_module_info module =
		ht_module_files_open(files, ht_program_rights(&files->rights), &change);
	HT_AUTO_CLOSE int fd = module.fd;
	const struct ht_rights *rights = ht_program_rights(&files->rights);
	pid_t parent = getpid(), pid = fd < 0 ? -1 : fork();
	if (pid == 0)
		run_finder(module, rights, parent);
	return pid;
}

void ht_finder_serve(struct ht_finder *finder, struct ht_control *control,
		     struct ht_module_files *files)
{
	shared = &control->search;
	if (finder->pid > 0 && waitpid(finder->pid, NULL, WNOHANG) == 0)
		return;
	finder->pid = 0;
	uint32_t asked = shared->request.asked;
	if (asked == shared->request.answered)
		return;
	bool is_new = shared->step == HT_SEARCH_BEGIN && asked != finder->asked;
	finder->asked = asked;
	if (is_new && has_new_filter(files->process))
		answer(shared, HT_SEARCH_SANDBOXED);
	else if (!is_new || (finder->pid = start_finder(files)) < 0)
		answer(shared, HT_SEARCH_FAILED);
}
