/*
 * Overwrites its arguments and environment, as setproctitle() does, and then starts threads. The
 * shim must not depend on those strings once it has started.
 */
#include "tests/tracing/programs/bursts.h"

static char **arguments;

static void overwritten_environment(void)
{
	char **last = environ;
	while (last[1])
		last++;
	memset(arguments[0], 'x', *last + strlen(*last) - arguments[0]);
	start_new_threads();
}

int main(int argc, char **argv)
{
	arguments = argv;
	return run_between_bursts(overwritten_environment);
}
