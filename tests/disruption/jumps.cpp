/*
 * jumps WAY COUNT: a timer's handler leaves the shim in that way, COUNT times. Then work() makes
 * 100,000 calls, deeper in the stack. The handler lets glibc's malloc finish, since that would not
 * survive. The program prints its calls to marked_site() and the size of its rings.
 */
#define MARKED_SIZE 777
#include <alloca.h>
#include <csetjmp>
#include <csignal>
#include <link.h>
#include <pthread.h>
#include <sys/time.h>
#include <ucontext.h>

#include "../lib/check.h"

static uintptr_t shim_start, shim_end;
static void (*leave)(void);
static volatile int left, wanted;
static sigjmp_buf landing;
static ucontext_t home, tasks[4];
static void *volatile resized;

static int find_shim(dl_phdr_info *module, size_t, void *)
{
	for (int i = 0; strstr(module->dlpi_name, "libheaptrace") && i < module->dlpi_phnum; i++) {
		if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_X) {
			shim_start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
			shim_end = shim_start + module->dlpi_phdr[i].p_memsz;
		}
	}
	return 0;
}

static void set_timer(void)
{
	itimerval once = { { 0, 0 }, { 0, 100 } };
	setitimer(ITIMER_REAL, &once, nullptr);
}

static void on_timer(int, siginfo_t *, void *context)
{
#ifdef __x86_64__
	uintptr_t ip = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
#else
	uintptr_t ip = static_cast<ucontext_t *>(context)->uc_mcontext.pc;
#endif
	if (ip < shim_start || ip >= shim_end)
		return set_timer();
	left = left + 1;
	leave();
}

/* Through pointers, so that the compiler allows for exceptions. */
static void *(*volatile allocate)(size_t) = malloc;
static void (*volatile release)(void *) = free;

static NOINLINE void spin(void)
{
	set_timer();
	for (;;)
		release(allocate(48));
}

static NOINLINE void spin_at_depth(int kilobytes)
{
	KEEP(alloca(kilobytes * 1024 + 1));
	spin();
}

static void jump(void)
{
	leave = [] { siglongjmp(landing, 1); };
	sigsetjmp(landing, 1);
	if (left < wanted)
		spin();
}

static void jump_at_depths(void)
{
	leave = [] { siglongjmp(landing, 1); };
	sigsetjmp(landing, 1);
	if (left < wanted)
		spin_at_depth(left % 8 * 4);
}

static void jump_from_own_stack(void)
{
	char memory[64 << 10];
	stack_t stack = { memory, 0, sizeof(memory) };
	CHECK(sigaltstack(&stack, nullptr) == 0);
	jump();
	stack.ss_flags = SS_DISABLE;
	CHECK(sigaltstack(&stack, nullptr) == 0);
}

static void set_context(void)
{
	leave = [] { setcontext(&home); };
	getcontext(&home);
	if (left < wanted)
		spin();
}

static void throw_exception(void)
{
	leave = [] { throw 1; };
	while (left < wanted) {
		try {
			spin();
		} catch (int) {
		}
	}
}

static void exit_thread(void)
{
	static sigset_t timer;
	sigaddset(&timer, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &timer, nullptr);
	leave = [] { pthread_exit(nullptr); };
	while (left < wanted) {
		pthread_t thread;
		auto run = [](void *) -> void * {
			pthread_sigmask(SIG_UNBLOCK, &timer, nullptr);
			spin();
			return nullptr;
		};
		CHECK(pthread_create(&thread, nullptr, run, nullptr) == 0);
		pthread_join(thread, nullptr);
	}
}

extern "C" NOINLINE void resize(size_t size)
{
	void *block = realloc(resized, size);
	KEEP(block);
}

/* The sizes are such that the block never moves, so it can be freed after any jump. */
static void jump_from_realloc(void)
{
	leave = [] { siglongjmp(landing, 1); };
	if (sigsetjmp(landing, 1))
		free(resized);
	if (left == wanted)
		return;
	resized = malloc(1000);
	for (set_timer();;)
		resize(999);
}

static unsigned current_task;

static void run_task(void)
{
	while (left < wanted) {
		void *block = realloc(marked_site(), 2000 + current_task * 100);
		KEEP(block);
		free(block);
	}
}

/* Every interrupted call is resumed. The stacks lie within the thread's own. */
static void switch_coroutines(void)
{
	static bool is_done[4];
	char stacks[4][64 << 10];
	leave = [] { swapcontext(&tasks[current_task], &home); };
	for (int i = 0; i < 4; i++) {
		getcontext(&tasks[i]);
		tasks[i].uc_stack = { stacks[i], 0, sizeof(stacks[i]) };
		tasks[i].uc_link = &home;
		makecontext(
			&tasks[i],
			[] {
				run_task();
				is_done[current_task] = true;
			},
			0);
	}
	for (int done = 0; done < 4; current_task = (current_task + 1) % 4) {
		if (is_done[current_task])
			continue;
		if (left < wanted)
			set_timer();
		swapcontext(&home, &tasks[current_task]);
		done += is_done[current_task];
	}
}

static NOINLINE void work(void)
{
	KEEP(alloca(64 << 10));
	getppid(); /* A landmark for strace. */
	for (int i = 0; i < 100000; i++)
		free(marked_site());
}

static long shared_bytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	long bytes = 0;
	for (char line[512]; fgets(line, sizeof(line), maps);) {
		char *rest;
		unsigned long start = strtoul(line, &rest, 16);
		if (strstr(line, "memfd:heaptrace"))
			bytes += strtoul(rest + 1, nullptr, 16) - start;
	}
	fclose(maps);
	return bytes;
}

int main(int argc, char **argv)
{
	static const scenario scenarios[] = {
		SCENARIO(jump),
		SCENARIO(jump_at_depths),
		SCENARIO(jump_from_own_stack),
		SCENARIO(set_context),
		SCENARIO(throw_exception),
		SCENARIO(exit_thread),
		SCENARIO(jump_from_realloc),
		SCENARIO(switch_coroutines),
		{ nullptr, nullptr },
	};
	CHECK(argc == 3);
	wanted = atoi(argv[2]);
	dl_iterate_phdr(find_shim, nullptr);
	CHECK(shim_start);
	struct sigaction action = {};
	action.sa_sigaction = on_timer;
	action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
	sigaction(SIGALRM, &action, nullptr);
	find_scenario(scenarios, argv[1])->run();
	work();
	printf("%lu %ld\n", calls, shared_bytes());
}
