/* Why a session is starting, and for which program. Every start step is given this. */
#pragma once

#include "preload/protocol/protocol.h"

/* A preloaded shim's first session normally has both of the first two causes at once. */
enum ht_start_cause {
	/* The program's start. If a hook runs before our constructor, this happens in that hook. */
	HT_AT_LOAD = 1 << 0,
	/* Our constructor, where it is safe to use the loader and the C library is initialized. */
	HT_AT_CONSTRUCTOR = 1 << 1,
	HT_AT_ATTACH = 1 << 2,
	HT_AT_FORK = 1 << 3, /* In a child that is followed. */
};

struct ht_program_arguments {
	int argc;
	char **argv;
};

/* The name by which a recording knows the program. */
static inline const char *ht_program_name(struct ht_program_arguments program)
{
	const char *path = program.argc > 0 && *program.argv[0] ? program.argv[0] : "program";
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

struct ht_session_start {
	unsigned causes;
	enum ht_role role;
	struct ht_program_arguments program; /* Unset for a fork, as is the next. */
	const char *run;		     /* From the run marker; see run_marker.h. */
};
