#include "preload/shim/lifecycle/run_marker.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/transport/channel.h"

enum {
	START_TIME_FIELD = 22
};

/* With the pid, this tells a process from any later one. Returns 0 if there is no /proc. */
static uint64_t start_time(void)
{
	static char stat[1024];
	long fd = ht_syscall(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	long size = ht_syscall(SYS_read, fd, stat, sizeof(stat) - 1);
	ht_syscall(SYS_close, fd);
	stat[size > 0 ? size : 0] = '\0';

	/* The second field is the name, in brackets, and may hold anything. */
	const char *at = strrchr(stat, ')');
	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	at++;
	return ht_parse_decimal(&at);
}

enum ht_role ht_run_marker_read(char *const *environment, const char **run)
{
	const char *at = ht_find_variable(environment, HT_RUN_MARKER_NAME);
	*run = "";
	if (!at)
		return HT_ROLE_FIRST;
	uint64_t pid = ht_parse_decimal(&at);
	if (*at++ != ':')
		return HT_ROLE_FIRST;
	uint64_t marked_start = ht_parse_decimal(&at);
	if (*at++ != ':')
		return HT_ROLE_FIRST;

	*run = at;
	if (pid != (uint64_t)ht_own_pid())
		return HT_ROLE_CHILD;
	uint64_t own_start = start_time();
	return !own_start || !marked_start || own_start == marked_start ? HT_ROLE_EXEC
									: HT_ROLE_CHILD;
}

/* A program that sets its title assumes that the last variable is the last string on the stack. */
static void move_from_last_place(char **variables, size_t count, char *variable)
{
	if (count > 1 && variables[count - 1] == variable) {
		variables[count - 1] = variables[count - 2];
		variables[count - 2] = variable;
	}
}

/*
 * Go and other runtimes read the array that the kernel made rather than environ, and give that to
 * their children. The auxiliary vector follows it directly, so the array grows by two words, over
 * the vector's first entry. That entry moves to the place of AT_FLAGS, which is 0 and so not
 * missed. To code that still knows the old start, the two words read as an entry of an unknown
 * type.
 */
static void append_to_initial_array(char **variables, size_t count, char *variable)
{
	ElfW(auxv_t) *vector = (void *)(variables + count + 1), *spare = vector;
	while (spare->a_type != AT_NULL && (spare->a_type != AT_FLAGS || spare->a_un.a_val))
		spare++;
	if (spare->a_type == AT_NULL || !count)
		return;
	*spare = *vector;
	char *const end[] = { variable, variable, variables[count - 1], NULL };
	memcpy(variables + count - 1, end, sizeof(end));
}

/*
 * Some programs find the auxiliary vector by walking past the environment's end, so it moves too.
 */
static void append_to_environment(char *variable, size_t count, bool is_initial)
{
	static const ElfW(auxv_t) none = { .a_type = AT_NULL };
	const ElfW(auxv_t) *vector = is_initial ? (const void *)(environ + count + 1) : &none;
	size_t vector_size = sizeof(*vector);
	for (const ElfW(auxv_t) *entry = vector; entry->a_type != AT_NULL; entry++)
		vector_size += sizeof(*entry);

	char **grown = ht_map((count + 2) * sizeof(*grown) + vector_size);
	if (!grown)
		return;
	memcpy(grown, environ, count * sizeof(*grown));
	grown[count] = variable;
	move_from_last_place(grown, count + 1, variable);
	memcpy(grown + count + 2, vector, vector_size);
	if (is_initial)
		append_to_initial_array(environ, count, variable);
	environ = grown;
	if (ht_session_is_connected())
		ht_control->scan.hints.environment =
			(struct ht_address_span){ (uintptr_t)grown,
						  (uintptr_t)(grown + count + 2) };
}

void ht_run_marker_publish(const char *run, bool environ_is_initial)
{
	static char variable[sizeof(((struct ht_control *)NULL)->run) + 64];
	ht_join(variable, sizeof(variable), HT_RUN_MARKER_NAME, "=",
		ht_decimal((uint64_t)ht_own_pid()).text, ":", ht_decimal(start_time()).text, ":",
		run);

	size_t count = 0;
	bool is_present = false;
	for (; environ[count]; count++) {
		if (strncmp(environ[count], variable, sizeof(HT_RUN_MARKER_NAME)) == 0) {
			environ[count] = variable;
			is_present = true;
		}
	}
	if (is_present)
		move_from_last_place(environ, count, variable);
	else
		append_to_environment(variable, count, environ_is_initial);
}
