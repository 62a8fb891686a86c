/*
 * Carries out the steps that its arguments name, in order, then exits with 0. It serves tests that
 * need a known sequence of allocations, forks, execs and endings.
 *
 *   mark=N, keep=N   N calls of marked_site, whose blocks are freed at once, or kept
 *   release          frees the kept blocks
 *   hold=N           allocates N bytes for good
 *   vary=N           N calls of sizes that hardly compress
 *   pid, wait        prints its pid; waits for a line or the end of stdin
 *   fork ... end     a child does the words in between, and is waited for; so too with _Fork and
 *                    clone, and with detach, which does not wait
 *   exec WORD...     becomes that command; exec_bare does so with an empty environment, and
 *                    exec_initial with the kernel's array, as Go does
 *   and the words in act() and try_ending().
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MARKED_SIZE 100
#include "tests/lib/check.h"

static void *kept;
static long number; /* The current word's =N. */

static bool is(const char *word, const char *name)
{
	return strcspn(word, "=") == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static void *outlive_main(void *unused)
{
	usleep(100 * 1000);
	while (number-- > 0)
		free(marked_site());
	return NULL;
}

static void try_ending(const char *word)
{
	if (is(word, "exit"))
		exit((int)number);
	if (is(word, "_exit") || is(word, "end"))
		_exit((int)number);
	if (is(word, "quick_exit"))
		quick_exit((int)number);
	if (is(word, "exit_group"))
		syscall(SYS_exit_group, number);
	if (is(word, "abort"))
		abort();
	if (is(word, "segfault"))
		*(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
	if (is(word, "leave_to_thread")) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, outlive_main, NULL) == 0);
		pthread_exit(NULL);
	}
}

static bool try_allocating(const char *word)
{
	if (is(word, "mark")) {
		while (number-- > 0)
			free(marked_site());
	} else if (is(word, "keep")) {
		while (number-- > 0) {
			void **block = marked_site();
			*block = kept;
			kept = block;
		}
	} else if (is(word, "release")) {
		for (void *next; kept; kept = next) {
			next = *(void **)kept;
			free(kept);
		}
	} else if (is(word, "hold")) {
		KEEP(malloc(number));
	} else if (is(word, "vary")) {
		while (number-- > 0) {
			void *block = malloc(1 + random() % 5000);
			KEEP(block);
			free(block);
		}
	} else {
		return false;
	}
	return true;
}

static void set_alarm(void)
{
	alarm(1);
}

static void act(const char *word)
{
	char text[16] = "";
	if (is(word, "pid")) {
		int length = snprintf(text, sizeof(text), "%ld\n", syscall(SYS_getpid));
		CHECK(write(STDOUT_FILENO, text, length) == length);
	} else if (is(word, "wait")) {
		while (read(STDIN_FILENO, text, 1) == 1 && text[0] != '\n')
			continue;
	} else if (is(word, "sleep_ms")) {
		usleep(number * 1000);
	} else if (is(word, "chdir")) {
		CHECK(chdir(strchr(word, '=') + 1) == 0);
	} else if (is(word, "close_output")) {
		CHECK(close(STDOUT_FILENO) == 0 && close(STDERR_FILENO) == 0);
	} else if (is(word, "raise")) {
		raise((int)number);
	} else if (is(word, "thread")) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, outlive_main, NULL) == 0);
		pthread_join(thread, NULL);
	} else if (is(word, "daemon")) {
		CHECK(daemon(1, 1) == 0);
	} else if (is(word, "alarm_at_exit")) {
		atexit(set_alarm);
	} else if (is(word, "subreaper")) {
		CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	} else if (is(word, "undumpable")) {
		CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	} else if (is(word, "childless")) {
		CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
	} else if (is(word, "failed_exec")) {
		CHECK(execl("/dev/null/absent", "absent", NULL) == -1 && errno == ENOTDIR);
	} else if (!try_allocating(word)) {
		try_ending(word);
		CHECK(!"a known word");
	}
}

/* Returns the word before the next one that this process is to do. */
static char **start_child(char **word)
{
	pid_t child = is(*word, "_Fork")   ? _Fork()
		      : is(*word, "clone") ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
					   : fork();
	CHECK(child >= 0);
	char **end = word;
	while (!is(*end, "end"))
		end++;
	if (child == 0)
		return word;
	int status;
	CHECK(is(*word, "detach") || (waitpid(child, &status, 0) == child && status == 0));
	return end;
}

int main(int argc, char **argv)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	for (char **word = argv + 1; *word; word++) {
		number = strchr(*word, '=') ? atol(strchr(*word, '=') + 1) : 0;
		if (is(*word, "exec"))
			CHECK(execvp(word[1], word + 1) == 0);
		else if (is(*word, "exec_bare"))
			CHECK(execve(word[1], word + 1, (char *[]){ NULL }) == 0);
		else if (is(*word, "exec_initial"))
			CHECK(execve(word[1], word + 1, argv + argc + 1) == 0);
		else if (is(*word, "fork") || is(*word, "_Fork") || is(*word, "clone") ||
			 is(*word, "detach"))
			word = start_child(word);
		else
			act(*word);
	}
	return 0;
}
