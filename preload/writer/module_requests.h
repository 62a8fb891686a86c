/*
 * Handles the shim's requests about modules. A program that reloads a plugin may write the next
 * version over its file as soon as dlclose() returns. So if addresses in the plugin are still to be
 * named, the answer to its unloading waits for that, while the rings go on being drained.
 */
#pragma once

#include "preload/writer/base/module_files.h"
#include "preload/writer/stages.h"

/* Set files.process and zero the rest. */
struct ht_module_requests {
	struct ht_module_files files;
	/* What a forked child has inherited. The files are opened once it runs, not while it waits.
	 */
	HT_ARRAY(struct ht_module_change *) inherited;
	bool is_waiting;
	uint32_t asked;	      /* The request whose answer waits. */
	uint64_t chunks;      /* It waits until this many have been named, */
	uint64_t deadline_ns; /* or until this time. */
};

/* Call after each drain. `asked` is the value that the request had before the last drain. */
void ht_module_requests_serve(struct ht_module_requests *requests, struct ht_writer_stages *stages,
			      struct ht_control *control, uint32_t asked);
