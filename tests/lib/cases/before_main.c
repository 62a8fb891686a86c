// build: gcc $FLAGS "$SOURCE" -o before_main
// expect: 30 calls of 117 bytes in marked_site

/*
 * Allocates from .preinit_array, before libc has set environ and before any preloaded library's
 * constructor; then from a constructor that calls setenv and clearenv; then from main. A tracer
 * that reads its settings with getenv on first use finds nothing.
 */
#include <string.h>

#define MARKED_SIZE 117
#include "tests/lib/check.h"

static void burst(void)
{
	for (int i = 0; i < 10; i++)
		free(marked_site());
}

static void earliest(int argc, char **argv, char **envp)
{
	(void)argc, (void)argv, (void)envp;
	burst();
}
__attribute__((section(".preinit_array"),
	       used)) static void (*const earliest_entry)(int, char **, char **) = earliest;

__attribute__((constructor)) static void early(void)
{
	CHECK(getenv("PATH") != NULL); /* the inherited environment is still there */
	setenv("BEFORE_MAIN", "first", 1);
	clearenv();
	setenv("BEFORE_MAIN", "second", 1);
	burst();
}

int main(void)
{
	burst();
	const char *value = getenv("BEFORE_MAIN");
	CHECK(value && strcmp(value, "second") == 0 && calls == 30);
	puts("ok");
	return 0;
}
