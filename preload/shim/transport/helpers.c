#include "preload/shim/transport/helpers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/system.h"

static bool exists(const char *path)
{
	return ht_syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
}

bool ht_find_helper(const char *name, char path[static PATH_MAX])
{
	static char directory[PATH_MAX];
	Dl_info self;
	if (!dladdr(directory, &self) || !realpath(self.dli_fname, directory))
		return ht_join(path, PATH_MAX, "heaptrace/", name), false;
	char *file = strrchr(directory, '/');
	*file = '\0';

	/* In a build tree libtool keeps libraries in .libs, one level below programs. */
	const char *last = strrchr(directory, '/');
	if (last && strcmp(last, "/.libs") == 0 &&
	    (exists(ht_join(path, PATH_MAX, directory, "/", name)) ||
	     exists(ht_join(path, PATH_MAX, directory, "/../", name))))
		return true;
	return exists(ht_join(path, PATH_MAX, directory, "/heaptrace/", name));
}
