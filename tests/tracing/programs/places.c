/*
 * Allocates in an awkward place, below a function that is named after it, and prints how many
 * calls of marked_site it made.
 * usage: places PLACE [NUMBER]
 */
#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#define MARKED_SIZE 777
#include "tests/lib/check.h"

enum {
	ROUNDS = 20,
	STACK_BYTES = 64 << 10
};

static long number;
static atomic_bool done;

#define ALLOCATE() (free(marked_site()), ({ KEEP(&calls); }))

/* Between two inaccessible pages, so that an unwinder that strays crashes. */
static char *guarded_stack(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *all =
		mmap(NULL, STACK_BYTES + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(all != MAP_FAILED && mprotect(all + page, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
	return all + page;
}

static void in_thread(void *(*function)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, function, NULL) == 0 &&
	      pthread_join(thread, NULL) == 0);
}

static NOINLINE void handler(int unused)
{
	ALLOCATE();
}

static NOINLINE void signal_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	for (int i = 0; i < ROUNDS; i++) {
		raise(SIGUSR1);
		ALLOCATE();
	}
}

static NOINLINE void alternate_stack(void)
{
	for (int i = 0; i < 3; i++) {
		stack_t stack = { .ss_sp = guarded_stack(), .ss_size = STACK_BYTES };
		CHECK(sigaltstack(&stack, NULL) == 0);
		signal_handler();
		CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
		CHECK(munmap(stack.ss_sp, STACK_BYTES) == 0);
		ALLOCATE();
	}
}

/*
 * Signals land inside the tracer's hooks. glibc's own malloc bears that here, since both sizes
 * are served from separate lists of the thread's cache.
 */
static NOINLINE void signal_storm(void)
{
	ALLOCATE();
	signal(SIGALRM, handler);
	for (bool armed = false; __atomic_load_n(&calls, __ATOMIC_RELAXED) < 2000; armed = true) {
		void *block = malloc(48);
		KEEP(block);
		free(block);
		if (!armed)
			setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	}
	signal(SIGALRM, SIG_IGN);
}

static ucontext_t scheduler, tasks[2];

static NOINLINE void coroutine(int self)
{
	for (;;) {
		ALLOCATE();
		swapcontext(&tasks[self], &scheduler);
	}
}

/* Each stack is unmapped while its coroutine is suspended, and its address is used again. */
static NOINLINE void coroutines(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < 2; i++) {
			getcontext(&tasks[i]);
			tasks[i].uc_stack =
				(stack_t){ .ss_sp = guarded_stack(), .ss_size = STACK_BYTES };
			makecontext(&tasks[i], (void (*)(void))coroutine, 1, i);
		}
		for (int i = 0; i < 6; i++)
			swapcontext(&scheduler, &tasks[i % 2]);
		long page = sysconf(_SC_PAGESIZE);
		for (int i = 0; i < 2; i++)
			munmap((char *)tasks[i].uc_stack.ss_sp - page, STACK_BYTES + 2 * page);
	}
}

static void *load_and_unload(void *unused)
{
	while (!done) {
		void *library = dlopen("libm.so.6", RTLD_NOW);
		CHECK(library && dlclose(library) == 0);
	}
	return NULL;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	ALLOCATE();
	return 0;
}

static NOINLINE void loader_callback(void)
{
	pthread_t loader;
	CHECK(pthread_create(&loader, NULL, load_and_unload, NULL) == 0);
	for (int i = 0; i < 10 * ROUNDS; i++) {
		dl_iterate_phdr(visit_module, NULL);
		usleep(100);
	}
	done = true;
	pthread_join(loader, NULL);
}

static NOINLINE void *beside_loader_lock(void *unused)
{
	ALLOCATE();
	return NULL;
}

static int wait_for_thread(struct dl_phdr_info *module, size_t size, void *unused)
{
	in_thread(beside_loader_lock);
	return 1;
}

/* A tracer that takes the loader's lock for a new address deadlocks. */
static NOINLINE void loader_locked(void)
{
	dl_iterate_phdr(wait_for_thread, NULL);
}

static pthread_key_t key;

/* Sets the key again, so that it runs in every round of destructors, the last included. */
static NOINLINE void key_destructor(void *block)
{
	free(block);
	ALLOCATE();
	pthread_setspecific(key, malloc(1));
}

static void *set_key(void *unused)
{
	pthread_setspecific(key, malloc(1));
	return NULL;
}

static NOINLINE void thread_destructor(void)
{
	CHECK(pthread_key_create(&key, key_destructor) == 0);
	for (int i = 0; i < ROUNDS; i++)
		in_thread(set_key);
}

/* Enough calls to fill any buffer, since waiting for room is where a tracer would be cancelled. */
static NOINLINE void *while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	for (int i = 0; i < 500000; i++)
		ALLOCATE();
	done = true;
	pthread_testcancel();
	abort();
}

static NOINLINE void cancellation(void)
{
	in_thread(while_cancelled);
	CHECK(done);
}

static NOINLINE void realigned_frame(size_t extra)
{
	_Alignas(256) char aligned[256];
	KEEP(aligned);
	KEEP(alloca(extra));
	ALLOCATE();
}

static NOINLINE void realigned(void)
{
	for (size_t i = 0; i < ROUNDS; i++) {
		KEEP(alloca(48));
		realigned_frame(1 + i * 100 % 700);
	}
}

static NOINLINE void descend(long left)
{
	if (left > 1)
		descend(left - 1);
	else
		ALLOCATE();
	KEEP(&calls);
}

static NOINLINE void deep(void)
{
	for (int i = 0; i < ROUNDS; i++)
		descend(number);
}

/* Equal frames at equal addresses under different callers: a stack reused blindly is wrong. */
static NOINLINE void left_twin(void)
{
	descend(5);
	KEEP("left");
}

static NOINLINE void right_twin(void)
{
	descend(5);
	KEEP("right");
}

static NOINLINE void twins(void)
{
	for (int i = 0; i < 3 * ROUNDS; i++)
		(i % 3 ? left_twin : right_twin)();
}

/* These are newer than many C libraries, but the tracer has them. */
static NOINLINE void sized_free(void)
{
	void (*free_sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
	void (*free_aligned_sized)(void *, size_t, size_t) =
		dlsym(RTLD_DEFAULT, "free_aligned_sized");
	CHECK(free_sized && free_aligned_sized);
	free_sized(marked_site(), MARKED_SIZE);
	free_aligned_sized(marked_site(), 1, MARKED_SIZE);
	KEEP(&calls);
}

int main(int argc, char **argv)
{
	static const struct scene places[] = {
		SCENE(signal_handler),
		SCENE(alternate_stack),
		SCENE(signal_storm),
		SCENE(coroutines),
		SCENE(loader_callback),
		SCENE(loader_locked),
		SCENE(thread_destructor),
		SCENE(cancellation),
		SCENE(realigned),
		SCENE(deep),
		SCENE(twins),
		SCENE(sized_free),
		{ NULL, NULL },
	};
	CHECK(argc > 1);
	number = argc > 2 ? atol(argv[2]) : 0;
	find_scene(places, argv[1])->play();
	printf("%lu\n", calls);
	return 0;
}
