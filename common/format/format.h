/* Constants of the recording format, which heaptrace-format(5) describes. */
#pragma once

#define HT_FORMAT_TOOL_VERSION 0x10400
#define HT_FORMAT_VERSION 3
#define HT_FORMAT_EXTENSION_VERSION 1

/* The function name of the outermost frame of a stack whose real callers are unknown. */
#define HT_CUT_FRAME_NAME "[stack cut]"

#define HT_DEFAULT_RECORDING "out.zst"
