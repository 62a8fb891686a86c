/*
 * Allocates, then prints all that it can see of its own process. The output must be the same traced
 * and untraced.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define MARKED_SIZE 122
#include "tests/lib/check.h"

static bool starts_with_any(const char *text, const char *const prefixes[])
{
	for (; *prefixes; prefixes++)
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

static void show_status(void)
{
	static const char *const fields[] = { "Name",	"Umask",   "Threads", "SigPnd",
					      "ShdPnd", "SigBlk",  "SigIgn",  "SigCgt",
					      "NoNewP", "Seccomp", "Tracer",  NULL };
	FILE *status = fopen("/proc/thread-self/status", "r");
	CHECK(status);
	for (char line[256]; fgets(line, sizeof(line), status);)
		if (starts_with_any(line, fields))
			fputs(line, stdout);
	fclose(status);
}

static void show_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	CHECK(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		printf("fd %s\n", entry->d_name);
	closedir(directory);
}

static void show_errno(void)
{
	volatile int *error = &errno;
	volatile size_t too_much = (size_t)-1 / 2;
	int changes = 0;
	for (int i = 0; i < 300000; i++) {
		*error = EDOM;
		void *block = realloc(marked_site(), 500);
		KEEP(block);
		free(block);
		changes += *error != EDOM;
	}
	KEEP(malloc(too_much));
	int after_malloc = *error;
	*error = 0;
	KEEP(reallocarray(NULL, too_much, 4));
	void *block;
	printf("errno: %d changes, then %d, %d", changes, after_malloc, *error);
	printf(", %d\n", posix_memalign(&block, 3, 8));
}

/* Some runtimes find it beyond the end of the environment. */
static void show_auxiliary_vector(char **variables)
{
	while (*variables++)
		continue;
	unsigned long types = 0;
	for (const unsigned long *entry = (void *)variables; *entry != AT_NULL; entry += 2) {
		if (*entry != AT_FLAGS)
			types |= 1ul << *entry;
		CHECK(*entry == AT_HWCAP || getauxval(*entry) == entry[1]);
	}
	printf("auxiliary vector %lx\n", types);
}

static void *show_thread(void *unused)
{
	free(marked_site());
	show_status();
	return NULL;
}

int main(int argc, char **argv)
{
	printf("at the start: errno %d, dlerror %d\n", errno, dlerror() != NULL);
	feclearexcept(FE_ALL_EXCEPT);
	show_errno();
	printf("floating-point flags %d\n", fetestexcept(FE_ALL_EXCEPT));
	show_status();
	show_descriptors();
	show_auxiliary_vector(environ);
	show_auxiliary_vector(argv + argc + 1);
	printf("children: %d\n", waitpid(-1, NULL, WNOHANG | __WALL));
	printf("unwinder in scope: %d\n", dlsym(RTLD_DEFAULT, "_Unwind_Resume") != NULL ||
						  dlsym(RTLD_DEFAULT, "unw_backtrace") != NULL);
	stack_t alternate;
	CHECK(sigaltstack(NULL, &alternate) == 0);
	printf("alternate stack: %d\n", alternate.ss_flags);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;
		CHECK(getrlimit(resource, &limit) == 0);
		printf("limit %d: %lu\n", resource, (unsigned long)limit.rlim_cur);
	}
	static const char *const ours[] = { "HEAPTRACE_", "LD_PRELOAD=", NULL };
	for (char **variable = environ; *variable; variable++)
		if (!starts_with_any(*variable, ours))
			printf("variable %.*s\n", (int)strcspn(*variable, "="), *variable);
	printf("random %ld\n", random());
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, show_thread, NULL) == 0);
	return pthread_join(thread, NULL);
}
