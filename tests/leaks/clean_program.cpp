// Frees all that it allocates, but has the runtime allocate for itself. An argument adds to that.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <iostream>
#include <locale>
#include <pwd.h>
#include <sstream>
#include <stdexcept>
#include <stdio_ext.h>
#include <thread>
#include <unistd.h>

static std::atomic<int> thrown;

static void throw_for_ever()
{
	for (;; thrown++)
		try {
			throw 1;
		} catch (int) {
		}
}

static ssize_t append_to_log(void *, const char *bytes, size_t size)
{
	return write(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600), bytes, size);
}

// From glibc 2.38, exit waits for every stream's lock. It flushes the newest stream first, and only
// after the exit handlers, so this one can wake a reader just in time.
static void write_at_the_very_end(int fd)
{
	static char buffer[BUFSIZ];
	FILE *stream = fdopen(fd, "w");
	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	fputc('.', stream);
}

int main(int argc, char **argv)
{
	setlocale(LC_ALL, "C.UTF-8");
	setenv("GREETING", "hello", true);
	getpwuid(0);
	std::ostringstream text;
	text.imbue(std::locale("C.UTF-8"));
	std::thread([&] { text << getenv("GREETING"); }).join();
	std::cout << text.str() << '\n';
	if (argc > 1 && !strcmp(argv[1], "threads")) {
		int ends[2];
		FILE *silent = pipe(ends) ? nullptr : fdopen(ends[0], "r");
		write_at_the_very_end(ends[1]);
		std::thread(throw_for_ever).detach();
		std::thread([=] { fgetc(silent); }).detach();
		// A buffer that the reader allocated while the process ends would stay live.
		while (thrown < 100 || !__fbufsize(silent))
			usleep(1000);
	} else if (argc > 1 && !strcmp(argv[1], "setenv")) {
		std::thread([] {
			for (;; thrown++)
				setenv("GREETING", "hello", true);
		}).detach();
		while (thrown < 100)
			usleep(1000);
	} else if (argc > 1) {
		fputs("once",
		      fopencookie(nullptr, "w", { nullptr, append_to_log, nullptr, nullptr }));
	}
}
