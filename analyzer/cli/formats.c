#include "analyzer/cli/formats.h"

#include <fnmatch.h>

#define ADDRESS(name) &ht_##name##_format,
const struct ht_format *const ht_formats[] = { HT_FORMATS(ADDRESS) NULL };

const struct ht_format *ht_format_named(const char *name)
{
	for (const struct ht_format *const *format = ht_formats; *format; format++)
		if (!strcasecmp(name, (*format)->name))
			return *format;
	return NULL;
}

const struct ht_format *ht_format_for_file(const char *path)
{
	for (const struct ht_format *const *format = ht_formats; *format; format++) {
		HT_AUTO_FREE char *globs = ht_copy_string((*format)->file_names);
		char *rest = globs;
		for (const char *glob; (glob = strsep(&rest, " "));)
			if (*glob && !fnmatch(glob, ht_base_name(path), FNM_CASEFOLD))
				return *format;
	}
	return NULL;
}
