/*
 * A preload that prints how many allocations and in-place resizes the executable's jemalloc makes.
 * It shares nothing with the shim, and finds the hooks by another route: their own names.
 */
#include <link.h>
#include <string.h>

#include "tests/lib/check.h"

typedef int jemalloc_control(void *, const size_t *, size_t, void *, size_t *, void *, size_t);

static unsigned long events;

static void count(void)
{
	__atomic_add_fetch(&events, 1, __ATOMIC_RELAXED);
}

static int install(struct dl_phdr_info *program, size_t size, void *unused)
{
	enum {
		NAME = 0,
		CONTROL = 3,
		NEXT = 5
	};
	const char **words = NULL, **end = NULL;
	(void)size, (void)unused;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		if (program->dlpi_phdr[i].p_type != PT_GNU_RELRO)
			continue;
		words = (const char **)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
		end = words + program->dlpi_phdr[i].p_filesz / sizeof(*words);
	}
	for (const char **word = words; word + NEXT < end; word++) {
		const char *low = (const char *)program->dlpi_addr, *high = (const char *)words;
		if (word[NAME] <= low || word[NAME] >= high || word[NEXT] <= low ||
		    word[NEXT] >= high || strcmp(word[NAME], "install") != 0 ||
		    strcmp(word[NEXT], "remove") != 0)
			continue;
		void *hooks[] = { count, NULL, count, NULL }, *handle;
		size_t handle_size = sizeof(handle);
		CHECK(((jemalloc_control *)word[CONTROL])(NULL, NULL, 0, &handle, &handle_size,
							  hooks, sizeof(hooks)) == 0);
		break;
	}
	return 1;
}

__attribute__((constructor)) static void begin(void)
{
	dl_iterate_phdr(install, NULL);
}

__attribute__((destructor)) static void end(void)
{
	fprintf(stderr, "%lu\n", events);
}
