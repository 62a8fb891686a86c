/*
 * A service that does what each line of its input says, and then echoes the line.
 *
 *   churn N   N calls of marked_site, whose blocks are freed at once
 *   keep N    the same, but the blocks are kept
 *   release   frees the kept blocks
 *   resize N  reallocates one block N times, in resizing_site
 *   map N     maps N bytes for good, in mapping_site
 *   thread    starts a thread named "idler", which waits for ever
 *   steady N  starts a thread that keeps N blocks a millisecond, in growing_site
 *   plugin P  calls plugin_site in the library P, keeps the block, and unloads P
 *   mark M    sets the mark M
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include "include/heaptrace.h"

#define MARKED_SIZE 1000
#include "tests/lib/check.h"

static void *kept;

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

NOINLINE void growing_site(void)
{
	static void *chain;
	void **block = malloc(MARKED_SIZE);
	*block = chain;
	chain = block;
}

static void *grow_steadily(void *count)
{
	for (;; usleep(1000))
		for (long i = 0; i < (long)count; i++)
			growing_site();
	return NULL;
}

NOINLINE void keeping_caller(long count)
{
	while (count--) {
		void **block = marked_site();
		*block = kept;
		kept = block;
	}
}

NOINLINE void resizing_site(long count)
{
	static void *volatile block;
	while (count--)
		block = realloc(block, 100 + (size_t)count % 2 * 100);
}

NOINLINE void mapping_site(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(pages != MAP_FAILED);
	memset(pages, 1, size);
}

static void use_plugin(const char *path)
{
	static void *volatile block;
	void *library = dlopen(path, RTLD_NOW);
	CHECK(library);
	block = ((void *(*)(void))dlsym(library, "plugin_site"))();
	CHECK(block && dlclose(library) == 0);
}

static void obey(const char *word, const char *argument)
{
	long number = atol(argument);
	pthread_t thread;
	if (!strcmp(word, "churn"))
		while (number--)
			free(marked_site());
	if (!strcmp(word, "keep"))
		keeping_caller(number);
	for (void *block; !strcmp(word, "release") && (block = kept); free(block))
		kept = *(void **)block;
	if (!strcmp(word, "resize"))
		resizing_site(number);
	if (!strcmp(word, "map"))
		mapping_site((size_t)number);
	if (!strcmp(word, "thread"))
		CHECK(!pthread_create(&thread, NULL, idle, NULL) &&
		      !pthread_setname_np(thread, "idler"));
	if (!strcmp(word, "steady"))
		CHECK(!pthread_create(&thread, NULL, grow_steadily, (void *)number));
	if (!strcmp(word, "plugin"))
		use_plugin(argument);
	if (!strcmp(word, "mark"))
		heaptrace_mark(argument);
}

int main(void)
{
	setlinebuf(stdout);
	for (char line[300]; fgets(line, sizeof(line), stdin); fputs(line, stdout)) {
		char word[16] = "", argument[256] = "";
		sscanf(line, "%15s %255s", word, argument);
		obey(word, argument);
	}
}
