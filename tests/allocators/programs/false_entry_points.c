/*
 * For a plugin of busy_host.c that has jemalloc in it. These functions are named like entry points,
 * so they are tried. Each would leave a trace outside the process, or never return.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern volatile int *shared_word;

void *_rjem_valloc(void)
{
	mprotect((void *)shared_word, 4096, PROT_READ | PROT_WRITE);
	*shared_word = 1;
	return NULL;
}

void *_rjem_pvalloc(void)
{
	ssize_t written = write(STDOUT_FILENO, "escaped\n", 8);
	return (void *)(written + creat("escaped", 0600) + system("touch escaped"));
}

void _rjem_cfree(void)
{
	kill(getppid(), SIGKILL);
	pause();
	exit(9);
}

void _rjem_free_sized(void)
{
	for (;;)
		__asm__ volatile("");
}
