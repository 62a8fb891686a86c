/* Judges whether a stopped thread can call the loader and the allocator without a deadlock. */
#pragma once

#include "preload/launcher/attach/loan.h"

struct ht_judge;

/* Borrows the space. Returns NULL if memory runs out. */
struct ht_judge *ht_judge_create(const struct ht_space *space);
void ht_judge_destroy(struct ht_judge *judge); /* NULL is allowed. */

/* Whether some thread holds one of the loader's locks, and so may be waiting for any other. */
bool ht_judge_loader_is_busy(const struct ht_judge *judge);
bool ht_judge_is_safe(struct ht_judge *judge, const struct ht_loan *loan);
