/*
 * Eight threads keep moving their only pointers between registers, stacks and blocks that realloc
 * moves, while others sleep in calls that a stop interrupts. Nothing is ever unreachable.
 * It says "r", scans itself for each "s" on its input, and checks its work at the input's end.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

#include "include/heaptrace.h"
#include "tests/lib/check.h"

enum {
	WORKERS = 8,
	MOST_ITEMS = 600
};

struct item {
	struct item *child;
	uint64_t value;
};

static _Atomic bool must_end;
static _Atomic long signals_sent, signals_taken;
static int wakeup[2];

static struct item *make_item(uint64_t value)
{
	struct item *item = malloc(sizeof(*item) + value % 90);
	*item = (struct item){ value % 4 ? NULL : make_item(value + 1), value };
	return item;
}

static uint64_t destroy_item(struct item *item)
{
	uint64_t value = item->value;
	CHECK(!item->child || destroy_item(item->child) == value + 1);
	free(item);
	return value;
}

static void *work(void *seed)
{
	for (unsigned state = (unsigned)(uintptr_t)seed; !must_end;) {
		struct item **items = NULL;
		uint64_t sum = 0;
		size_t count = 1 + (size_t)rand_r(&state) % MOST_ITEMS;
		for (size_t i = 0; i < count; i++) {
			items = realloc(items,
					(i + 1) * sizeof(*items) + (size_t)rand_r(&state) % 3000);
			items[i] = make_item((uint64_t)rand_r(&state));
			sum += items[i]->value;
		}
		for (size_t i = 0; i + 2 < count / 2; i += 2) {
			struct item *pair[2];
			memcpy(pair, items + i, sizeof(pair));
			memcpy(items + i, items + count - 2 - i, sizeof(pair));
			memcpy(items + count - 2 - i, pair, sizeof(pair));
		}
		for (size_t i = 0; i < count; i++)
			sum -= destroy_item(items[i]);
		CHECK(sum == 0);
		free(items);
	}
	return NULL;
}

static void *return_item(void *item)
{
	return item;
}

/* The item is only a new thread's argument, and then only an ended thread's result. */
static void *start_threads(void *unused)
{
	while (!must_end) {
		pthread_t thread;
		void *item;
		CHECK(pthread_create(&thread, NULL, return_item, make_item(8)) == 0);
		usleep(300);
		CHECK(pthread_join(thread, &item) == 0 && destroy_item(item) == 8);
	}
	return unused;
}

static void *wait_in_epoll(void *unused)
{
	int set = epoll_create1(0);
	struct epoll_event event = { EPOLLIN, .data.ptr = make_item(4) };
	CHECK(epoll_ctl(set, EPOLL_CTL_ADD, wakeup[0], &event) == 0);
	event.data.ptr = NULL;
	CHECK(epoll_wait(set, &event, 1, -1) == 1 && destroy_item(event.data.ptr) == 4);
	return unused;
}

static void *wait_in_poll(void *unused)
{
	CHECK(poll(&(struct pollfd){ wakeup[0], POLLIN, 0 }, 1, 1000000) == 1);
	return unused;
}

static void count_signal(int number)
{
	(void)number;
	signals_taken++;
}

static void *signal_itself(void *unused)
{
	for (; !must_end; signals_sent++) {
		CHECK(raise(SIGUSR1) == 0);
		if (signals_sent % 64 == 0)
			usleep(500);
	}
	return unused;
}

int main(void)
{
	void *(*const others[])(void *) = { start_threads, wait_in_epoll, wait_in_poll,
					    signal_itself };
	pthread_t threads[WORKERS + sizeof(others) / sizeof(*others)];
	const size_t count = sizeof(threads) / sizeof(*threads);
	CHECK(pipe(wakeup) == 0 && signal(SIGUSR1, count_signal) != SIG_ERR);
	for (size_t i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, i < WORKERS ? work : others[i - WORKERS],
				     (void *)i) == 0);
	CHECK(write(STDOUT_FILENO, "r", 1) == 1);
	for (char letter; read(STDIN_FILENO, &letter, 1) == 1;) {
		errno = EDOM;
		CHECK(heaptrace_scan() >= 0 && errno == EDOM);
		CHECK(write(STDOUT_FILENO, &letter, 1) == 1);
	}
	must_end = true;
	close(wakeup[1]);
	for (size_t i = 0; i < count; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	CHECK(signals_taken == signals_sent);
	puts("ok");
}
