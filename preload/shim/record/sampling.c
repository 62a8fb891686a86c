#include "preload/shim/record/sampling.h"

#include <math.h>
#include <sys/single_threaded.h>
#include <time.h>

#include "preload/shim/base/settings.h"

static _Atomic uint64_t draws; /* The state of the generator, which all threads share. */

/* SplitMix64. */
static uint64_t next_random(void)
{
	uint64_t mixed = __libc_single_threaded
				 ? ht_increment_alone(&draws)
				 : atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed);
	mixed *= 0x9e3779b97f4a7c15u;
	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
	return mixed ^ mixed >> 31;
}

/* -ln(value / 2^64), by the series for artanh; linking libm would change the program's lookups. */
static double negative_log(uint64_t value)
{
	int halvings = __builtin_clzll(value);
	/* Between sqrt(1/2) and sqrt(2), where five terms give nine digits. */
	double fraction = (double)(int64_t)(value << halvings >> 1) * (0x1p-63 * M_SQRT2);
	double ratio = (1 - fraction) / (1 + fraction), square = ratio * ratio;
	double rest = 1.0 / 5 + square * (1.0 / 7 + square * (1.0 / 9));
	return (halvings + 0.5) * M_LN2 + 2 * ratio * (1 + square * (1.0 / 3 + square * rest));
}

static int64_t draw_distance(void)
{
	/* Rounding up keeps the chance for n bytes at exactly 1 - exp(-n / mean). */
	return (int64_t)(negative_log(next_random() | 1) * (double)ht_settings.sample_bytes) + 1;
}

bool ht_sampling_take(uintptr_t block, size_t size)
{
	if (!ht_self.has_distance) {
		ht_self.has_distance = true;
		ht_self.bytes_until_sample = draw_distance();
		if (ht_sampling_skips(size))
			return false;
	}
	ht_self.bytes_until_sample = draw_distance();
	if (!ht_sample_set_add(block))
		return false;
	ht_self.last_sample = block;
	return true;
}

void ht_sampling_reset_thread(void)
{
	ht_self.has_distance = false;
	ht_self.bytes_until_sample = 0;
}

void ht_sampling_reset(void)
{
	struct timespec now = { 0 };
	ht_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	draws = (uint64_t)ht_syscall(SYS_gettid) << 32 ^ (uint64_t)now.tv_nsec;
	ht_sampling_reset_thread();
	ht_sample_set_clear();
}
