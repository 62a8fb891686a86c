/*
 * Allocates 6,000 bytes from generated code. The shell command in argv[1] runs before that, and the
 * one in argv[2] afterwards. They find the code's address in $CODE and the map's name in $MAP.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/lib/check.h"

int main(int argc, char **argv)
{
#ifdef LIKE_PYTHON
	/* sub $8,%rsp; call *%rsi; add $8,%rsp; ret */
	static const unsigned char code[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd6,
					      0x48, 0x83, 0xc4, 8, 0xc3 };
#else
	/* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#endif
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(argc == 3 && page != MAP_FAILED);
	void *(*generated)(size_t, void *(*)(size_t)) = memcpy(page, code, sizeof(code));

	char text[64];
	snprintf(text, sizeof(text), "%lx", (unsigned long)page);
	setenv("CODE", text, 1);
	snprintf(text, sizeof(text), "/tmp/perf-%d.map", getpid());
	setenv("MAP", text, 1);
	puts(text);

	CHECK(system(argv[1]) == 0); /* NOLINT(cert-env33-c) */
	CHECK(generated(6000, malloc));
	usleep(*argv[2] ? 600000 : 0); /* Time for the writer to look for a name, and find none. */
	CHECK(system(argv[2]) == 0);   /* NOLINT(cert-env33-c) */
}
