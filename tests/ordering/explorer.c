/* usage: PROGRAM SCENARIO [relaxed|acq_rel SITE...] -- weakens the operations at those sites. */
#include "tests/ordering/explorer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "tests/ordering/weak_memory.h"

enum {
	MOST_CHOICES = 4096,
	MOST_STEPS = 100000,
	STACK_BYTES = 256 << 10,
	BROKEN = 2 /* The exit status if the exploration itself fails. */
};

static struct {
	ucontext_t context;
	bool is_alive;
	const void *sleeps_on;
} threads[THREADS];
static _Alignas(16) char stacks[THREADS][STACK_BYTES];
static ucontext_t scheduler;
static unsigned current, preemptions_left, steps;
static bool is_executing, must_start_afresh;

/* The path through the tree of choices. An execution repeats it, and then extends it. */
static struct {
	unsigned taken, options;
} path[MOST_CHOICES];
static size_t path_length, position;

void expect(bool is_true, const char *otherwise)
{
	if (is_true)
		return;
	printf("fault: %s\n", otherwise);
	exit(1);
}

unsigned current_thread(void)
{
	return current;
}

bool is_modelled(const void *address)
{
	return is_executing && (uintptr_t)address - (uintptr_t)stacks >= sizeof(stacks);
}

void start_afresh(void)
{
	must_start_afresh = true;
}

unsigned choose(unsigned options)
{
	if (options == 1)
		return 0;
	if (position == path_length && path_length < MOST_CHOICES) {
		path[path_length].taken = 0;
		path[path_length++].options = options;
	}
	if (position == path_length || path[position].options != options) {
		fputs("an execution is too long, or does not repeat the last one\n", stderr);
		exit(BROKEN);
	}
	return path[position++].taken;
}

static bool find_next_path(void)
{
	while (path_length && ++path[path_length - 1].taken == path[path_length - 1].options)
		path_length--;
	return path_length;
}

/* Lists the threads that can run, but for `except`, and returns their number. */
static unsigned list_runnable(unsigned list[static THREADS], unsigned except)
{
	unsigned count = 0;
	for (unsigned i = 0; i < THREADS; i++)
		if (threads[i].is_alive && !threads[i].sleeps_on && i != except)
			list[count++] = i;
	return count;
}

void allow_preemption(void)
{
	expect(++steps < MOST_STEPS, "a thread spins for ever");
	unsigned others[THREADS], self = current;
	unsigned choice = preemptions_left ? choose(1 + list_runnable(others, self)) : 0;
	if (!choice)
		return;
	preemptions_left--;
	current = others[choice - 1];
	swapcontext(&threads[self].context, &threads[current].context);
}

void sleep_on(const void *word)
{
	threads[current].sleeps_on = word;
	swapcontext(&threads[current].context, &scheduler);
}

void wake_sleepers(const void *word)
{
	for (unsigned i = 0; i < THREADS; i++)
		if (threads[i].sleeps_on == word)
			threads[i].sleeps_on = NULL;
}

static void start_thread(unsigned index, void (*run)(void))
{
	ucontext_t *context = &threads[index].context;
	threads[index].is_alive = run;
	getcontext(context);
	context->uc_stack = (stack_t){ .ss_sp = stacks[index], .ss_size = STACK_BYTES };
	context->uc_link = &scheduler;
	makecontext(context, run, 0);
}

static void run_threads(void)
{
	for (unsigned list[THREADS], count; (count = list_runnable(list, THREADS));) {
		current = list[choose(count)];
		swapcontext(&scheduler, &threads[current].context);
		threads[current].is_alive = threads[current].sleeps_on;
	}
	for (unsigned i = 0; i < THREADS; i++)
		expect(!threads[i].is_alive, "a thread sleeps for ever");
}

static void execute(const struct ordering_scenario *scenario)
{
	position = steps = 0;
	preemptions_left = scenario->most_preemptions;
	is_executing = true;
	for (unsigned i = 0; i < RIVALS; i++)
		start_thread(i, scenario->rivals[i]);
	run_threads();
	synchronize_threads();
	start_thread(RIVALS, scenario->check);
	run_threads();
	is_executing = false;
	undo_execution();
}

int main(int argc, char **argv)
{
	extern const struct ordering_scenario __start_scenarios[], __stop_scenarios[];
	const struct ordering_scenario *scenario = __start_scenarios;
	while (scenario != __stop_scenarios && (argc < 2 || strcmp(scenario->name, argv[1]) != 0))
		scenario++;
	if (scenario == __stop_scenarios)
		return BROKEN;
	for (int i = 3; i < argc; i++)
		weaken(strtoul(argv[i], NULL, 16),
		       strcmp(argv[2], "relaxed") == 0 ? __ATOMIC_RELAXED : __ATOMIC_ACQ_REL);
	scenario->prepare();
	undo_execution();
	unsigned long executions = 0;
	do {
		if (must_start_afresh)
			executions = path_length = 0;
		must_start_afresh = false;
		execute(scenario);
		executions++;
	} while (must_start_afresh || find_next_path());
	printf("%lu executions\n", executions);
	print_sites();
	return 0;
}
