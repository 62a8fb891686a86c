/*
 * Answers the shim's searches for the entry points of a built-in allocator (entry_search.h). Each
 * runs in a child process, the *finder*, which talks to the shim itself. So the writer goes on
 * draining meanwhile, and outlives a file that makes the finder crash.
 */
#pragma once

#include "preload/writer/base/module_files.h"

/* Zero-initialize it. */
struct ht_finder {
	pid_t pid;	/* 0 while there is no search. */
	uint32_t asked; /* The request that began the last one. */
};

/*
 * Call in each pass. It starts a finder when one is asked for, and answers for one that has died.
 */
void ht_finder_serve(struct ht_finder *finder, struct ht_control *control,
		     struct ht_module_files *files);
