// build: gcc $FLAGS "$SOURCE" -o raw_exit
// expect: 1000 calls of 115 bytes in marked_site
// live at exit: 1000

/*
 * Leaves through _exit with all 1000 blocks live, so no atexit handler or destructor can flush the
 * trace. With any argument it makes the exit_group system call itself, which no wrapper sees, as
 * with SIGKILL or the OOM killer.
 */
#include <sys/syscall.h>

#define MARKED_SIZE 115
#include "tests/lib/check.h"

int main(int argc, char **argv)
{
	(void)argv;
	for (int i = 0; i < 1000; i++)
		CHECK(marked_site() != NULL);
	CHECK(calls == 1000 && write(1, "ok\n", 3) == 3);
	if (argc > 1)
		syscall(SYS_exit_group, 0);
	_exit(0);
}
