/*
 * Asks the unwinder for the rules of some frames. One that it cannot learn still gets the right
 * stack, many times more slowly, so no recording shows the loss.
 * usage: unwind_rules UNWINDER
 */
#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>

#include "preload/shim/unwind/fast/unwinder.h"
#include "tests/lib/check.h"

static const struct ht_unwinder *unwinder;
static struct ht_frame_layout layout;

static const struct ht_code *find_code(uintptr_t address)
{
	static struct ht_code code;
	struct dl_find_object found;
	if (_dl_find_object((void *)address, &found) != 0)
		return NULL;
	code = (struct ht_code){ (uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
				 found.dlfo_eh_frame };
	return &code;
}

static bool is_readable(uintptr_t address)
{
	return address != 0;
}

static NOINLINE enum ht_rule_kind callers_kind(void)
{
	return unwinder->learn((uintptr_t)__builtin_return_address(0), &layout).kind;
}

static void handler(int number)
{
	(void)number;
	CHECK(unwinder->learn((uintptr_t)__builtin_return_address(0), &layout).kind ==
	      HT_RULE_SIGNAL);
}

static NOINLINE void growing_frame(size_t extra)
{
	KEEP(alloca(extra));
	CHECK(callers_kind() == HT_RULE_BP);
}

static NOINLINE void realigned_frame(size_t extra)
{
	_Alignas(256) char aligned[256];
	KEEP(aligned);
	KEEP(alloca(extra));
#ifdef __x86_64__
	CHECK(callers_kind() == HT_RULE_UNUSUAL && layout.load_count == 1);
#else
	CHECK(callers_kind() == HT_RULE_BP);
#endif
}

int main(int argc, char **argv)
{
	unwinder = dlsym(dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW), HT_UNWINDER_SYMBOL);
	CHECK(unwinder && unwinder->init(find_code, is_readable));
	growing_frame(argc);
	realigned_frame(argc);
	signal(SIGUSR1, handler);
	return raise(SIGUSR1);
}
