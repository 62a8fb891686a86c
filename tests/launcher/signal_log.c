/*
 * Prints "ready", then the number of each signal that it gets, until SIGRTMAX. It shows whether the
 * launcher passes each signal on exactly once.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	if (argc > 1)
		setsid();
	setvbuf(stdout, NULL, _IONBF, 0);
	puts("ready");
	const struct timespec patience = { .tv_sec = 120 };
	for (int number; (number = sigtimedwait(&all, NULL, &patience)) > 0 && number != SIGRTMAX;)
		printf("%d\n", number);
	return 0;
}
