/* With LIBRARY, a library to build without unwind tables. Otherwise a program that calls it. */
#ifdef LIBRARY
/* It leaves no frame pointer that an unwinder could fall back on. */
void *call_blindly(void *(*function)(void))
{
#ifdef __x86_64__
	__asm__ volatile("xor %%ebp, %%ebp" : : : "rbp");
#else
	__asm__ volatile("mov x29, 0");
#endif
	void *volatile block = function();
	return block;
}
#else
#define MARKED_SIZE 100
#include "tests/lib/check.h"

void *call_blindly(void *(*function)(void));

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	KEEP(call_blindly(marked_site));
	for (int i = atoi(argv[1]); i > 0; i--)
		KEEP(marked_site());
}
#endif
