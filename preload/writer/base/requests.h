/* Answering the shim's requests. A thread that has asked sleeps until it is answered. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/writer/base/futex.h"

/*
 * `asked` is the value that request->asked had before the last drain. The store is matched by the
 * load in the shim's ht_ask_writer(), which then sees all that the writer wrote as its answer.
 */
static inline void ht_answer_request(struct ht_request *request, uint32_t asked)
{
	atomic_store(&request->answered, asked);
	ht_futex_wake(&request->answered);
}
