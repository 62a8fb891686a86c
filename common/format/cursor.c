#include "common/format/cursor.h"

#define CLASS(c)                                                      \
	((c) >= '0' && (c) <= '9'		    ? (c) - '0'       \
	 : ((c) | 32) >= 'a' && ((c) | 32) <= 'f'   ? ((c)&7) + 9     \
	 : (c) == ' ' || (c) == '\t' || (c) == '\r' ? HT_BYTE_BLANK   \
	 : (c) == '\n'				    ? HT_BYTE_NEWLINE \
						    : HT_BYTE_OTHER)
#define CLASSES_4(c)                                                          \
	(uint8_t) CLASS(c), (uint8_t)CLASS((c) + 1), (uint8_t)CLASS((c) + 2), \
		(uint8_t)CLASS((c) + 3)
#define CLASSES_16(c) CLASSES_4(c), CLASSES_4((c) + 4), CLASSES_4((c) + 8), CLASSES_4((c) + 12)
#define CLASSES_64(c) \
	CLASSES_16(c), CLASSES_16((c) + 16), CLASSES_16((c) + 32), CLASSES_16((c) + 48)

const uint8_t ht_byte_classes[256] = { CLASSES_64(0), CLASSES_64(64), CLASSES_64(128),
				       CLASSES_64(192) };
