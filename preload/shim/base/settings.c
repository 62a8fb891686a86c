#include "preload/shim/base/settings.h"

#include <fnmatch.h>
#include <string.h>

#include "preload/protocol/protocol.h"
#include "preload/protocol/sample_size.h"
#include "preload/protocol/toggle_signal.h"
#include "preload/shim/base/arch.h"

enum {
	MAX_WRITER_VARIABLES = 64
};

struct ht_settings ht_settings;

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *ht_find_variable(char *const *environment, const char *name)
{
	size_t length = strlen(name);
	for (; environment && *environment; environment++)
		if (starts_with(*environment, name) && (*environment)[length] == '=')
			return (*environment)[length + 1] ? *environment + length + 1 : NULL;
	return NULL;
}

static bool is_on(char *const *environment, const char *name)
{
	const char *value = ht_find_variable(environment, name);
	return value && strcmp(value, "0") != 0;
}

static bool is_off(char *const *environment, const char *name)
{
	return ht_find_variable(environment, name) && !is_on(environment, name);
}

static bool parse_unwind(const char *text)
{
	if (!text || strcmp(text, "fast") == 0)
		ht_settings.unwind = HT_UNWIND_FAST;
	else if (strcmp(text, "libunwind") == 0)
		ht_settings.unwind = HT_UNWIND_PLAIN;
	else if (strcmp(text, "verify") == 0)
		ht_settings.unwind = HT_UNWIND_VERIFY;
	else
		return false;
	if (!HT_HAS_FAST_WALK)
		ht_settings.unwind = HT_UNWIND_PLAIN;
	return true;
}

static bool parse_allocators(const char *text)
{
	ht_settings.libc_only = text && strcmp(text, "libc") == 0;
	return !text || ht_settings.libc_only || strcmp(text, "all") == 0;
}

static bool parse_sample(const char *text)
{
	ht_settings.sample_bytes = 0;
	return !text || ht_parse_sample_size(text, &ht_settings.sample_bytes);
}

static bool pattern_uses(const char *pattern, const char *variable)
{
	size_t length = strcspn(variable, "=");
	while (pattern && (pattern = strstr(pattern, "%q{"))) {
		pattern += strlen("%q{");
		if (strncmp(pattern, variable, length) == 0 && pattern[length] == '}')
			return true;
	}
	return false;
}

static bool is_read_by_writer(const char *variable)
{
	static const char *const prefixes[] = { "HEAPTRACE_", "DUMP_HEAPTRACK_OUTPUT=",
						"LD_LIBRARY_PATH=", "HOME=", "XDG_CACHE_HOME=" };
	for (size_t i = 0; i < HT_COUNT(prefixes); i++)
		if (starts_with(variable, prefixes[i]))
			return true;
	return false;
}

/* The writer gets only what it reads, so that the program's preloads and tunables stay out. */
static const char *copy_writer_environment(char *const *environment)
{
	static char *variables[MAX_WRITER_VARIABLES + 2];
	static char storage[32 << 10];
	const char *pattern = ht_find_variable(environment, "HEAPTRACE_OUTPUT");
	size_t count = 0, used = 0;

	variables[count++] = (char *)HT_RUN_MARKER_OFF;
	for (; environment && *environment; environment++) {
		const char *variable = *environment;
		if (!is_read_by_writer(variable) && !pattern_uses(pattern, variable))
			continue;
		size_t size = strlen(variable) + 1;
		if (count > MAX_WRITER_VARIABLES || size > sizeof(storage) - used)
			return "the HEAPTRACE_ variables are too many or too long";
		variables[count++] = memcpy(storage + used, variable, size);
		used += size;
	}
	variables[count] = NULL;
	ht_settings.writer_environment = variables;
	return NULL;
}

static const char *parse_pausing(const char *start, const char *signal_name)
{
	ht_settings.starts_paused = start && strcmp(start, "paused") == 0;
	if (start && !ht_settings.starts_paused && strcmp(start, "running") != 0)
		return "HEAPTRACE_START must be paused or running";
	ht_settings.toggle_signal = signal_name ? ht_parse_toggle_signal(signal_name) : 0;
	if (signal_name && !ht_settings.toggle_signal)
		return "HEAPTRACE_SIGNAL must be " HT_TOGGLE_SIGNAL_FORMS;
	return NULL;
}

/* `globs` has commas between them. */
static bool matches_any(const char *globs, const char *name)
{
	for (size_t length; *globs; globs += length + (globs[length] == ',')) {
		char glob[NAME_MAX + 1] = "";
		globs += strspn(globs, " ");
		length = strcspn(globs, ",");
		memcpy(glob, globs, length < sizeof(glob) ? length : 0);
		if (*glob && fnmatch(glob, name, 0) == 0)
			return true;
	}
	return false;
}

const char *ht_settings_read(char *const *environment, const char *program)
{
	const char *names = ht_find_variable(environment, HT_FOLLOW_NAMES_VARIABLE);
	ht_settings.quiet = is_on(environment, "HEAPTRACE_QUIET");
	ht_settings.follow = names || is_on(environment, "HEAPTRACE_FOLLOW");
	ht_settings.is_followed = names ? matches_any(names, program) : ht_settings.follow;
	ht_settings.pages = !is_off(environment, "HEAPTRACE_PAGES");
	ht_settings.may_patch = !is_off(environment, "HEAPTRACE_PATCH");
	if (!parse_unwind(ht_find_variable(environment, "HEAPTRACE_UNWIND")))
		return "HEAPTRACE_UNWIND must be fast, libunwind or verify";
	if (!parse_allocators(ht_find_variable(environment, "HEAPTRACE_ALLOCATORS")))
		return "HEAPTRACE_ALLOCATORS must be all or libc";
	if (!parse_sample(ht_find_variable(environment, "HEAPTRACE_SAMPLE")))
		return "HEAPTRACE_SAMPLE must be a number of bytes, such as 4096, 512K or 2M";
	const char *leaks = ht_find_variable(environment, HT_LEAKS_VARIABLE);
	if (!ht_parse_leaks_setting(leaks ? leaks : "auto", &ht_settings.leaks))
		return HT_LEAKS_VARIABLE " must be " HT_LEAKS_FORMS;
	const char *error = parse_pausing(ht_find_variable(environment, "HEAPTRACE_START"),
					  ht_find_variable(environment, "HEAPTRACE_SIGNAL"));
	return error ? error : copy_writer_environment(environment);
}
