// build: gcc $FLAGS "$SOURCE" -o jit_frames
// expect: 100 calls of 119 bytes in marked_site

/*
 * Calls marked_site from generated code with no unwind information while the frame pointer
 * holds, in turn: a frame that links to itself, a page that is unmapped half way through, null, a
 * small integer and a PROT_NONE page. The stack may stop at the stub; nothing may crash and errno
 * must survive. With any argument the page stays mapped.
 */
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define MARKED_SIZE 119
#include "tests/lib/check.h"

#ifdef __x86_64__
#define RETURN_OFFSET 6
static const unsigned char stub_code[] = {
	0x55,		  /* push rbp     */
	0x48, 0x89, 0xf5, /* mov rbp, rsi */
	0xff, 0xd7,	  /* call rdi     */
	0x5d,		  /* pop rbp      */
	0xc3,		  /* ret          */
};
#else
#define RETURN_OFFSET 12
static const uint32_t stub_code[] = {
	0xa9bf7bfd, /* stp x29, x30, [sp, -16]! */
	0xaa0103fd, /* mov x29, x1              */
	0xd63f0000, /* blr x0                   */
	0xa8c17bfd, /* ldp x29, x30, [sp], 16   */
	0xd65f03c0, /* ret                      */
};
#endif

static void *page(int prot)
{
	void *p = mmap(NULL, 4096, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(p != MAP_FAILED);
	return p;
}

int main(int argc, char **argv)
{
	(void)argv;
	volatile int *err = &errno;
	int errno_changed = 0;
	unsigned char *code = page(PROT_READ | PROT_WRITE);
	memcpy(code, stub_code, sizeof stub_code);
	__builtin___clear_cache((char *)code, (char *)code + sizeof stub_code);
	CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
	void *(*stub)(void *(*)(void), void *) =
		(void *(*)(void *(*)(void), void *))(uintptr_t)code;

	void *loop[2] = { loop, code + RETURN_OFFSET };
	void *doomed = page(PROT_READ | PROT_WRITE);
	void *frame_pointers[5] = { loop, doomed, NULL, (void *)24, page(PROT_NONE) };
	for (int round = 0; round < 20; round++) {
		if (round == 10 && argc == 1)
			CHECK(munmap(doomed, 4096) == 0);
		for (int i = 0; i < 5; i++) {
			*err = EDOM;
			free(stub(marked_site, frame_pointers[i]));
			errno_changed += *err != EDOM;
		}
	}
	CHECK(errno_changed == 0);
	CHECK(calls == 100);
	puts("ok");
	return 0;
}
