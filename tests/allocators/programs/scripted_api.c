/*
 * Carries out the steps that its arguments name (see obey()), for tests of heaptrace.h and of the
 * warnings about unseen memory. It is valid as C and as C++.
 */
#include <dlfcn.h>
#include <heaptrace.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MARKED_SIZE 1000
#include "tests/lib/check.h"

#ifdef HEAPTRACK
#include <heaptrack_api.h>
#define REPORT(what) heaptrack_report_##what
#else
#define REPORT(what) heaptrace_report_##what
#endif

enum {
	MEGABYTE = 1000 * 1000
};

#ifdef __cplusplus
extern "C" {
#endif
void *mallocx(size_t size, int flags) __attribute__((weak));
void use_pool(void);
#ifdef __cplusplus
}
#endif

/* 11 blocks peak at 150 bytes. The first shares its address with the pool, and outlives it. */
NOINLINE void use_pool(void)
{
	char *pool = (char *)marked_site();
	for (size_t i = 0; i < 10; i++) {
		REPORT(alloc)(pool + 10 * i, 10);
	}
	REPORT(realloc)(pool + 90, 60, pool + 100);
	REPORT(realloc)(pool + 80, 60, NULL);
	for (size_t i = 1; i < 9; i++) {
		REPORT(free)(pool + 10 * i);
	}
	REPORT(free)(pool + 100);
	free(pool);
	KEEP(&calls);
}

static void *fill(void *memory, size_t size)
{
	CHECK(memory && memory != MAP_FAILED);
	memset(memory, 1, size);
	KEEP(memory);
	return memory;
}

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* It ends by touching new memory, so that the heap is still sparse at the resident set's peak. */
static void keep_every_fourth(size_t count)
{
	void **blocks = (void **)calloc(count, sizeof(*blocks));
	for (size_t i = 0; i < count; i++)
		blocks[i] = fill(marked_site(), MARKED_SIZE);
	for (size_t i = 0; i < count; i++)
		if (i % 4)
			free(blocks[i]);
	fill(map(3 * MEGABYTE), 3 * MEGABYTE);
}

static void go_on_in_child(void)
{
	int status;
	pid_t child = fork();
	if (!child)
		return;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	exit(0);
}

static void obey(const char *word, const char *text, size_t number)
{
	static void *last;
	static size_t mapped;
#define IS(name) (strncmp(word, name, strlen(name)) == 0)
	if (IS("keep"))
		while (number--)
			last = marked_site();
	else if (IS("free"))
		free(last);
	else if (IS("pool"))
		use_pool();
	else if (IS("report"))
		REPORT(alloc)(word, number);
	else if (IS("pause"))
		heaptrace_pause();
	else if (IS("resume"))
		heaptrace_resume();
	else if (IS("mark"))
		heaptrace_mark(text);
	else if (IS("malloc_mb"))
		fill(malloc(number * MEGABYTE), number * MEGABYTE);
	else if (IS("mmap_mb"))
		last = fill(map(mapped = number * MEGABYTE), number * MEGABYTE);
	else if (IS("unmap"))
		CHECK(munmap(last, mapped) == 0);
	else if (IS("reserve_mb"))
		CHECK(map(number * MEGABYTE) != MAP_FAILED);
	else if (IS("sbrk_mb"))
		fill(sbrk((intptr_t)(number * MEGABYTE)), number * MEGABYTE);
	else if (IS("tiny"))
		while (number--)
			fill(malloc(1), 1);
	else if (IS("sparse"))
		keep_every_fourth(number);
	else if (IS("fork"))
		go_on_in_child();
	else if (IS("wait"))
		CHECK(getchar() == EOF);
	else if (IS("probe"))
		CHECK(!mallocx && !dlsym(RTLD_DEFAULT, "_Znwm") &&
		      !dlsym(RTLD_DEFAULT, "tc_malloc") && !dlsym(RTLD_DEFAULT, "mi_malloc"));
	else
		CHECK(!word);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *value = strchr(argv[i], '=');
		obey(argv[i], value ? value + 1 : NULL, value ? strtoul(value + 1, NULL, 10) : 0);
	}
	return 0;
}
