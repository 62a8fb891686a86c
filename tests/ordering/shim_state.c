/* Scenarios for what the shim's threads share among themselves. */
#include "tests/ordering/prelude.h"

#include "preload/shim/allocators/muting.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/sample_set.h"
#include "tests/ordering/weak_memory.h"

static void do_nothing(void)
{
}

/* The set of samples gets its first table while another thread releases a block. */

enum {
	SAMPLE = 0x1000,
	TWIN = SAMPLE + 8, /* It has the same bit in the filter. */
	STRANGER = 0x2000
};

static void add_sample(void)
{
	ht_sample_set_add(SAMPLE);
}

static void release_stranger(void)
{
	expect(!ht_may_be_sampled(STRANGER), "a bit of the filter is set for no sample");
}

static void check_sample(void)
{
	expect(ht_may_be_sampled(SAMPLE) && ht_sample_set_remove(SAMPLE), "a sample is lost");
}

SCENARIO(new_table, 4, do_nothing, { add_sample, release_stranger }, check_sample);

/* One thread clears a bit of the filter while another needs it. */

static void add_twin(void)
{
	ht_sample_set_add(TWIN);
}

static void remove_twin(void)
{
	expect(ht_sample_set_remove(TWIN), "a sample is lost");
}

SCENARIO(shared_bit, 4, add_twin, { add_sample, remove_twin }, check_sample);

/* One thread starts a session, one pauses it, and a hook looks at the mode. */

static void start(void)
{
	ht_session.pid = 1;
	ht_session.state = HT_SESSION_RUNNING;
	ht_session_publish_modes();
}

static void pause_session(void)
{
	ht_session.is_paused = true;
	ht_session_publish_modes();
}

static void run_hook(void)
{
	if (ht_mode(&ht_process.release_mode) == HT_MODE_ALL)
		expect(ht_session.pid == 1, "a hook sees a mode without its session");
}

static void check_modes(void)
{
	expect(ht_process.alloc_mode == HT_MODE_OFF && ht_process.release_mode == HT_MODE_ALL,
	       "a mode stays out of date");
}

SCENARIO(modes, 3, do_nothing, { start, pause_session, run_hook }, check_modes);

/* An attach puts a wrapper around malloc while another thread calls it. */

static void *plain_malloc(size_t size)
{
	return (void *)size;
}

static void prepare_malloc(void)
{
	ht_real.malloc = plain_malloc;
	allow_races(&ht_real.malloc, sizeof(ht_real.malloc));
}

static void call_malloc(void)
{
	expect(ht_real.malloc(1) == (void *)1, "the call goes astray");
}

SCENARIO(wrapping, 4, prepare_malloc, { ht_mute_hooks_below_malloc, call_malloc }, call_malloc);

/* Private memory is listed where shared memory was, while a detach forgets all shared memory. */

static uintptr_t mapped;

static void use_first_entry(void)
{
	ht_process.is_initialized = true;
	ht_own_memory_add_shared(1, 1);
	ht_own_memory_forget_shared();
}

static void map_privately(void)
{
	mapped = (uintptr_t)ht_map(1);
}

static void note_if_mapped(uintptr_t start, size_t size)
{
	if (start == mapped && size == 1)
		mapped = 0;
}

static void check_listed(void)
{
	ht_own_memory_visit(note_if_mapped);
	expect(!mapped, "private memory is forgotten");
}

SCENARIO(own_memory, 4, use_first_entry, { map_privately, ht_own_memory_forget_shared },
	 check_listed);
