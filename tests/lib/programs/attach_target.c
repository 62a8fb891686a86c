/*
 * A process to attach to or to pause. Its threads allocate and check their blocks, while one obeys
 * a letter at a time from stdin (see obey()) and echoes it. With "spin" no thread ever waits; with
 * "loading" they also load and unload ./plugin.so; with "headless" the main thread ends first.
 * usage: attach_target THREADS [spin|loading|headless]
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARKED_SIZE 4099
#include "tests/lib/check.h"

enum {
	BURST = 1000,
	KEPT = 10,
	SLOTS = 64,
	MAX_THREADS = 64
};

static const char *mode = "";
static atomic_bool is_ending;
static pthread_t threads[MAX_THREADS];
static int thread_count;
static void *_Atomic kept[KEPT];
static void *_Atomic shared[SLOTS];
/* If the program is not position-independent, this makes its PLT entry the address of free. */
static void (*volatile release)(void *);
static void (*volatile *release_on_heap)(void *);

/* Leaves KEPT blocks live, and releases those of the previous burst. */
static NOINLINE void *burst(void *unused)
{
	for (int i = 0; i < BURST; i++)
		release(atomic_exchange(&kept[i % KEPT], marked_site()));
	return unused;
}

static void use_plugin(void)
{
	void *library = dlopen("./plugin.so", RTLD_LAZY);
	CHECK(library);
	((void (*)(void))dlsym(library, "plugin_work"))();
	CHECK(dlclose(library) == 0);
}

/* Blocks pass between threads, and each is filled with its own size. */
static NOINLINE void churn(unsigned *seed)
{
	for (int i = 0; i < 200; i++) {
		unsigned char size = (unsigned char)(1 + rand_r(seed) % 255);
		unsigned char *block = realloc(malloc(size / 2 + 1), size);
		memset(block, size, size);
		block = atomic_exchange(&shared[rand_r(seed) % SLOTS], block);
		for (int at = 0; block && at < block[0]; at++)
			CHECK(block[at] == block[0]);
		free(block);
	}
	if (strcmp(mode, "loading") == 0)
		use_plugin();
}

static void *work(void *argument)
{
	for (unsigned seed = (unsigned)(size_t)argument; !is_ending;) {
		churn(&seed);
		if (strcmp(mode, "spin") != 0)
			usleep(5000);
	}
	return NULL;
}

static void obey(char letter)
{
	pthread_t thread;
	int status;
	pid_t child;
	switch (letter) {
	case 'b':
		burst(NULL);
		break;
	case 'p':
		for (int i = 0; i < BURST; i++)
			(*release_on_heap)(marked_site());
		break;
	case 't':
		CHECK(!pthread_create(&thread, NULL, burst, NULL) && !pthread_join(thread, NULL));
		break;
	case 'l':
		use_plugin();
		break;
	case 'f':
		if ((child = fork()) == 0)
			exit(burst(NULL) != NULL);
		CHECK(waitpid(child, &status, 0) == child && status == 0);
		break;
	case 'h': /* Whether we have the C library's malloc back. */
		CHECK(dlsym(RTLD_DEFAULT, "malloc") == dlsym(RTLD_DEFAULT, "__libc_malloc"));
		CHECK(release == *release_on_heap && release == free);
		break;
	case 'e':
		execl("/proc/self/exe", "attach_target", "0", NULL);
		break;
	default:
		break;
	}
	CHECK(write(STDOUT_FILENO, &letter, 1) == 1);
}

static void *serve(void *unused)
{
	bool spins = strcmp(mode, "spin") == 0;
	if (spins)
		fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
	obey('r');
	char letter;
	unsigned seed = 0;
	for (ssize_t size; (size = read(STDIN_FILENO, &letter, 1));) {
		CHECK(size == 1 || (spins && errno == EAGAIN));
		if (size == 1)
			obey(letter);
		else
			churn(&seed);
	}
	is_ending = true;
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && !dlerror());
	puts("ok");
	exit(unused != NULL);
}

/* They block all signals, so each is handled before the next letter is obeyed. */
static void start_workers(void)
{
	sigset_t all, usual;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	for (int i = 0; i < thread_count; i++)
		CHECK(pthread_create(&threads[i], NULL, work, (void *)(size_t)(i + 1)) == 0);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

int main(int argc, char **argv)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	release_on_heap = malloc(sizeof(*release_on_heap));
	*release_on_heap = release = free;
	thread_count = (int)strtol(argv[1], NULL, 10);
	mode = argc > 2 ? argv[2] : "";
	start_workers();
	pthread_t server;
	if (strcmp(mode, "headless") == 0 && pthread_create(&server, NULL, serve, NULL) == 0)
		pthread_exit(NULL);
	serve(NULL);
}
