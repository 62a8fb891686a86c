/* The hooks for prctl and syscall, by which a program installs a seccomp filter. */
#pragma once

/*
 * Called by the syscall hook, which is in assembly on x86-64, for the numbers that concern us, and
 * for all until ht_real.syscall is set.
 */
long ht_on_syscall(long number, long a, long b, long c, long d, long e, long f);
