// build: g++ $FLAGS "$SOURCE" -o cxx_exceptions
// expect: 250 calls of 110 bytes in marked_site

/*
 * Throws and longjmps through frames that have just allocated (200 calls), then lets a new_handler
 * allocate and throw out of a failing operator new (50 calls). Every destructor must run, every
 * exception object must die, and failed requests must not be counted.
 */
#include <csetjmp>
#include <cstdint>
#include <new>

#define MARKED_SIZE 110
#include "tests/lib/check.h"

static int guards_run, errors_alive;
static std::jmp_buf landing;
struct DestructorCounter {
	~DestructorCounter()
	{
		guards_run++;
	}
};
struct CountedError {
	CountedError()
	{
		errors_alive++;
	}
	CountedError(const CountedError &)
	{
		errors_alive++;
	}
	~CountedError()
	{
		errors_alive--;
	}
};

__attribute__((noinline)) static void dive_and_throw(int depth)
{
	DestructorCounter g;
	if (depth > 0) {
		dive_and_throw(depth - 1);
		return;
	}
	free(marked_site());
	throw CountedError();
}

__attribute__((noinline)) static void dive_and_jump(int depth)
{
	if (depth > 0)
		dive_and_jump(depth - 1);
	else
		free(marked_site());
	if (depth == 0)
		std::longjmp(landing, 1);
	__asm__ volatile("" ::: "memory");
}

int main()
{
	for (volatile int i = 0; i < 100; i = i + 1) {
		try {
			dive_and_throw(4);
		} catch (const CountedError &) {
		}
		if (!setjmp(landing))
			dive_and_jump(4);
	}
	CHECK(guards_run == 500 && errors_alive == 0);

	std::set_new_handler([] {
		free(marked_site());
		throw std::bad_alloc();
	});
	volatile size_t too_much = SIZE_MAX / 2 - 4096;
	int refused = 0;
	for (int i = 0; i < 50; i++) {
		try {
			void *volatile p = ::operator new(too_much);
			::operator delete(p);
		} catch (const std::bad_alloc &) {
			refused++;
		}
	}
	CHECK(refused == 50 && calls == 250);
	puts("ok");
}
