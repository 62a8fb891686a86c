#include "common/symbols/elf/debuginfod.h"

#include <dlfcn.h>

/* Loaded on demand, since loading it and libcurl takes longer than naming most programs. */
#define CLIENT_LIBRARY "libdebuginfod.so.1"

static void *client_function(const char *name)
{
	void *library = dlopen(CLIENT_LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (!library)
		return NULL;
	void *function = dlsym(library, name);
	dlclose(library);
	return function;
}

struct ht_error *ht_debuginfod_check(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (!urls || !urls[0])
		return ht_error_create("no debuginfod server is named: set DEBUGINFOD_URLS");
	if (!client_function("debuginfod_begin"))
		return ht_error_create("cannot load " CLIENT_LIBRARY ": install libdebuginfod1 "
				       "(Debian) or elfutils-debuginfod-client");
	return NULL;
}

char *ht_debuginfod_fetch(struct ht_bytes build_id, enum ht_debuginfod_kind kind)
{
	void *(*begin)(void) = client_function("debuginfod_begin");
	void (*end)(void *) = client_function("debuginfod_end");
	int (*find)(void *, const unsigned char *, int, char **) =
		client_function(kind == HT_DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
								 : "debuginfod_find_debuginfo");
	void *client = begin && end && find ? begin() : NULL;
	if (!client)
		return NULL;
	char *path = NULL;
	HT_AUTO_CLOSE int fd = find(client, build_id.data, (int)build_id.size, &path);
	end(client);
	return fd < 0 ? NULL : path;
}
