/*
 * The busy threads begin last, after quiet ones and after some that were busy once. Those then end,
 * sleep or go on slowly. After "ready" and a line of input, each busy thread sends more than a
 * small ring holds. It then prints the number of large rings, and after another line that of its
 * calls.
 *
 * usage: busy_threads QUIET FORMERLY_BUSY end|sleep|slow BUSY
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	BURST = 20000,
	WARM_UP_ROUNDS = 30, /* Long enough for the others' rings to be taken over. */
	MAX_THREADS = 4096
};

static pthread_t threads[MAX_THREADS];
static int thread_count;
static const char *afterwards;
static pthread_barrier_t pair, team;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_ending;
static atomic_long calls;

__attribute__((noinline)) void marked_site(int count)
{
	for (int i = 0; i < count; i++) {
		void *volatile block = malloc(24);
		free(block);
	}
	calls += count;
}

static void sleep_until_end(void)
{
	pthread_rwlock_rdlock(&gate);
	pthread_rwlock_unlock(&gate);
}

static void *be_quiet(void *unused)
{
	marked_site(1);
	pthread_barrier_wait(&pair);
	sleep_until_end();
	return unused;
}

static void *be_busy_once(void *unused)
{
	marked_site(BURST);
	pthread_barrier_wait(&pair);
	if (strcmp(afterwards, "end") == 0)
		return unused;
	for (; strcmp(afterwards, "slow") == 0 && !is_ending; usleep(1000))
		marked_site(1);
	sleep_until_end();
	marked_site(BURST);
	return unused;
}

static void *be_busy(void *unused)
{
	for (int round = 0; round < WARM_UP_ROUNDS; round++) {
		marked_site(BURST);
		pthread_barrier_wait(&team);
	}
	pthread_barrier_wait(&team);
	marked_site(BURST);
	pthread_barrier_wait(&team);
	sleep_until_end();
	return unused;
}

static void start(int count, void *(*routine)(void *))
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	while (count--) {
		if (thread_count == MAX_THREADS ||
		    pthread_create(&threads[thread_count++], &attributes, routine, NULL) != 0)
			abort();
		if (routine != be_busy)
			pthread_barrier_wait(&pair);
	}
}

static int count_large_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0;
	for (char line[512], *rest; fgets(line, sizeof(line), maps);) {
		unsigned long low = strtoul(line, &rest, 16), high = strtoul(rest + 1, NULL, 16);
		count += strstr(line, "memfd:heaptrace") && high - low >= 2 << 20;
	}
	fclose(maps);
	return count;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;
	afterwards = argv[3];
	setvbuf(stdout, NULL, _IONBF, 0);
	pthread_barrier_init(&pair, NULL, 2);
	pthread_barrier_init(&team, NULL, (unsigned)atoi(argv[4]) + 1);
	pthread_rwlock_wrlock(&gate);
	start(atoi(argv[1]), be_quiet);
	start(atoi(argv[2]), be_busy_once);
	start(atoi(argv[4]), be_busy);
	for (int round = 0; round < WARM_UP_ROUNDS; round++)
		pthread_barrier_wait(&team);
	/* The writer empties the rings before it takes note of a library. */
	if (!dlopen("libm.so.6", RTLD_NOW))
		abort();

	puts("ready");
	getchar();
	pthread_barrier_wait(&team);
	pthread_barrier_wait(&team);
	printf("%d\n", count_large_rings());
	getchar();

	is_ending = true;
	pthread_rwlock_unlock(&gate);
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
	printf("%ld\n", (long)calls);
	return 0;
}
