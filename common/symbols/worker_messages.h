/*
 * What passes between a naming process (worker.h) and its parent. Both are the same program, so
 * structures travel as they are in memory, followed by their strings. The parent trusts no size in
 * a reply.
 */
#pragma once

#include "common/base/text.h"
#include "common/symbols/frames.h"
#include "common/symbols/modules.h"

enum {
	HT_MAX_QUESTIONS = 512, /* In one request. */
	/* A reply ends early once it is this long, and no reply may exceed the second figure. */
	HT_FULL_REPLY_BYTES = 128 << 10,
	HT_MAX_REPLY_BYTES = 32 << 20,
};

enum ht_worker_message_kind {
	HT_WORKER_LOAD,	  /* ht_worker_module, build id, path; it may carry a descriptor */
	HT_WORKER_UNLOAD, /* A module's number, as uint32_t */
	HT_WORKER_NAME,	  /* An array of ht_worker_question. Only this has a reply. */
	HT_WORKER_REPLY,  /* The frames for each of the first questions, and for at least one */
};

struct ht_worker_header {
	uint32_t kind;
	uint32_t size; /* Of what follows. */
};

/* Modules are numbered from 0, in the order of these messages. */
struct ht_worker_module {
	struct ht_module_info info;
	enum ht_read_depth depth;
};

struct ht_worker_question {
	uint64_t module;
	uint64_t address; /* At link time. */
	uint64_t is_variable;
};

enum ht_worker_end {
	HT_WORKER_CRASHED,
	HT_WORKER_TOO_SLOW,
	HT_WORKER_TOO_LARGE,
	HT_WORKER_BLOCKED,
	HT_WORKER_KEPT_RIGHTS, /* It could not give up its parent's. */
};

/* This is in shared memory, so that the parent can read it however the process has ended. */
struct ht_worker_progress {
	_Atomic uint32_t question; /* The one being answered, from 1, or 0 between requests. */
	_Atomic uint32_t end;	   /* An ht_worker_end, set by a process that gives up. */
	_Atomic uint64_t peak_resident_bytes;
};

/* Appends one answer in steps, so that the caller can demangle: each frame, and then each alias. */
void ht_reply_begin_answer(struct ht_text *reply, const struct ht_named_frames *frames);
void ht_reply_add_frame(struct ht_text *reply, const struct ht_named_frame *frame);
void ht_reply_add_string(struct ht_text *reply, const char *string);
/*
 * Fills the empty `out` from the answer at offset *at, and advances that. The names point into the
 * reply. Returns false if the answer is damaged, or memory runs out.
 */
bool ht_reply_read_answer(const struct ht_text *reply, size_t *at, struct ht_named_frames *out);
