/* Compresses the page's data on all cores. */
#pragma once

#include "common/base/text.h"

/* Returns a zlib stream, which is the same with any number of cores. */
struct ht_text ht_deflate(const char *bytes, size_t length);
