#include "preload/writer/output/pattern.h"

#include <string.h>
#include <sys/utsname.h>

#include "common/format/format.h"

static const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

/* *at is on the q of %q{NAME}, and is left on the closing brace. */
static struct ht_error *expand_variable(const char **at, struct ht_text *name)
{
	const char *end = (*at)[1] == '{' ? strchr(*at, '}') : NULL;
	if (!end)
		return ht_error_create("%%q in HEAPTRACE_OUTPUT needs a name, as in %%q{RANK}");
	HT_AUTO_FREE char *variable = strndup(*at + 2, (size_t)(end - *at - 2));
	if (!variable)
		return &ht_no_memory;
	const char *value = getenv(variable);
	if (!value)
		return ht_error_create("HEAPTRACE_OUTPUT uses %%q{%s}, which is not set", variable);
	ht_text_printf(name, "%s", value);
	*at = end;
	return NULL;
}

static struct ht_error *expand(const char *pattern, const struct ht_start *start,
			       struct ht_text *name)
{
	struct utsname system = { 0 };
	uname(&system);
	struct ht_error *error = NULL;
	for (const char *at = pattern; *at && !error; at++) {
		if (*at != '%' || *++at == '%')
			ht_text_append(name, at, 1);
		else if (*at == 'p')
			ht_text_printf(name, "%d", start->pid);
		else if (*at == 'h')
			ht_text_printf(name, "%s", system.nodename);
		else if (*at == 'n')
			ht_text_printf(name, "%s", start->program);
		else if (*at == 'q')
			error = expand_variable(&at, name);
		else
			return ht_error_create("HEAPTRACE_OUTPUT has an unknown %%%.1s; "
					       "use %%p, %%h, %%n, %%q{VAR} or %%%%",
					       at);
	}
	return error;
}

static struct ht_error *expand_like_heaptrack(const char *pattern, const struct ht_start *start,
					      struct ht_text *name)
{
	if (!strcmp(pattern, "-") || !strcmp(pattern, "stdout") || !strcmp(pattern, "stderr"))
		return ht_error_create(
			"DUMP_HEAPTRACK_OUTPUT=%s asks for the program's own stream; "
			"name a file",
			pattern);
	for (const char *mark; (mark = strstr(pattern, "$$")); pattern = mark + 2)
		ht_text_printf(name, "%.*s%d", (int)(mark - pattern), pattern, start->pid);
	ht_text_printf(name, "%s", pattern);
	return NULL;
}

struct ht_error *ht_expand_output_name(const struct ht_start *start, struct ht_text *name)
{
	const char *ours = setting("HEAPTRACE_OUTPUT"), *theirs = setting("DUMP_HEAPTRACK_OUTPUT");
	struct ht_error *error = !ours && theirs
					 ? expand_like_heaptrack(theirs, start, name)
					 : expand(ours ? ours : HT_DEFAULT_RECORDING, start, name);
	if (!error && name->failed)
		return &ht_no_memory;
	if (!error && !name->length)
		return ht_error_create("HEAPTRACE_OUTPUT comes to an empty name");
	return error;
}
