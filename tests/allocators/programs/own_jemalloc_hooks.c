/*
 * Linked with a static jemalloc. It makes calls before, while and after it has hooks of its own,
 * which must work. Then it prints how many bytes of its code and libc's differ from their files.
 */
#include <jemalloc/jemalloc.h>
#include <link.h>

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

static void work(void)
{
	for (int i = 0; i < CALLS; i++)
		free(marked_site());
}

static int count_changed_bytes(struct dl_phdr_info *module, size_t size, void *changed)
{
	(void)size;
	if (*module->dlpi_name && !strstr(module->dlpi_name, "/libc.so"))
		return 0;
	FILE *file = fopen(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", "r");
	CHECK(file);
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		const unsigned char *code = (const void *)(module->dlpi_addr + segment->p_vaddr);
		CHECK(fseek(file, (long)segment->p_offset, SEEK_SET) == 0);
		for (size_t at = 0; segment->p_flags & PF_X && at < segment->p_filesz; at++)
			*(int *)changed += getc(file) != code[at];
	}
	fclose(file);
	return 0;
}

int main(void)
{
	work();
	void *hooks[] = { count_allocation, count_release, NULL, NULL }, *handles[3];
	size_t size = sizeof(*handles);
	for (int i = 0; i < 3; i++)
		CHECK(!mallctl("experimental.hooks.install", &handles[i], &size, hooks,
			       sizeof(hooks)));
	work();
	for (int i = 0; i < 3; i++)
		CHECK(!mallctl("experimental.hooks.remove", NULL, NULL, &handles[i], size));
	work();
	CHECK(allocations == 3 * CALLS && releases == 3 * CALLS);

	int changed = 0;
	dl_iterate_phdr(count_changed_bytes, &changed);
	printf("%d\n", changed);
	return 0;
}
