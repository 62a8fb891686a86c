/* The traced process, seen from outside. Everything here degrades if there is no /proc. */
#pragma once

#include "common/proc/maps.h"
#include "common/proc/stat.h"
#include "preload/protocol/protocol.h"

/* The files are opened at the start, since they cannot be once the program is undumpable. */
struct ht_traced_process {
	int lifeline_fd; /* See HT_FD_LIFELINE. */
	int proc_fd;	 /* Its directory in /proc. */
	int statm_fd;
	FILE *maps;
};

/* Takes over the descriptors. */
void ht_traced_process_init(struct ht_traced_process *process, int lifeline_fd, int proc_fd);

/* Whether its address space is gone: by exit, by a signal or by exec. */
bool ht_traced_process_is_gone(const struct ht_traced_process *process);

/* All 0 if unknown. */
struct ht_proc_statm ht_traced_process_pages(const struct ht_traced_process *process);

/* As ht_maps_read(), but returns whether it succeeded, and ends the writer on ENOMEM. */
bool ht_read_traced_maps(struct ht_maps *maps, FILE *file);

/* Whether the thread is running, or waiting for a core. */
bool ht_traced_thread_is_runnable(const struct ht_traced_process *process, uint32_t tid);
