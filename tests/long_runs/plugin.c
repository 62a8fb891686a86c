/* A library for service.c. */
#include "tests/lib/check.h"

void *plugin_site(void)
{
	void *block = malloc(4321);
	KEEP(block);
	return block;
}
