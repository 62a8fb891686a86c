#include "common/symbols/worker_limits.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "common/symbols/elf/elf_file.h"

/* A sound file needs under a tenth of this time, and under a third of this memory. */
enum {
	TICK_MS = 50,
	BASE_MS = 4000,
	MS_PER_FILE_MIB = 250,
	MS_PER_ADDRESS = 20,
	BASE_BYTES = 512 << 20,
	BYTES_PER_FILE_BYTE = 16, /* Debug sections may be compressed. */
};

static struct ht_worker_progress *shared;
static uint64_t inherited_bytes, machine_bytes;
static _Atomic int32_t spent_ms; /* Beyond what addresses have earned. */

static uint64_t peak_resident_bytes(void)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_maxrss * 1024;
}

void ht_worker_limits_measure(void)
{
	shared->peak_resident_bytes = peak_resident_bytes() - inherited_bytes;
}

static _Noreturn void give_up(enum ht_worker_end reason)
{
	shared->end = reason;
	_exit(EXIT_FAILURE);
}

static void check_limits(int signal_number)
{
	(void)signal_number;
	uint64_t file_bytes = MIN(ht_elf_files_peak_bytes(), machine_bytes);
	spent_ms += TICK_MS;
	if ((uint64_t)spent_ms > BASE_MS + (file_bytes >> 20) * MS_PER_FILE_MIB)
		give_up(HT_WORKER_TOO_SLOW);
	ht_worker_limits_measure();
	if (shared->peak_resident_bytes >
	    MIN(BASE_BYTES + file_bytes * BYTES_PER_FILE_BYTE, machine_bytes / 4 * 3))
		give_up(HT_WORKER_TOO_LARGE);
}

void ht_worker_limits_start(struct ht_worker_progress *progress)
{
	shared = progress;
	inherited_bytes = peak_resident_bytes();
	machine_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

	sigaction(SIGPROF,
		  &(struct sigaction){ .sa_handler = check_limits, .sa_flags = SA_RESTART }, NULL);
	sigset_t others;
	sigfillset(&others);
	sigdelset(&others, SIGPROF);
	sigprocmask(SIG_SETMASK, &others, NULL);
	struct timeval tick = { 0, TICK_MS * 1000L };
	setitimer(ITIMER_PROF, &(struct itimerval){ tick, tick }, NULL);
}

void ht_worker_limits_count_address(void)
{
	int32_t spent = spent_ms; /* The signal handler can only raise it meanwhile. */
	if (spent)
		spent_ms -= MIN(spent, MS_PER_ADDRESS);
}
