#include "common/symbols/dwarf/source_path.h"

#include <string.h>

#include "common/base/text.h"

/* In place; the result is never longer. Returns whether a `..` took a directory away. */
static bool simplify(char *path)
{
	bool went_up = false;
	char *root = path + (path[0] == '/');
	char *floor = root; /* What `..` cannot remove ends here. */
	char *out = root;
	for (const char *in = root; *in; in += strspn(in, "/")) {
		size_t length = strcspn(in, "/");
		bool is_up = length == 2 && in[0] == '.' && in[1] == '.';
		if (is_up && out > floor) {
			char *slash = memrchr(floor, '/', (size_t)(out - floor));
			out = slash ? slash : floor;
			went_up = true;
		} else if (length > 1 || (length == 1 && in[0] != '.')) {
			if (out > root)
				*out++ = '/';
			memmove(out, in, length);
			out += length;
			if (is_up)
				floor = out;
		}
		in += length;
	}
	*out = '\0';
	return went_up;
}

char *ht_source_path(const char *build_directory, const char *directory, const char *name)
{
	struct ht_text joined = { 0 };
	const char *parts[] = { build_directory, directory, name };
	for (size_t i = 0; i < HT_COUNT(parts); i++) {
		if (!parts[i] || !parts[i][0])
			continue;
		if (parts[i][0] == '/')
			joined.length = 0;
		ht_text_printf(&joined, "%s%s", joined.length ? "/" : "", parts[i]);
	}
	char *path = joined.length && !joined.failed ? strdup(joined.bytes) : NULL;

	/* `..` after a symbolic link is not the textual parent, so ask the kernel if that fails. */
	if (path && simplify(path) && path[0] == '/' && access(path, F_OK) != 0) {
		char *real_path = realpath(joined.bytes, NULL);
		if (real_path) {
			free(path);
			path = real_path;
		}
	}
	ht_text_deinit(&joined);
	return path;
}
