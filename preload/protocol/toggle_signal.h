/* The signals that HEAPTRACE_SIGNAL may name. The launcher checks what the shim will read. */
#pragma once

#include <signal.h>
#include <string.h>
#include <strings.h>

#define HT_TOGGLE_SIGNAL_FORMS "a signal that can be caught, such as USR1, SIGUSR2, RTMIN+3 or 12"

/* Returns 0 for anything else. Not strtol, which newer headers turn into a call of glibc 2.38. */
static inline long ht_small_number(const char *text)
{
	long number = 0;
	for (; *text >= '0' && *text <= '9' && number < NSIG; text++)
		number = number * 10 + (*text - '0');
	return *text ? 0 : number;
}

static inline long ht_signal_number(const char *text)
{
	for (int number = 1; number < SIGRTMIN; number++)
		if (sigabbrev_np(number) && strcasecmp(text, sigabbrev_np(number)) == 0)
			return number;
	if (strncasecmp(text, "RTMIN", 5) == 0 || strncasecmp(text, "RTMAX", 5) == 0) {
		long offset = text[5] == '+' || text[5] == '-' ? ht_small_number(text + 6) : 0;
		if (text[5] && !offset)
			return 0;
		long base = (text[4] | 0x20) == 'n' ? SIGRTMIN : SIGRTMAX;
		long number = text[5] == '-' ? base - offset : base + offset;
		return number >= SIGRTMIN ? number : 0;
	}
	text += strspn(text, " \t");
	return ht_small_number(text + (*text == '+'));
}

/* Returns 0 for no signal, for one that cannot be caught, and for one that a fault raises. */
static inline int ht_parse_toggle_signal(const char *text)
{
	long number = ht_signal_number(text + (strncasecmp(text, "SIG", 3) == 0 ? 3 : 0));
	switch (number) {
	case SIGKILL:
	case SIGSTOP:
	case SIGABRT:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGSEGV:
	case SIGSYS:
	case SIGTRAP:
		return 0;
	default:
		return number > 0 && number <= SIGRTMAX &&
				       (number >= SIGRTMIN || sigabbrev_np((int)number))
			       ? (int)number
			       : 0;
	}
}
