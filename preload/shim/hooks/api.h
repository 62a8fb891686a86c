/* What a program can tell us itself, through heaptrace.h or heaptrack's heaptrack_api.h. */
#pragma once

#include "preload/shim/elf/image.h"

/* Makes the module's calls through heaptrace.h reach us, if it has any. */
void ht_api_connect(const struct ht_image *image);
/* Ends a pause, and lets the next recording name the pools again. */
void ht_api_reset(void);
