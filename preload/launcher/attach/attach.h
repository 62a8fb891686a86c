/* heaptrace -p: traces a process that is already running. */
#pragma once

#include "common/base/error.h"
#include "preload/launcher/options.h"

/* Returns once the recording is complete and summed up. */
struct ht_error *ht_attach(const struct ht_options *options);
