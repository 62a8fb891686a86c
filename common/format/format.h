/* Constants of the recording format, which heaptrace-format(5) describes. */
#pragma once

#include <stdint.h>

#define HT_FORMAT_TOOL_VERSION 0x10400
#define HT_FORMAT_VERSION 3
#define HT_OLDEST_FORMAT 1 /* Also that of a file whose `v` record states none. */
#define HT_FORMAT_EXTENSION_VERSION 1
/* From this format version on, a string is preceded by its length. */
#define HT_FIRST_SIZED_FORMAT 3

/* What the decoder refuses. All are far above real use; docs/analyzing.md states them. */
#define HT_MAX_STACK_FRAMES 65535u /* Inlined frames included. */
#define HT_MAX_RECORDS 0x7fffffffu /* Of each type that is numbered. */
#define HT_MAX_PAGE_SIZE (1u << 30)
/* Of bytes, calls and milliseconds. It leaves room to add and subtract totals. */
#define HT_MAX_AMOUNT (INT64_C(1) << 60)

/* The function name of the outermost frame of a stack whose real callers are unknown. */
#define HT_CUT_FRAME_NAME "[stack cut]"

#define HT_DEFAULT_RECORDING "out.zst"
