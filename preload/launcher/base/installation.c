#include "preload/launcher/base/installation.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"

#define SHIM "libheaptrace.so"
#define WRITER "heaptrace-writer"
#define ANALYZER "heaptrace-analyze"

static struct ht_error *find_own_directory(char directory[PATH_MAX])
{
	if (!realpath("/proc/self/exe", directory))
		return ht_error_from_errno(errno,
					   "/proc must be mounted: cannot read /proc/self/exe");
	*strrchr(directory, '/') = '\0';
	return NULL;
}

static char *existing_file(const char *directory, const char *relative, const char *name)
{
	char path[PATH_MAX];
	/* realpath would check `..` with faccessat2, which old container profiles refuse. */
	const char *end = directory + strlen(directory);
	for (; end > directory && strncmp(relative, "../", 3) == 0; relative += 3)
		end = memrchr(directory, '/', (size_t)(end - directory));
	int length = snprintf(path, sizeof(path), "%.*s/%s/%s", (int)(end - directory), directory,
			      relative, name);
	return length < (int)sizeof(path) ? realpath(path, NULL) : NULL;
}

/* The relative path from one absolute directory to another, such as "../lib". */
static void append_relative_path(struct ht_text *relative, const char *from, const char *to)
{
	bool shared = true;
	for (size_t length; *(from += strspn(from, "/")); from += length) {
		length = strcspn(from, "/");
		to += strspn(to, "/");
		shared = shared && strcspn(to, "/") == length && memcmp(from, to, length) == 0;
		if (shared)
			to += length;
		else
			ht_text_printf(relative, "../");
	}
	ht_text_printf(relative, "%s", to);
}

struct ht_error *ht_find_shim(char **ret)
{
	char directory[PATH_MAX];
	struct ht_error *error = find_own_directory(directory);
	if (error)
		return error;
	struct ht_text relative = { 0 };
	append_relative_path(&relative, BINDIR, LIBDIR);
	HT_AUTO_FREE char *libdir = relative.bytes;
	if (relative.failed)
		return &ht_no_memory;
	*ret = existing_file(directory, ".libs", SHIM); /* A build tree. */
	if (!*ret)
		*ret = existing_file(directory, libdir, SHIM);
	if (*ret)
		return NULL;
	return ht_error_create("%s/%s/" SHIM
			       " is missing: install heaptrace again, or copy its bin "
			       "and lib directories together",
			       directory, libdir);
}

struct ht_error *ht_find_writer(char **ret)
{
	HT_AUTO_FREE char *directory = NULL;
	struct ht_error *error = ht_find_shim(&directory);
	if (error || !directory)
		return error;
	*strrchr(directory, '/') = '\0';
	const char *relative = strcmp(basename(directory), ".libs") == 0 ? ".." : PACKAGE_TARNAME;
	*ret = existing_file(directory, relative, WRITER);
	if (*ret)
		return NULL;
	return ht_error_create("%s/%s/" WRITER " is missing: install heaptrace again", directory,
			       relative);
}

struct ht_error *ht_find_analyzer(char **ret)
{
	char directory[PATH_MAX];
	struct ht_error *error = find_own_directory(directory);
	if (error)
		return error;
	*ret = existing_file(directory, ".", ANALYZER);
	if (*ret)
		return NULL;
	return ht_error_create("%s/" ANALYZER " is missing: install heaptrace again", directory);
}

char *ht_analyzer_command(void)
{
	char *ours = NULL;
	ht_error_destroy(ht_find_analyzer(&ours));
	HT_AUTO_FREE char *found = ht_find_in_path(ANALYZER);
	HT_AUTO_FREE char *resolved = found ? realpath(found, NULL) : NULL;
	if (ours && !(resolved && strcmp(resolved, ours) == 0))
		return ours;
	free(ours);
	return strdup(ANALYZER);
}

char *ht_find_in_path(const char *command)
{
	if (strchr(command, '/'))
		return strdup(command);
	const char *list = getenv("PATH");
	for (list = list ? list : "/bin:/usr/bin";; list++) {
		int length = (int)strcspn(list, ":");
		char *path;
		if (asprintf(&path, "%.*s%s/%s", length, list, length ? "" : ".", command) < 0)
			return NULL;
		struct stat status;
		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
			return path;
		free(path);
		list += length;
		if (!*list)
			return NULL;
	}
}
