/* The traced process, seen from outside. Everything here degrades if there is no /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "preload/protocol/protocol.h"

/* Opened at the start: once the program is undumpable, only held descriptors work. */
struct ht_traced_process {
	int lifeline_fd;
	int proc_fd;
	int statm_fd;
	FILE *maps;
};

/* Takes over the descriptors. */
void ht_traced_process_init(struct ht_traced_process *process, int lifeline_fd, int proc_fd);

/* Whether its address space is gone: by exit, by a signal or by exec. */
bool ht_traced_process_is_gone(const struct ht_traced_process *process);

struct ht_page_counts {
	uint64_t resident;
	uint64_t anonymous; /* Resident, and neither a file's nor shared. */
	uint64_t writable;  /* Mapped privately for writing, resident or not. */
};

/* All 0 if unknown. */
struct ht_page_counts ht_traced_process_pages(const struct ht_traced_process *process);

/* Whether it is on a core or wants one. */
bool ht_traced_thread_is_runnable(const struct ht_traced_process *process, uint32_t tid);

/* Opens a loaded module's file, or returns -1. Either way it sets path, for people to read. */
int ht_traced_process_open_module(const struct ht_traced_process *process,
				  const struct ht_module_change *module,
				  char path[static PATH_MAX]);
