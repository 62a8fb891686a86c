#include "preload/writer/output/file_names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"

#define EXTENSION ".zst"
#define PART_INFIX "part"

bool ht_format_path(char path[static PATH_MAX], const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int length = vsnprintf(path, PATH_MAX, format, args);
	va_end(args);
	errno = ENAMETOOLONG;
	return length >= 0 && length < PATH_MAX;
}

bool ht_name_variant(char path[static PATH_MAX], const char *base, const char *infix)
{
	size_t length = strlen(base), extension = strlen(EXTENSION);
	if (length > extension && strcmp(base + length - extension, EXTENSION) == 0)
		length -= extension;
	return ht_format_path(path, "%.*s.%s%s", (int)length, base, infix, base + length);
}

const char *ht_directory_of(const char *path, char buffer[static PATH_MAX])
{
	ht_format_path(buffer, "%s", path);
	return dirname(buffer);
}

bool ht_name_part(char path[static PATH_MAX], const char *base, uint64_t number)
{
	char infix[32];
	snprintf(infix, sizeof(infix), PART_INFIX "%06" PRIu64, number);
	return ht_name_variant(path, base, infix);
}

uint64_t ht_highest_part_name(const char *base)
{
	char buffer[PATH_MAX];
	DIR *directory = opendir(ht_directory_of(base, buffer));
	if (!directory)
		return 0;
	uint64_t highest = 0;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		const char *infix = entry->d_name;
		while ((infix = strstr(infix, "." PART_INFIX))) {
			infix += strlen("." PART_INFIX);
			uint64_t number = strtoull(infix, NULL, 10);
			if (number > highest && number < UINT32_MAX &&
			    ht_name_part(buffer, ht_base_name(base), number) &&
			    strcmp(buffer, entry->d_name) == 0)
				highest = number;
		}
	}
	closedir(directory);
	return highest;
}

bool ht_move_to_vacant(const char *from, const char *to)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return true;
	/* gVisor's overlay also gives EEXIST for a name that has been vacated. */
	if (errno != EINVAL && errno != ENOSYS && errno != EEXIST)
		return false;
	struct stat status;
	if (lstat(to, &status) != 0)
		return rename(from, to) == 0;
	errno = EEXIST;
	return false;
}
