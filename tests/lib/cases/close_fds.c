// build: gcc $FLAGS "$SOURCE" -o close_fds
// expect: 5000 calls of 105 bytes in marked_site

/*
 * Closes every descriptor above 2, as daemons and ssh do, then opens 16 files that take the freed
 * numbers. Nobody else may write to them, read from them or close them.
 */
#include <sys/mman.h>
#include <sys/stat.h>

#define MARKED_SIZE 105
#include "tests/lib/check.h"

int main(void)
{
	int fd[16];
	for (int i = 0; i < 1000; i++)
		free(marked_site());
	closefrom(3);
	for (int i = 0; i < 16; i++) {
		CHECK((fd[i] = memfd_create("mine", 0)) >= 0);
		CHECK(pwrite(fd[i], "12345678", 8, 0) == 8);
	}
	for (int i = 0; i < 4000; i++)
		free(marked_site());
	usleep(50000); /* let any periodic flush happen */
	int closed = 0, written_to = 0, moved = 0;
	for (int i = 0; i < 16; i++) {
		struct stat st;
		if (fstat(fd[i], &st) != 0) {
			closed++;
			continue;
		}
		written_to += st.st_size != 8;
		moved += lseek(fd[i], 0, SEEK_CUR) != 0;
	}
	if (closed || written_to || moved) {
		fprintf(stderr, "FAIL my files: %d closed, %d written to, %d with a moved offset\n",
			closed, written_to, moved);
		return 1;
	}
	CHECK(calls == 5000);
	puts("ok");
	return 0;
}
