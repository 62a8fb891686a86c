/*
 * Says that it is ready, then for each byte that it reads sets a mark, calls plugin_work() and
 * echoes the byte. It tests attaching to a process that has another allocator.
 */
#include <heaptrace.h>

#include "tests/lib/check.h"

void plugin_work(void);

int main(void)
{
	char byte = 'r';
	while (write(STDOUT_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1) {
		heaptrace_mark("request");
		plugin_work();
	}
	puts("ok");
	return 0;
}
