/* Looks for a thread that can be borrowed, stopping one at a time and only for a moment. */
#pragma once

#include "preload/launcher/attach/loan.h"

uint64_t ht_now_ms(void);

/* On success, end the loan and then the space, which it refers to. */
struct ht_error *ht_borrow_thread(const struct ht_target *target, unsigned patience_ms,
				  struct ht_space *space, struct ht_loan *loan);
