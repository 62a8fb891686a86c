/*
 * Runs a command as systemd's MemoryDenyWriteExecute= would.
 * usage: deny_writable_code COMMAND...
 */
#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>

#include "tests/lib/check.h"

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	CHECK(argc > 1 && !seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mprotect), 1,
					    SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)));
	CHECK(seccomp_load(filter) == 0);
	execvp(argv[1], argv + 1);
	return 127;
}
