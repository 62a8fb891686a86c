/*
 * Serves the requests to scan for leaks. It decides whether a scan can be trusted, brings the
 * program to a halt at a moment when the live blocks are whole, and records the result.
 */
#pragma once

#include "preload/writer/scan/stopping.h"
#include "preload/writer/stages.h"

struct ht_scan_server {
	struct ht_writer_stages *stages;
	struct ht_control *control;
	struct ht_thread_stopper stopper;
	bool has_served_exit;
	struct ht_scan_result at_exit;
};

struct ht_scan_server ht_scan_server_start(struct ht_writer_stages *stages,
					   struct ht_control *control,
					   const struct ht_traced_process *process);
/* Call after each drain. */
void ht_scan_server_serve(struct ht_scan_server *server);
/* Call as the file ends. If there was no scan at exit, it records why. */
void ht_scan_server_finish(struct ht_scan_server *server);
