#include "common/proc/stat.h"

#include <string.h>

#include "common/base/compiler.h"

char ht_proc_stat_state(int directory, const char *path)
{
	/*
	 * The line is "PID (NAME) STATE" and then numbers. The name has under 64 bytes, which may
	 * be spaces, newlines or parentheses, so only the last parenthesis surely ends it.
	 */
	char text[128];
	ht_proc_read_value(directory, path, text, sizeof(text));
	const char *name_end = strrchr(text, ')');
	return name_end && name_end[1] == ' ' && name_end[2] ? name_end[2] : 'X';
}

uint64_t ht_proc_stat_start_ticks(int directory, const char *path)
{
	enum {
		SPACES_AFTER_NAME = 20
	};
	char text[640];
	ht_proc_read_value(directory, path, text, sizeof(text));
	const char *at = strrchr(text, ')');
	for (int i = 0; at && i < SPACES_AFTER_NAME; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

struct ht_proc_statm ht_proc_statm_read(int fd)
{
	enum {
		RESIDENT = 1,
		SHARED = 2,
		DATA = 5
	};
	char text[160], *rest = text;
	ssize_t size = pread(fd, text, sizeof(text) - 1, 0);
	text[size > 0 ? size : 0] = '\0';
	uint64_t fields[DATA + 1];
	for (size_t i = 0; i < HT_COUNT(fields); i++)
		fields[i] = strtoull(rest, &rest, 10);
	return (struct ht_proc_statm){ fields[RESIDENT], fields[SHARED], fields[DATA] };
}
