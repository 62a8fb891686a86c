/*
 * The back end for an allocator that is a library of its own. Its symbols, and the slots already
 * bound to them, are pointed at the wrappers of entry_points.h. A program without such a library
 * sees no trace of this.
 */
#pragma once

#include "preload/shim/elf/image.h"

/* A name such as "tcmalloc" if the image is that allocator's library; otherwise NULL. */
const char *ht_shared_allocator_name(const struct ht_image *image);
