/*
 * A library that attach_target loads while it is being recorded. It allocates in its constructor
 * and through a pointer in its data, and both must be seen.
 */
#include <stdlib.h>

static void *(*volatile allocate)(size_t) = malloc;
static void *volatile block;

__attribute__((constructor)) static void plugin_start(void)
{
	block = malloc(77);
}

__attribute__((destructor)) static void plugin_end(void)
{
	free(block);
}

void plugin_work(void)
{
	for (int i = 0; i < 50; i++)
		free(allocate(33));
}
