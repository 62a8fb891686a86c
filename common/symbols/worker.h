/*
 * A naming process, as its parent sees it. Symbol files can be damaged, or change while they are
 * mapped, and libdw and the demangler can then crash, loop or use up memory. So they run in a
 * child, which keeps none of its parent's descriptors, may have fewer rights, and dies with the
 * thread that started it. No call here waits for ever.
 */
#pragma once

#include "common/base/error.h"
#include "common/proc/rights.h"
#include "common/symbols/worker_messages.h"

/* What the naming processes have used so far. */
struct ht_worker_usage {
	uint64_t cpu_ns;
	uint64_t peak_resident_bytes; /* Apart from what they share with their parent. */
};

/* Zero-initialise it. It can be started again after it has been stopped. */
struct ht_worker {
	pid_t pid;	     /* 0 unless it has been started. */
	uint32_t generation; /* How often that has been. */
	uint32_t module_count;
	int socket_fd;
	bool may_download;
	bool is_blocked;
	struct ht_worker_progress *progress;
	struct ht_worker_usage earlier;
	struct ht_text message;
};

/* Why a process has stopped answering. */
struct ht_worker_failure {
	enum ht_worker_end end;
	uint32_t question; /* Which of the last request it was answering, from 1, or 0. */
};

/* With rights NULL, the process keeps ours. */
struct ht_error *ht_worker_start(struct ht_worker *worker, const struct ht_symbol_search *search,
				 const struct ht_rights *rights);
/* Ends the process, if there is one, and waits for that. */
struct ht_worker_failure ht_worker_stop(struct ht_worker *worker);
struct ht_worker_usage ht_worker_usage(const struct ht_worker *worker);

/* These return false if the process has failed, and it must then be stopped. */

/* Tells the process of the module, unless it knows it already. */
bool ht_worker_load(struct ht_worker *worker, struct ht_module *module);
bool ht_worker_unload(struct ht_worker *worker, const struct ht_module *module);
/* Replaces the contents of reply, for ht_reply_read_answer(). */
bool ht_worker_ask(struct ht_worker *worker, const struct ht_worker_question *questions,
		   size_t count, struct ht_text *reply);
