/*
 * Counts the instructions that a function executes, by single-stepping it. A lock of the shim's
 * blocks signals, so the kernel kills the program if the function takes one.
 */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <x86intrin.h>

static volatile long instructions;

static void count_instruction(int number)
{
	(void)number;
	instructions++;
}

static __attribute__((noipa)) void step_through(void (*function)(void), unsigned long flag)
{
	__writeeflags(__readeflags() | flag);
	function();
	__writeeflags(__readeflags() & ~flag);
}

/* The count is of the last of several calls, once the caches are warm. */
static long count_instructions(void (*function)(void))
{
	const unsigned long trap_flag = 0x100;
	signal(SIGTRAP, count_instruction);
	instructions = 0;
	for (volatile int left = 400; left >= 0; left--)
		step_through(function, left ? 0 : trap_flag);
	return instructions;
}
