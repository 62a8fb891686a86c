/*
 * Changes its address space in many ways, and prints the kernel's view of the result, with which
 * the recorded mappings must agree.
 * usage: mapping_calls SCENARIO [PARAMETER]
 */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/memory/scenario.h"

enum {
	THREADS = 12,
	FIELD_PAGES = 400
};

static pthread_barrier_t barrier;

/* Makes random calls, many of which fail, in a reserved range. Nothing else maps meanwhile. */
static NOINLINE void shuffle(void)
{
	static const int protections[] = { PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE };
	unsigned seed = (unsigned)atoi(parameter);
	char *field = map_anonymous((FIELD_PAGES + 64) * PAGE, PROT_NONE);
	int file = open("/proc/self/exe", O_RDONLY);
	for (int round = 0; round < 3000; round++) {
		char *at = field + (size_t)rand_r(&seed) % FIELD_PAGES * PAGE;
		char *other = field + (size_t)rand_r(&seed) % FIELD_PAGES * PAGE;
		size_t size = (size_t)rand_r(&seed) % (12 * PAGE),
		       new_size = 1 + (size_t)rand_r(&seed) % (12 * PAGE);
		int protection = protections[rand_r(&seed) % 3];
		unsigned char states[16];
		/* A call that fails half-way changes things too, which only a reading finds. */
		int is_whole = size && mincore(at, size, states) == 0;
		switch (rand_r(&seed) % 9) {
		case 0:
		case 1:
			keep(mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
				  0));
			break;
		case 2:
			keep(mmap(at, size, protection, MAP_PRIVATE | MAP_FIXED, file, 0));
			break;
		case 3:
			munmap(at + (round % 8 == 0), size);
			break;
		case 4:
			if (is_whole)
				mprotect(at, size, protection);
			break;
		case 5:
			if (is_whole)
				keep(mremap(at, size, new_size, 0));
			break;
		case 6:
			/* Older kernels unmap the target before they find that they must fail. */
			if (is_whole && mprotect(at, size, protection) == 0 &&
			    mremap(at, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, other) ==
				    MAP_FAILED)
				munmap(other, size);
			break;
		case 7:
			keep(mremap(mmap(at, size + 1, protection,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
				    size + 1, new_size, MREMAP_MAYMOVE | MREMAP_FIXED, other));
			break;
		default:
			madvise(at, size, MADV_DONTNEED);
		}
	}
	printf("%lx %lx\n", (unsigned long)field,
	       (unsigned long)(field + (FIELD_PAGES + 64) * PAGE));
	fflush(stdout);
	show("/proc/self/maps");
}

static NOINLINE void *use_arena(void *unused)
{
	pthread_barrier_wait(&barrier);
	keep(malloc(100));
	pthread_barrier_wait(&barrier);
	pause();
	return unused;
}

static NOINLINE void start_pool(void)
{
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		spawn(use_arena, NULL, NULL);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	show("/proc/self/status");
}

/* Each thread is given addresses that another has only just released. */
static NOINLINE void *race_for_addresses(void *unused)
{
	for (int i = 0; i < 3000; i++) {
		char *memory =
			mremap(map_anonymous(PAGE, PROT_READ), PAGE, 3 * PAGE, MREMAP_MAYMOVE);
		if (i % 10)
			munmap(memory, 3 * PAGE);
	}
	return unused;
}

static void race(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		threads[i] = spawn(race_for_addresses, NULL, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static NOINLINE void map_directly(void)
{
	char *memory = map_anonymous(10 * MIB, PROT_READ | PROT_WRITE);
	REQUIRE(munmap(memory + MIB, 3 * MIB) == 0 && madvise(memory, MIB, MADV_DONTNEED) == 0);
	errno = EDOM;
	REQUIRE(mprotect(memory, MIB, PROT_READ) == 0 && errno == EDOM);
	REQUIRE(munmap(memory + 1, 1) == -1 && errno == EINVAL);
	REQUIRE(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED && errno == EBADF);
}

static NOINLINE void allocate_large_block(void)
{
	keep(realloc(malloc(40 * MIB), 50 * MIB - 2 * PAGE));
}

static NOINLINE void move_break(void)
{
	REQUIRE(sbrk(6 * MIB) != (void *)-1 && sbrk(-(intptr_t)(2 * MIB)) != (void *)-1);
}

static NOINLINE void load_library(void)
{
	REQUIRE(dlopen("libm.so.6", RTLD_NOW));
}

static NOINLINE void load_and_unload(void)
{
	REQUIRE(dlclose(dlopen("libresolv.so.2", RTLD_NOW)) == 0);
}

static void every_way(void)
{
	map_directly();
	allocate_large_block();
	move_break();
	load_library();
	load_and_unload();
	syscall(SYS_mmap, NULL, 20 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	show("/proc/self/status");
}

static void inherit(void)
{
	keep(malloc(100));
	map_directly();
	pid_t child = fork();
	if (child == 0) {
		allocate_large_block();
		show("/proc/self/status");
		exit(0);
	}
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "shuffle", shuffle },	    { "pool", start_pool }, { "race", race },
		{ "every-way", every_way }, { "inherit", inherit }, { 0 }
	};
	return argc < 2 || run_scenario(scenarios, argv);
}
