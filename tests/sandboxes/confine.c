/*
 * A sandbox's wrapper, or a service manager: installs a filter, and runs a command under it.
 * usage: confine ACTION CALLS COMMAND...
 */
#include <sys/mman.h>

#include "tests/sandboxes/filters.h"

int main(int argc, char **argv)
{
	CHECK(argc > 3);
	if (strcmp(argv[2], "MADV_WIPEONFORK") == 0) {
		scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
		CHECK(!seccomp_rule_add(filter, action_named(argv[1]), SCMP_SYS(madvise), 1,
					SCMP_A2(SCMP_CMP_EQ, MADV_WIPEONFORK)));
		CHECK(seccomp_load(filter) == 0);
	} else {
		load_filter(action_named(argv[1]), argv[2]);
	}
	execvp(argv[3], argv + 3);
	return 127;
}
