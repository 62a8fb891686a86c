/* Unmaps every mapping that /proc/self/maps shows to be heaptrace's, and then allocates. */
#define MARKED_SIZE 100
#include <errno.h>
#include <sys/mman.h>

#include "tests/lib/check.h"

int main(void)
{
	char line[4096], *start, *end;
	int found = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "memfd:heaptrace") && !strstr(line, "/libheaptrace.so"))
			continue;
		CHECK(sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2);
		CHECK(munmap(start, (size_t)(end - start)) == -1 && errno == EPERM);
		found++;
	}
	CHECK(found > 3);
	for (int i = 0; i < 1000; i++)
		free(marked_site());
}
