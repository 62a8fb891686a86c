/*
 * The names in the part that has just been finished. The next part repeats those that live blocks
 * need. They cannot be looked up again, since their module may have been unloaded.
 */
#pragma once

#include "common/symbols/namer.h"

struct ht_earlier_names;

/* Takes over all that the namer wrote to the earlier part, and repeats the warnings in it. */
struct ht_earlier_names *ht_earlier_names_open(struct ht_text *text, struct ht_text *out);
/* Repeats the `i` record with this number, after the `#module` that was in force for it. */
void ht_earlier_names_repeat(struct ht_earlier_names *names, uint64_t number,
			     struct ht_namer *namer, struct ht_text *out);
/* Writes the records that leave a reader with the modules that are loaded now, and frees names. */
void ht_earlier_names_close(struct ht_earlier_names *names, struct ht_text *out);
