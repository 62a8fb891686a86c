#include "preload/shim/base/real.h"

struct ht_real ht_real;

void ht_real_resolve(void *(*find)(const char *name))
{
#define RESOLVE(name) ht_real.name = find(#name);
	HT_REAL_FUNCTIONS(RESOLVE)
}
