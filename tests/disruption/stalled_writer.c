/*
 * stalled_writer WORK REACTION: prints "ready", reads a line, and then repeats some work that needs
 * the writer. REACTION says what SIGTERM does. SIGUSR1 allocates and prints "handled", and SIGUSR2
 * ends the work. At the end it prints how often marked_site() was called.
 */
#define MARKED_SIZE 77
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "../lib/check.h"

static volatile sig_atomic_t must_end;
static sigjmp_buf landing;

static void allocate(void)
{
	for (int i = 0; i < 1000; i++) {
		free(marked_site());
		void *block = malloc(1 + rand() % 100000); /* So that the recording grows fast. */
		KEEP(block);
		free(block);
	}
}

static void load(void)
{
	dlclose(dlopen("libm.so.6", RTLD_NOW));
}

static void allocate_and_load(void)
{
	allocate();
	load();
}

static void map(void)
{
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void *allocate_in_thread(void *unused)
{
	allocate();
	return unused;
}

/* Only the new thread can take the signals. */
static void start_thread(void)
{
	sigset_t none, all, previous;
	sigemptyset(&none);
	sigfillset(&all);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &none);
	pthread_t thread;
	CHECK(pthread_create(&thread, &attributes, allocate_in_thread, NULL) == 0);
	pthread_sigmask(SIG_BLOCK, &all, &previous);
	pthread_join(thread, NULL);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_attr_destroy(&attributes);
}

static void *load_with_signals_blocked(void *unused)
{
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	load();
	return unused;
}

/* A new call site needs the lock that guards the modules. */
static void allocate_during_load(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, load_with_signals_blocked, NULL) == 0);
	usleep(100000);
	free(marked_site());
	pthread_join(thread, NULL);
}

static void leave(void)
{
	exit(0);
}

static void exit_from_handler(int unused)
{
	exit(3);
}

static void jump_from_handler(int unused)
{
	siglongjmp(landing, 1);
}

static void set_flag(int unused)
{
	must_end = 1;
}

static NOINLINE void report(int unused)
{
	free(strdup("from a handler"));
	CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(allocate),	SCENARIO(load),	 SCENARIO(allocate_and_load),
		SCENARIO(map),		SCENARIO(leave), SCENARIO(allocate_during_load),
		SCENARIO(start_thread), { NULL, NULL },
	};
	CHECK(argc == 3);
	signal(SIGTERM, strcmp(argv[2], "exit") == 0   ? exit_from_handler
			: strcmp(argv[2], "jump") == 0 ? jump_from_handler
			: strcmp(argv[2], "flag") == 0 ? set_flag
						       : SIG_DFL);
	signal(SIGUSR1, report);
	signal(SIGUSR2, set_flag);
	if (sigsetjmp(landing, 1)) {
		allocate();
		return 4;
	}
	puts("ready");
	fflush(stdout);
	getchar();
	while (!must_end)
		find_scenario(scenarios, argv[1])->run();
	printf("%lu\n", calls);
	return 0;
}
