/* What the output thread and the packers ask of zstd. */
#pragma once

#define ZSTD_STATIC_LINKING_ONLY /* For the number of one parameter, which may be refused. */
#include <zstd.h>

#include "common/base/error.h"
#include "preload/writer/compression/pace.h"

/* zstd accepts this only between frames. */
void ht_zstd_set_pace(ZSTD_CCtx *context, enum ht_pace pace);
/* Returns NULL unless the result of a call to zstd is an error. */
struct ht_error *ht_zstd_error(size_t result);
