/*
 * Has an error of the loader unread, or holds its text. The dlopen that attaching injects must
 * disturb neither.
 * usage: pending_dlerror SCENARIO
 */
#include <dlfcn.h>

#include "tests/attach/handshake.h"

static void unread_error(void)
{
	CHECK(!dlopen("./absent.so", RTLD_NOW));
	echo_to_end();
	const char *text = dlerror();
	CHECK(text && strstr(text, "absent.so"));
}

static void held_error(void)
{
	CHECK(!dlopen("./absent.so", RTLD_NOW));
	const char *text = dlerror(), *copy = strdup(text);
	echo_to_end();
	CHECK(strcmp(text, copy) == 0 && !dlerror());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(unread_error),
		SCENARIO(held_error),
		{ NULL, NULL },
	};
	CHECK(argc == 2);
	return run_attachable(find_scenario(scenarios, argv[1])->run);
}
