/*
 * Calls operator new and delete and the entry points of the allocator that -D names, all below
 * work(), releases everything, and prints how many blocks and bytes that was and their peak.
 */
#include <cerrno>
#include <cstring>
#include <dlfcn.h>
#include <new>

#include "tests/lib/check.h"

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>
#elif defined(MIMALLOC)
#include <mimalloc.h>
#elif defined(TBBMALLOC)
#include <tbb/scalable_allocator.h>
#endif

static size_t allocations, bytes, live, peak;

static void *got(void *block, size_t size, size_t replaced = 0)
{
	CHECK(block);
	KEEP(block);
	allocations++;
	bytes += size;
	live += size - replaced;
	peak = live > peak ? live : peak;
	return block;
}

static void *giving(void *block, size_t size)
{
	live -= size;
	return block;
}

#define BRIEFLY(call, size) giving(got(call, size), size)

static NOINLINE void use_operators()
{
	const std::align_val_t wide{ 256 };
	operator delete(BRIEFLY(operator new(11), 11));
	operator delete[](BRIEFLY(operator new[](12), 12));
	operator delete(BRIEFLY(operator new(13), 13), 13);
	operator delete[](BRIEFLY(operator new[](14), 14), 14);
	operator delete(BRIEFLY(operator new(15, std::nothrow), 15), std::nothrow);
	operator delete[](BRIEFLY(operator new[](16, std::nothrow), 16), std::nothrow);
	operator delete(BRIEFLY(operator new(256, wide), 256), wide);
	operator delete[](BRIEFLY(operator new[](512, wide), 512), 512, wide);
	operator delete(BRIEFLY(operator new(768, wide, std::nothrow), 768), wide, std::nothrow);
	free(BRIEFLY(strdup(program_invocation_name), strlen(program_invocation_name) + 1));
}

#if defined(JEMALLOC)
static NOINLINE void use_own_functions()
{
	dallocx(BRIEFLY(mallocx(21, MALLOCX_ZERO), 21), 0);
	sdallocx(BRIEFLY(mallocx(22, MALLOCX_ALIGN(64)), 22), 22, MALLOCX_ALIGN(64));
	void *block = got(mallocx(100, 0), 100);
	block = got(rallocx(block, 101, 0), 101, 100);
	CHECK(xallocx(block, 104, 0, 0) >= 104);
	got(block, 104, 101);
	CHECK(xallocx(block, 5000, 0, 0) < 5000);
	CHECK(xallocx(block, 8, 0, 0) > 100);
	block = got(rallocx(block, 300000, MALLOCX_ALIGN(1 << 16)), 300000, 104);
	block = got(rallocx(block, 900000, 0), 900000, 300000);
	dallocx(giving(block, 900000), 0);
}
#elif defined(TCMALLOC)
static NOINLINE void use_own_functions()
{
	tc_free(BRIEFLY(tc_malloc(21), 21));
	tc_free_sized(BRIEFLY(tc_calloc(2, 11), 22), 22);
	tc_cfree(BRIEFLY(tc_memalign(64, 23), 23));
	tc_delete(BRIEFLY(tc_new(24), 24));
	tc_deletearray_sized(BRIEFLY(tc_newarray(25), 25), 25);
	void *block;
	CHECK(tc_posix_memalign(&block, 3, 26) != 0);
	CHECK(tc_posix_memalign(&block, 64, 26) == 0);
	block = got(tc_realloc(got(block, 26), 900000), 900000, 26);
	CHECK(!tc_realloc(giving(block, 900000), 0));
}
#elif defined(MIMALLOC)
static NOINLINE void use_own_functions()
{
	volatile size_t too_much = (size_t)-1 / 2;
	mi_free(BRIEFLY(mi_malloc(21), 21));
	mi_free_size(BRIEFLY(mi_mallocn(2, 11), 22), 22);
	mi_free_aligned(BRIEFLY(mi_calloc_aligned(3, 9, 64), 27), 64);
	mi_free(BRIEFLY(mi_new_n(4, 7), 28));
	mi_free(BRIEFLY(mi_strndup("abcdefgh", 4), 5));
	static char path[4096];
	CHECK(mi_realpath("/", path));
	void *block = got(mi_zalloc(30), 30);
	block = got(mi_recalloc(block, 1000, 900), 900000, 30);
	CHECK(!mi_expand(block, 9000000));
	CHECK(mi_reallocarr(&block, 10, 10) == 0);
	got(block, 100, 900000);
	CHECK(!mi_reallocf(giving(block, 100), too_much));

	mi_heap_t *heap = mi_heap_new();
	for (int i = 0; i < 10; i++) {
		got(mi_heap_realloc(heap, got(mi_heap_malloc(heap, 40), 40), 400), 400, 40);
		got(mi_heap_malloc_aligned(heap, 600, 512), 600);
	}
	mi_heap_destroy(heap);
	live = 0;
}
#elif defined(TBBMALLOC)
static NOINLINE void use_own_functions()
{
	scalable_free(BRIEFLY(scalable_malloc(21), 21));
	scalable_free(BRIEFLY(scalable_calloc(2, 11), 22));
	void *block;
	CHECK(scalable_posix_memalign(&block, 3, 26) != 0);
	CHECK(scalable_posix_memalign(&block, 64, 26) == 0);
	block = got(scalable_realloc(got(block, 26), 900000), 900000, 26);
	CHECK(!scalable_realloc(giving(block, 900000), 0));
	scalable_aligned_free(BRIEFLY(scalable_aligned_malloc(23, 128), 23));
	block = got(scalable_aligned_realloc(nullptr, 24, 128), 24);
	CHECK(!scalable_aligned_realloc(giving(block, 24), 0, 128));
}
#else
static void use_own_functions()
{
}
#endif

static void *(*volatile stored_new)(size_t) = operator new;

extern "C" NOINLINE void work(void *(*found_new)(size_t))
{
	use_operators();
	use_own_functions();
	operator delete(BRIEFLY(stored_new(31), 31));
	operator delete(BRIEFLY(found_new(32), 32));
	KEEP(found_new);
}

static void *reserve;

static void give_up_reserve()
{
	operator delete(reserve);
	reserve = nullptr;
	std::set_new_handler(nullptr);
}

extern "C" NOINLINE void *set_aside()
{
	void *block = operator new(4321);
	KEEP(block);
	return block;
}

static void run_out_of_memory()
{
	volatile size_t too_much = (size_t)1 << 60;
	CHECK(!operator new(too_much, std::nothrow));
	reserve = set_aside();
	std::set_new_handler(give_up_reserve);
	try {
		void *block = operator new(too_much);
		CHECK(!block);
	} catch (const std::bad_alloc &) {
		CHECK(!reserve);
	}
}

extern "C" int run(bool may_throw)
{
#if defined(TBBMALLOC)
	scalable_free(scalable_malloc(1)); /* The first call has the loader allocate. */
#endif
	if (may_throw)
		run_out_of_memory();
	void *(*found_new)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "_Znwm");
	work(found_new);
	printf("%zu %zu %zu %zu\n", allocations, bytes, peak, live);
	return 0;
}

int main(int argc, char **)
{
	return run(argc > 1);
}
