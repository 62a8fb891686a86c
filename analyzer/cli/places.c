#include "analyzer/cli/places.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "analyzer/base/alloc.h"
#include "common/symbols/elf/debuginfod.h"

static void append(char ***list, const char *path)
{
	size_t count = 0;
	while (*list && (*list)[count])
		count++;
	char **grown = reallocarray(*list, count + 2, sizeof(*grown));
	ht_must(grown);
	grown[count] = ht_copy_string(path);
	grown[count + 1] = NULL;
	*list = grown;
}

struct ht_error *ht_parse_places(struct ht_analyzer_options *options, void *field,
				 const char *value)
{
	(void)options;
	/* A path may itself hold a colon. */
	const char *separators = access(value, F_OK) == 0 ? "" : ":";
	HT_AUTO_FREE char *copy = ht_copy_string(value);
	char *rest = copy;
	for (const char *path; (path = strsep(&rest, separators));)
		if (*path)
			append(field, path);
	return value[strspn(value, ":")] ? NULL : ht_error_create("expected a path");
}

struct ht_error *ht_parse_sysroot(struct ht_analyzer_options *options, void *field,
				  const char *value)
{
	(void)options;
	*(const char **)field = value;
	return *value ? NULL : ht_error_create("expected a directory");
}

static struct ht_error *check_list(const char *option, const char *const *list)
{
	for (; list && *list; list++)
		if (access(*list, F_OK) != 0)
			return ht_error_from_errno(errno, "%s: cannot search %s", option, *list);
	return NULL;
}

struct ht_error *ht_places_check(const struct ht_symbol_search *search)
{
	struct stat root;
	if (search->sysroot && (stat(search->sysroot, &root) != 0 || !S_ISDIR(root.st_mode)))
		return ht_error_create("--sysroot: %s is not a directory", search->sysroot);
	struct ht_error *error = check_list("--debug-paths", search->debug_paths);
	if (!error)
		error = check_list("--extra-paths", search->extra_paths);
	return error || !search->use_debuginfod ? error : ht_debuginfod_check();
}

static void free_list(const char *const *list)
{
	for (size_t i = 0; list && list[i]; i++)
		free((void *)list[i]);
	free((void *)list);
}

void ht_places_deinit(struct ht_symbol_search *search)
{
	free_list(search->debug_paths);
	free_list(search->extra_paths);
}
