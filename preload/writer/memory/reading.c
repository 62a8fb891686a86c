#include "preload/writer/memory/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "common/proc/pagemap.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/process.h"

#define NOT_COUNTED UINT64_MAX

enum {
	PAGES_PER_READ = 2048,
	/* A limit is needed because sanitizers and virtual machines reserve terabytes. */
	PAGES_PER_READING = 32 << 20
};

static int open_part(struct ht_reading_job *reading, int proc_fd, const char *name)
{
	int fd = openat(proc_fd, name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		reading->open_errno = proc_fd < 0 ? ENOENT : errno;
	return fd;
}

void ht_reading_init(struct ht_reading_job *reading, int proc_fd)
{
	static char
		smaps_buffer[4096]; /* The most that the kernel gives at once. stdio takes 1 KiB. */
	int maps_fd = open_part(reading, proc_fd, "maps");
	int smaps_fd = open_part(reading, proc_fd, "smaps");
	reading->maps_file = maps_fd < 0 ? NULL : fdopen(maps_fd, "r");
	reading->smaps_file = smaps_fd < 0 ? NULL : fdopen(smaps_fd, "r");
	if (reading->smaps_file)
		setvbuf(reading->smaps_file, smaps_buffer, _IOFBF, sizeof(smaps_buffer));
	reading->pagemap_fd = open_part(reading, proc_fd, "pagemap");
	reading->page_size = (uint64_t)getpagesize();
}

/* Reads the states of the pages from `first`, at most up to `end`. Returns how many. */
static size_t read_states(struct ht_reading_job *reading, uint64_t first, uint64_t end,
			  uint64_t states[static PAGES_PER_READ])
{
	size_t wanted = MIN(MIN(end - first, PAGES_PER_READ), reading->pages_left);
	ssize_t size = pread(reading->pagemap_fd, states, wanted * sizeof(*states),
			     (off_t)(first * sizeof(*states)));
	size_t count = size > 0 ? (size_t)size / sizeof(*states) : 0;
	reading->pages_left -= count;
	return count;
}

/* Bytes in present pages. The kernel's page of zeros is among the shared, but is not resident. */
struct present_bytes {
	uint64_t exclusive;
	uint64_t shared;
};

static bool count_present(struct ht_reading_job *reading, uint64_t start, uint64_t end,
			  struct present_bytes *ret)
{
	uint64_t states[PAGES_PER_READ];
	end /= reading->page_size;
	for (uint64_t page = start / reading->page_size, count; page < end; page += count) {
		if (!(count = read_states(reading, page, end, states)))
			return false;
		for (size_t i = 0; i < count; i++)
			if (states[i] & HT_PAGE_IS_PRESENT)
				*(states[i] & HT_PAGE_IS_EXCLUSIVE ? &ret->exclusive
								   : &ret->shared) +=
					reading->page_size;
	}
	return true;
}

/* How many of the mapping's resident bytes are shared. If it is too large to read, all may be. */
static uint64_t shared_resident(struct ht_reading_job *reading, const struct ht_maps_entry *entry)
{
	struct present_bytes whole = { 0 };
	if ((entry->end - entry->start) / reading->page_size <= reading->pages_left / 2)
		count_present(reading, entry->start, entry->end, &whole);
	return entry->resident - MIN(whole.exclusive, entry->resident);
}

/*
 * The kernel joins neighbouring mappings, so smaps may have one figure for several pieces. All but
 * the largest are counted in pagemap, and the largest gets the rest. If pagemap cannot be read, the
 * rest goes to no piece, and shows as the remainder.
 */
static void divide_resident(struct ht_reading_job *reading, size_t first,
			    const struct ht_maps_entry *entry)
{
	struct ht_reading_piece *pieces = reading->pieces.items + first, *largest = pieces;
	size_t count = reading->pieces.count - first;
	for (size_t i = 1; i < count; i++)
		if (pieces[i].end - pieces[i].start > largest->end - largest->start)
			largest = &pieces[i];

	uint64_t left = entry->resident, shared_left = NOT_COUNTED;
	for (struct ht_reading_piece *piece = pieces; piece < pieces + count && left; piece++) {
		if (piece == largest)
			continue;
		bool is_counted = true;
		struct present_bytes present = { 0 };
		if (entry->resident == entry->end - entry->start)
			present.exclusive = piece->end - piece->start;
		else
			is_counted = count_present(reading, piece->start, piece->end, &present);
		if (present.shared && shared_left == NOT_COUNTED)
			shared_left = shared_resident(reading, entry);
		present.shared = MIN(present.shared, shared_left);
		shared_left -= present.shared;
		piece->resident = MIN(present.exclusive + present.shared, left);
		left -= piece->resident;
		if (!is_counted)
			return;
	}
	largest->resident = MIN(left, largest->end - largest->start);
}

static void cut_into_pieces(struct ht_reading_job *reading)
{
	size_t next = 0;
	for (uint32_t index = 0; index < reading->maps.entries.count; index++) {
		const struct ht_maps_entry *entry = &reading->maps.entries.items[index];
		size_t first = reading->pieces.count;
		for (uint64_t at = entry->start; at < entry->end;) {
			while (next < reading->known.count && reading->known.items[next].end <= at)
				next++;
			struct ht_reading_piece piece = { at, entry->end, 0, HT_NO_AREA, index };
			if (next < reading->known.count) {
				const struct ht_reading_piece *known = &reading->known.items[next];
				bool is_known = known->start <= at;
				piece.area = is_known ? known->area : HT_NO_AREA;
				piece.end = MIN(piece.end, is_known ? known->end : known->start);
			}
			ht_check_memory(ht_array_push(&reading->pieces, piece));
			at = piece.end;
		}
		divide_resident(reading, first, entry);
	}
}

static void probe_stack(struct ht_reading_job *reading, struct ht_stack_probe *probe)
{
	uint64_t states[PAGES_PER_READ];
	uint64_t end = howmany(probe->high, reading->page_size);
	for (uint64_t page = probe->low / reading->page_size, count;
	     page < end && (count = read_states(reading, page, end, states)); page += count) {
		for (size_t i = 0; i < count; i++) {
			if (!ht_page_is_touched(states[i]))
				continue;
			uint64_t lowest = (page + i) * reading->page_size;
			probe->used = probe->high - MAX(lowest, probe->low);
			uint64_t huge_page = ht_huge_page_bytes(reading->page_size);
			probe->may_overstate = lowest % huge_page == 0 && probe->used >= huge_page;
			return;
		}
	}
}

void ht_reading_probe_stack(const struct ht_reading_job *reading, struct ht_stack_probe *probe)
{
	struct ht_reading_job own = { .pagemap_fd = reading->pagemap_fd,
				      .page_size = reading->page_size,
				      .pages_left = PAGES_PER_READING };
	probe_stack(&own, probe);
}

static void find_process_stack(const struct ht_maps *maps, struct ht_stack_probe *probe)
{
	for (size_t i = maps->entries.count; !probe->high && i-- > 0;) {
		const struct ht_maps_entry *entry = &maps->entries.items[i];
		if (strcmp(ht_maps_name(maps, entry), "[stack]") == 0) {
			probe->low = entry->start;
			probe->high = entry->end;
		}
	}
}

void ht_reading_run(struct ht_reading_job *reading)
{
	uint64_t start_ns = ht_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	FILE *file = reading->wants_residency ? reading->smaps_file : reading->maps_file;
	reading->pieces.count = 0;
	reading->succeeded = ht_read_traced_maps(&reading->maps, file);
	if (reading->succeeded) {
		reading->pages_left = PAGES_PER_READING;
		if (reading->wants_residency)
			cut_into_pieces(reading);
		reading->pages_left = PAGES_PER_READING;
		for (size_t i = 0; i < reading->stacks.count; i++) {
			find_process_stack(&reading->maps, &reading->stacks.items[i]);
			probe_stack(reading, &reading->stacks.items[i]);
		}
		reading->succeeded =
			ht_maps_is_alive(reading->maps_file ? reading->maps_file : file);
	}
	reading->cost_ns = ht_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}
