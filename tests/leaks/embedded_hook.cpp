// Has suppressions of its own, in the form that a -D option chooses. With -DLIBRARY it is only the
// function, and with none only the rest. Its argument says how it ends.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <memory>
#include <string>
#include <thread>
#include <unistd.h>

#define HOOK extern "C" __attribute__((used)) const char *__lsan_default_suppressions()
#define RULES "# Known.\nleak:known_leak\n"

#if defined(LITERAL)
HOOK
{
	return RULES;
}
#elif defined(ARRAY)
char rules[] = RULES;
HOOK
{
	return rules;
}
#elif defined(POINTER)
const char *rules = RULES;
HOOK
{
	return rules;
}
#elif defined(CONSTRUCTED)
static const auto rules = std::make_unique<std::string>(RULES);
HOOK
{
	puts("called"); // The program must not show this.
	fflush(stdout);
	return rules->c_str();
}
#elif defined(CRASHING)
HOOK
{
	abort();
}
#elif defined(BLOCKING)
HOOK
{
	for (;;)
		pause();
}
#endif

#ifndef LIBRARY
static void *volatile sink;

__attribute__((noinline)) void known_leak()
{
	sink = malloc(5000);
	sink = nullptr;
}

int main(int, char **argv)
{
	signal(SIGABRT, [](int) { _exit(creat("handled", 0600)); });
	signal(SIGCHLD, [](int) { _exit(1); });
	std::thread(known_leak).join();
	puts("ok");
	fflush(stdout);
	if (!strcmp(argv[1], "_exit"))
		_exit(0);
	if (!strcmp(argv[1], "signal"))
		raise(SIGKILL);
	if (!strcmp(argv[1], "exec"))
		execle("/bin/true", "true", nullptr, nullptr);
}
#endif
