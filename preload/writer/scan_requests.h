/* Serves the requests to scan for leaks: decides whether a scan can be trusted, and records it. */
#pragma once

#include "preload/writer/scan/stopping.h"
#include "preload/writer/stages.h"

struct ht_scan_server {
	struct ht_writer_stages *stages;
	struct ht_control *control;
	struct ht_thread_stopper stopper;
	bool has_served_exit;
	uint64_t hold_ends_ns; /* See ht_thread_stopper.holds_interrupted. */
	struct ht_scan_result at_exit;
};

struct ht_scan_server ht_scan_server_start(struct ht_writer_stages *stages,
					   struct ht_control *control,
					   const struct ht_traced_process *process);
/* Call after each drain. */
void ht_scan_server_serve(struct ht_scan_server *server);
/* Call as the file ends. If there was no scan at exit, it records why. */
void ht_scan_server_finish(struct ht_scan_server *server);
/* Call when the main loop has ended. */
void ht_scan_server_stop(struct ht_scan_server *server);
