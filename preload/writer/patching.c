#include "preload/writer/patching.h"

#include <sys/mman.h>

#include "common/proc/status.h"

static bool may_call_mprotect(const struct ht_control *control, int proc_fd)
{
	struct ht_proc_status program = ht_proc_status_read(proc_fd, "status");
	if (program.seccomp_mode == 0)
		return true;
	/*
	 * The writer has inherited the filters that the shim started under. If the program has
	 * added none since, and the shim could patch glibc under those, then it can patch again.
	 */
	struct ht_proc_status own = ht_proc_status_read(AT_FDCWD, "/proc/self/status");
	return program.seccomp_filters > 0 && program.seccomp_filters == own.seccomp_filters &&
	       control->start.role != HT_ROLE_CHILD && control->pages.coverage == HT_PAGES_ALL;
}

static bool is_plain_code(FILE *file, uint64_t address, uint64_t size)
{
	static struct ht_maps maps;
	const struct ht_maps_entry *entry =
		ht_read_traced_maps(&maps, file) ? ht_maps_find(&maps, address) : NULL;
	return entry && size <= entry->end - address &&
	       entry->protection == (PROT_READ | PROT_EXEC);
}

bool ht_may_patch(const struct ht_control *control, const struct ht_traced_process *process,
		  uint64_t address, uint64_t size)
{
	return may_call_mprotect(control, process->proc_fd) &&
	       is_plain_code(process->maps, address, size);
}
