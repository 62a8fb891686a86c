/*
 * Runs a scenario's threads as coroutines, again and again, until every choice has been tried:
 * which thread goes on, and which store each load returns (weak_memory.h). Threads are preempted
 * only at atomic words that they share, and only so many times in one execution.
 */
#pragma once

#include <stdbool.h>

enum {
	RIVALS = 3,
	THREADS = RIVALS + 1 /* The last runs the scenario's `check`. */
};

struct ordering_scenario {
	const char *name;
	unsigned most_preemptions;
	void (*prepare)(void); /* Runs once. Every execution starts from what it leaves. */
	void (*rivals[RIVALS])(void);
	void (*check)(void); /* Runs when the rivals have ended, and sees all that they did. */
};

/* The linker gathers these in one table. */
#define SCENARIO(name, ...)                                                   \
	static const struct ordering_scenario scenario_##name __attribute__(( \
		used, section("scenarios"), aligned(sizeof(void *)))) = { #name, __VA_ARGS__ }

/* For scenarios. A false expectation ends the program with status 1. */
void expect(bool is_true, const char *otherwise);
unsigned current_thread(void) __attribute__((pure));
void sleep_on(const void *word);
void wake_sleepers(const void *word);

/* For the model of memory. */
bool is_modelled(const void *address); /* Not on a thread's stack, nor outside an execution. */
unsigned choose(unsigned options);
void allow_preemption(void);
/* The choices so far were made with too little knowledge of which words are shared. */
void start_afresh(void);
