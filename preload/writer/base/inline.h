/* Marks the functions that every event passes through, so that the stages fuse into one loop. */
#pragma once

#define HT_HOT_PATH static inline __attribute__((always_inline))
