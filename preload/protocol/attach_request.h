/* What the launcher asks of the shim, by a call that it injects into a thread of the program. */
#pragma once

#include <limits.h>
#include <stdint.h>

#define HT_ATTACH_SYMBOL "heaptrace_attach"

/*
 * While it starts, the shim calls getpid with this and its two memory files as arguments. The
 * launcher holds the thread in that call until it has started a writer on those files.
 */
#define HT_ATTACH_HANDOVER 0x68656170

enum ht_attach_action {
	HT_ATTACH_START,
	HT_ATTACH_STOP,
};

/* Strings, each ending in NUL. */
struct ht_attach_words {
	uint32_t size;
	char bytes[32 << 10];
};

struct ht_attach_request {
	uint32_t version; /* HT_PROTOCOL_VERSION */
	uint32_t action;
	int32_t writer_pid;	    /* To stop: the writer of the session that is meant. */
	char error[PATH_MAX + 256]; /* The answer: empty, or why it could not be done. */
	uint8_t is_zoom;	    /* Also the answer: the process is being sampled (zoom.h). */
	struct ht_attach_words command;
	struct ht_attach_words environment;
};

void heaptrace_attach(struct ht_attach_request *request);
