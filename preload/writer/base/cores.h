/* How many cores there are to share with the program. */
#pragma once

#include <sched.h>

/* The writer has inherited the program's affinity. */
static inline unsigned ht_usable_cores(void)
{
	cpu_set_t cores;
	return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores)
								: CPU_SETSIZE;
}
