/*
 * A line on standard error that says what the analyzer is busy with. The code names its *phases*,
 * which nest, and a thread draws the innermost one. So the line moves on even while the work is
 * stuck in a library or a read. Nothing is drawn until ht_progress_start(), nor in a short run.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set the first fields and zero the rest. */
struct ht_phase {
	const char *action;	/* Such as "reading". */
	const char *subject;	/* Such as a file's name, or NULL. It need not be printable. */
	_Atomic uint64_t *done; /* If it is NULL, the line shows the time so far. */
	uint64_t total;		/* If it is 0, `done` is shown as bytes. */
	/* In a series, the line shows the place in that instead, with the phases inside it. */
	bool is_series;

	struct ht_phase *outer;
	int64_t start_ms;
};

/* Only the phases of the calling thread will count. */
void ht_progress_start(unsigned columns);
/* Removes the line, and draws it no more. */
void ht_progress_stop(void);

void ht_phase_begin(struct ht_phase *phase);
void ht_phase_end(struct ht_phase *phase);
/* A phase that lasts until the end of the scope. The arguments are its fields. */
#define HT_PHASE(...)                                                                    \
	__attribute__((cleanup(ht_phase_end))) struct ht_phase phase_ = { __VA_ARGS__ }; \
	ht_phase_begin(&phase_)

static inline void ht_progress_set(_Atomic uint64_t *done, uint64_t amount)
{
	atomic_store_explicit(done, amount, memory_order_relaxed);
}

/*
 * Returns a stream to use in place of `out`, which keeps the line out of the way of what is
 * written. That may be `out` itself. If not, close it first.
 */
FILE *ht_progress_guard(FILE *out);
