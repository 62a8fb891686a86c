/*
 * Echoes letters and allocates for each. Its only thread starts a successor and ends, once at the
 * start and again at each 'n', so the writer loses the thread through which it reads /proc.
 */
#include <pthread.h>
#include <sys/prctl.h>

#define MARKED_SIZE 4099
#include "tests/lib/check.h"

static void *serve(void *first_letter);

static void hand_over(char letter)
{
	pthread_t next;
	CHECK(pthread_create(&next, NULL, serve, (void *)(size_t)letter) == 0);
	pthread_exit(NULL);
}

static pthread_t previous;

static void *serve(void *first_letter)
{
	CHECK(pthread_join(previous, NULL) == 0);
	previous = pthread_self();
	for (char letter = (char)(size_t)first_letter; write(STDOUT_FILENO, &letter, 1) == 1;) {
		if (read(STDIN_FILENO, &letter, 1) != 1)
			break;
		if (letter == 'n')
			hand_over(letter);
		free(marked_site());
	}
	puts("ok");
	exit(0);
}

int main(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	previous = pthread_self();
	hand_over('r');
}
