#include "preload/writer/base/staffing.h"

#include <sys/param.h>

#include "common/base/size.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"

enum {
	MOST_BY_DEFAULT = 16, /* With more, the stages that one thread must do set the pace. */
	/* By default, each thread needs this much of each limit. */
	CORES_FOR_THREAD = 2,
	TASKS_FOR_THREAD = 64,
	ADDRESS_BYTES_FOR_THREAD = 256 << 20,

	MOST_MATCHERS = 8,
	PERIOD_NS = 20 * HT_NS_PER_MS,
	/* Of the time that is spent in drains. Halving at most doubles it, so nothing flutters. */
	BUSY_PERCENT = 70,
	IDLE_PERCENT = 20
};

/* The shares follow what the stages cost on parallel programs. */
struct ht_roles ht_roles_for(unsigned threads)
{
	struct ht_roles roles = { .packers = (threads + 1) / 4 };
	unsigned workers = threads - 1 - roles.packers;
	for (unsigned count = 1; count <= MIN(workers / 2, MOST_MATCHERS); count *= 2)
		roles.matchers = count;
	roles.resolvers = workers >= 3;
	roles.decoders = workers - roles.resolvers - roles.matchers;
	return roles;
}

unsigned ht_affordable_threads(struct ht_shared_limits limits)
{
	uint64_t most = MIN(limits.cores / CORES_FOR_THREAD, MOST_BY_DEFAULT);
	most = MIN(most, limits.tasks / TASKS_FOR_THREAD);
	most = MIN(most, limits.address_bytes / ADDRESS_BYTES_FOR_THREAD);
	return (unsigned)MAX(most, 1);
}

struct ht_staffing ht_staffing_start(const char *wanted, unsigned affordable)
{
	struct ht_size count = { 0 };
	if (wanted && *wanted &&
	    (!ht_parse_size(wanted, HT_KILO_DECIMAL, &count) || count.has_byte_unit ||
	     count.has_fraction || count.value > HT_MAX_WRITER_THREADS))
		ht_fail(ht_error_create("HEAPTRACE_WRITER_THREADS must be a number from 1 to %d, "
					"or 0 to let heaptrace choose",
					HT_MAX_WRITER_THREADS));
	unsigned fixed = (unsigned)count.value;
	return (struct ht_staffing){ .threads = fixed ? fixed : 1,
				     .least = fixed ? fixed : 1,
				     .most = fixed ? fixed : affordable };
}

void ht_staffing_note_drain(struct ht_staffing *staffing, uint64_t start_ns, uint64_t end_ns)
{
	if (!staffing->period_start_ns)
		staffing->period_start_ns = start_ns;
	staffing->busy_ns += end_ns - start_ns;
	uint64_t period_ns = end_ns - staffing->period_start_ns;
	if (period_ns < PERIOD_NS)
		return;
	uint64_t percent = 100 * staffing->busy_ns / period_ns;
	if (percent >= BUSY_PERCENT)
		staffing->threads = MIN(2 * staffing->threads, staffing->most);
	else if (percent < IDLE_PERCENT)
		staffing->threads = MAX(staffing->threads / 2, staffing->least);
	staffing->period_start_ns = end_ns;
	staffing->busy_ns = 0;
}
