/* Begins and ends a zoom (protocol/zoom.h), for a launcher that attaches to a sampled process. */
#pragma once

#include <stdint.h>

/* Returns NULL, or the error. */
const char *ht_zoom_begin(void);
/* Does nothing while a zoom with another writer is under way. */
void ht_zoom_end(int32_t writer_pid);
