/*
 * The recording's text, on its way to the file. The main thread fills chunks of text and queues
 * them. The output thread names the addresses that each chunk introduces, and compresses those
 * names and then the chunk. A slow debug file therefore delays the program only once the queue is
 * full.
 *
 * All of these functions are for the main thread. A record never spans two chunks.
 */
#pragma once

#include "common/format/emit_hot.h"
#include "common/format/records.h"
#include "common/symbols/namer.h"
#include "preload/writer/base/process.h"
#include "preload/writer/compression/compressor.h"

struct ht_output {
	char *cursor;	      /* In the chunk that is being filled. */
	char *limit;	      /* A cursor below this has HT_HOT_RECORD_ROOM bytes after it. */
	uint32_t last_thread; /* Of the last `+` or `-`. */
	bool is_pressed;      /* As the last batch of events was (ingest/events.h). */

	uint32_t ticks;		      /* The number of `c` records so far. */
	uint64_t start_ns;	      /* The recording's time 0. */
	uint64_t peak_resident_pages; /* The largest `R` record so far. */
	uint64_t skipped_ns;	/* The time of the scan at exit, which is not the program's. */
	uint64_t tick_ns;	/* The time of the last `c` record. */
	uint64_t part_start_ms; /* The file's `c` records count from here. */

	struct ht_output_queue *queue;
};

struct ht_output_settings {
	bool offsets_only; /* Addresses are left for the analyzer to name. */
	bool is_rotated;
	const struct ht_traced_process *process;
	int32_t pid; /* As the program sees it. */
	_Atomic uint32_t *doorbell;
};

void ht_output_init(struct ht_output *output);
void ht_output_start_thread(struct ht_output *output, const struct ht_output_settings *settings);
/*
 * Writes the header at once, and sends all later text to this file. Nothing may be submitted before
 * the first file, and an earlier file must have been written to its end. Borrows fd, and name.
 */
void ht_output_begin_file(struct ht_output *output, int fd, const char *name,
			  const struct ht_text *header);
/* Of the current file. */
struct ht_compressed_sizes ht_output_sizes(const struct ht_output *output);

/*
 * These two enclose the records with which a part restates what is live. Between them, an address
 * is defined by repeating it, with the number that it had in the earlier part.
 */
void ht_output_begin_restating(struct ht_output *output);
void ht_output_end_restating(struct ht_output *output);
void ht_output_repeat_address(struct ht_output *output, uint32_t earlier_number);

/* Has at least that many threads compress for the output thread, or none if it is 0. Returns false
 * if they cannot be started. */
bool ht_output_use_packers(struct ht_output *output, unsigned count);
/* Ends those threads. */
void ht_output_dismiss_packers(struct ht_output *output);

/* As ht_output_reserve(), for records of deferred.h. It needs a packer. */
char *ht_output_reserve_deferred(struct ht_output *output);

/* Queues the current chunk and begins another. It waits if the queue is full. */
void ht_output_submit(struct ht_output *output, enum ht_flush flush);
/* Waits until every submitted chunk has been written. */
void ht_output_wait(struct ht_output *output);
/* Whether anything has been added since the last flush. */
bool ht_output_has_unflushed(const struct ht_output *output);

/*
 * Starts the naming process while this thread stands still. A later fork would make the writer copy
 * more pages, and could leave the child with a lock of AddressSanitizer's held.
 */
void ht_output_start_naming(struct ht_output *output);
/*
 * Joins a family of forks (name_sharing.h). A forked process then borrows its names, and need not
 * start naming. The second function does nothing without the first.
 */
void ht_output_share_names(struct ht_output *output, uint64_t family, bool is_forked);
void ht_output_lend_names(struct ht_output *output);
/* Has the next `i` record written for this address, ahead of any text that is added later. */
void ht_output_define_address(struct ht_output *output, uint64_t address);
/* Takes over info->fd. */
void ht_output_add_module(struct ht_output *output, const struct ht_module_info *info);
void ht_output_remove_module(struct ht_output *output, uint64_t start);
/* Has the perf map read again, for generated code that it did not yet name. */
void ht_output_add_late_names(struct ht_output *output);

/* Whether an address from start up to end is still to be named. */
bool ht_output_has_unnamed(struct ht_output *output, uint64_t start, uint64_t end);
/*
 * Submits the current chunk, and returns its number. The doorbell is rung when
 * ht_output_named_chunks() reaches that.
 */
uint64_t ht_output_hurry(struct ht_output *output);
uint64_t ht_output_named_chunks(const struct ht_output *output);
/* Waits as ht_output_wait() does. Nothing may be printed until the lookup has been returned. */
struct ht_lookup *ht_output_take_lookup(struct ht_output *output);
void ht_output_return_lookup(struct ht_output *output);

void ht_output_record(struct ht_output *output, const struct ht_record *record);
/* ht_print_record(output, HT_RECORD_STACK, .stack = { thread, size }) */
#define ht_print_record(output, ...) ht_output_record(output, &(struct ht_record){ __VA_ARGS__ })

void ht_print_warning(struct ht_output *output, const char *format, ...) HT_PRINTF(2, 3);
/* The time of the last `c` record, since the recording's time 0. */
uint64_t ht_output_time_ms(const struct ht_output *output);
/*
 * Writes a `c` record, and an `R` record unless resident_pages is 0. Every event printed so far had
 * happened by now_ns. An earlier time than the last tick's is raised to that.
 */
void ht_print_tick(struct ht_output *output, uint64_t now_ns, uint64_t resident_pages);

/* Returns a place for one of emit_hot.h's records. The caller moves the cursor to its end. */
static inline char *ht_output_reserve(struct ht_output *output)
{
	if (ht_unlikely(output->cursor >= output->limit))
		ht_output_submit(output, HT_FLUSH_NONE);
	return output->cursor;
}
