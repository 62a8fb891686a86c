/* A question for the writer, in the memory that it shares with the program. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Whoever asks raises `asked` and sleeps until `answered`, a futex, has caught up. */
struct ht_request {
	_Atomic uint32_t asked;
	_Atomic uint32_t answered;
};
