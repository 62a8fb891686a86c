/*
 * Linked with a static jemalloc. It makes calls before, while and after it has hooks of its own,
 * and prints how many bytes of its code differ from its file. Before all that, it may do something
 * that forbids such changes.
 * The shim must leave the program's hooks working.
 * usage: own_jemalloc_hooks plain|threaded|writable|filtered
 */
#include <jemalloc/jemalloc.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define MARKED_SIZE 1000
#include "tests/lib/check.h"

enum {
	CALLS = 100
};

static volatile int allocations, releases;

static void count_allocation(void)
{
	allocations++;
}

static void count_release(void)
{
	releases++;
}

static void *work(void *unused)
{
	for (int i = 0; i < CALLS; i++)
		free(marked_site());
	return unused;
}

static int count_changed_bytes(struct dl_phdr_info *program, size_t size, void *changed)
{
	(void)size;
	FILE *file = fopen("/proc/self/exe", "r");
	CHECK(file);
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		const unsigned char *code = (const void *)(program->dlpi_addr + segment->p_vaddr);
		CHECK(fseek(file, (long)segment->p_offset, SEEK_SET) == 0);
		for (size_t at = 0; segment->p_flags & PF_X && at < segment->p_filesz; at++)
			*(int *)changed += getc(file) != code[at];
	}
	fclose(file);
	return 1;
}

static void plain(void)
{
	work(NULL);
}

static void threaded(void)
{
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
}

static void writable(void)
{
	extern char _init[], etext[];
	size_t page_size = (size_t)getpagesize();
	char *start = _init - (size_t)_init % page_size;
	CHECK(mprotect(start, etext - start, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	work(NULL);
	for (volatile char *page = start; page < etext; page += page_size)
		*page = *page;
}

/* With bare system calls, which no hook sees. */
static void filtered(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };
	CHECK(syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
	work(NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(plain),    SCENARIO(threaded), SCENARIO(writable),
		SCENARIO(filtered), { NULL, NULL },
	};
	CHECK(argc == 2);
	find_scenario(scenarios, argv[1])->run();

	void *hooks[] = { count_allocation, count_release, NULL, NULL }, *handles[3];
	size_t size = sizeof(*handles);
	for (int i = 0; i < 3; i++)
		CHECK(!mallctl("experimental.hooks.install", &handles[i], &size, hooks,
			       sizeof(hooks)));
	work(NULL);
	for (int i = 0; i < 3; i++)
		CHECK(!mallctl("experimental.hooks.remove", NULL, NULL, &handles[i], size));
	work(NULL);
	CHECK(allocations == 3 * CALLS && releases == 3 * CALLS);

	int changed = 0;
	dl_iterate_phdr(count_changed_bytes, &changed);
	printf("%d\n", changed);
	return 0;
}
