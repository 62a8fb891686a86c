#include "preload/writer/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "preload/writer/base/failure.h"

enum {
	READ_FLAGS = O_RDONLY | O_NONBLOCK | O_CLOEXEC
};

void ht_traced_process_init(struct ht_traced_process *process, int lifeline_fd, int proc_fd)
{
	*process = (struct ht_traced_process){ .lifeline_fd = lifeline_fd,
					       .proc_fd = proc_fd,
					       .statm_fd = openat(proc_fd, "statm", READ_FLAGS),
					       .maps = ht_proc_open(proc_fd, "maps") };
}

bool ht_traced_process_is_gone(const struct ht_traced_process *process)
{
	/* The kernel refuses this seal while anyone has the file mapped for writing. */
	return fcntl(process->lifeline_fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

struct ht_proc_statm ht_traced_process_pages(const struct ht_traced_process *process)
{
	struct ht_proc_statm pages = ht_proc_statm_read(process->statm_fd);
	/* After an exec the same descriptor describes the next program. */
	return ht_traced_process_is_gone(process) ? (struct ht_proc_statm){ 0 } : pages;
}

bool ht_read_traced_maps(struct ht_maps *maps, FILE *file)
{
	int errnum = ht_maps_read(maps, file);
	ht_check_memory(errnum != ENOMEM);
	return errnum == 0;
}

bool ht_traced_thread_is_runnable(const struct ht_traced_process *process, uint32_t tid)
{
	char path[32];
	snprintf(path, sizeof(path), "task/%" PRIu32 "/stat", tid);
	return ht_proc_stat_state(process->proc_fd, path) == 'R';
}
