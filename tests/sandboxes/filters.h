/* Builds seccomp filters with libseccomp, from lists of calls' names with commas between them. */
#pragma once

#include <errno.h>
#include <seccomp.h>
#include <stdbool.h>

#include "tests/lib/check.h"

/* kill, thread, trap, trace, log, or the number of an error. */
static inline uint32_t action_named(const char *name)
{
	return !strcmp(name, "kill")	 ? SCMP_ACT_KILL_PROCESS
	       : !strcmp(name, "thread") ? SCMP_ACT_KILL_THREAD
	       : !strcmp(name, "trap")	 ? SCMP_ACT_TRAP
	       : !strcmp(name, "trace")	 ? SCMP_ACT_TRACE(0)
	       : !strcmp(name, "log")	 ? SCMP_ACT_LOG
					 : SCMP_ACT_ERRNO(atoi(name));
}

/* The action is for the listed calls, or for all others if the list begins with "only,". */
static inline scmp_filter_ctx build_filter(uint32_t action, const char *list)
{
	bool is_allow_list = !strncmp(list, "only,", 5);
	scmp_filter_ctx filter = seccomp_init(is_allow_list ? action : SCMP_ACT_ALLOW);
	char names[4096];
	snprintf(names, sizeof(names), "%s", list + 5 * is_allow_list);
	for (char *rest = names, *name; (name = strsep(&rest, ","));)
		CHECK(seccomp_rule_add(filter, is_allow_list ? SCMP_ACT_ALLOW : action,
				       seccomp_syscall_resolve_name(name), 0) == 0);
	return filter;
}

static inline void load_filter(uint32_t action, const char *list)
{
	CHECK(seccomp_load(build_filter(action, list)) == 0);
}
