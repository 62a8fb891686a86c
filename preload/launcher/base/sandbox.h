/* What a seccomp filter that the launcher has inherited leaves it free to do. */
#pragma once

enum ht_sandbox_scope {
	HT_SANDBOX_ALLOWS_ALL,
	HT_SANDBOX_ALLOWS_TRACING, /* But the launcher cannot stay, as the program's parent. */
	HT_SANDBOX_FORBIDS_TRACING,
};

/* Unless all is allowed, it tells the user which call is forbidden. */
enum ht_sandbox_scope ht_examine_sandbox(const char *command);
