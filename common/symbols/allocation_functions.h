/* The standard functions that return a new block. */
#pragma once

/* C's, as initializers for an array of strings. */
#define HT_C_ALLOCATION_FUNCTIONS                                                         \
	"malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc", \
		"memalign", "valloc", "pvalloc"

/* The symbols of C++'s global operator new and operator new[], on 64-bit machines. */
#define HT_NEW_OPERATORS(prefix)                                   \
	prefix, prefix "RKSt9nothrow_t", prefix "St11align_val_t", \
		prefix "St11align_val_tRKSt9nothrow_t"
#define HT_CXX_ALLOCATION_FUNCTIONS HT_NEW_OPERATORS("_Znwm"), HT_NEW_OPERATORS("_Znam")
