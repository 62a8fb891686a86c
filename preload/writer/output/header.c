#include "preload/writer/output/header.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/format/emit.h"
#include "common/format/format.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/output/suppressions.h"

#define APPEND(text, ...) ht_record_emit(text, &(struct ht_record){ __VA_ARGS__ })

static void append_command(struct ht_text *text, const struct ht_start *start)
{
	struct ht_text command = { 0 };
	for (size_t at = 0; at < start->command_size || !at; at += strlen(start->command + at) + 1)
		ht_text_printf(&command, "%s%s", at ? " " : "", start->command + at);
	if (start->command_size == sizeof(start->command)) /* The shim has cut it short. */
		ht_text_printf(&command, "...");
	APPEND(text, HT_RECORD_COMMAND, .command = { command.bytes, command.length });
	text->failed |= command.failed;
	ht_text_deinit(&command);
}

/* It is worked out for each part, since the time of day can be set, and goes on during suspend. */
static uint64_t date_ms_of(uint64_t start_ns)
{
	uint64_t elapsed_ns = ht_now_ns() - start_ns, date_ns = ht_clock_ns(CLOCK_REALTIME);
	return date_ns > elapsed_ns ? (date_ns - elapsed_ns) / HT_NS_PER_MS : 0;
}

static void append_header(struct ht_text *text, const struct ht_destination *destination,
			  uint64_t start_ns, struct ht_part_record part)
{
	const struct ht_start *start = destination->start;
	struct utsname system = { 0 };
	uname(&system);
	APPEND(text, HT_RECORD_VERSION, .version = { HT_FORMAT_TOOL_VERSION, HT_FORMAT_VERSION });
	APPEND(text, HT_RECORD_EXTENSIONS, .extensions_version = HT_FORMAT_EXTENSION_VERSION);
	APPEND(text, HT_RECORD_PROCESS,
	       .process = { (uint32_t)start->pid, ht_slice_of(system.nodename) });
	APPEND(text, HT_RECORD_RUN, .run_id = destination->run_id);
	APPEND(text, HT_RECORD_CLOCK, .clock_ns = start_ns);
	APPEND(text, HT_RECORD_DATE, .date_ms = date_ms_of(start_ns));
	if (part.number)
		APPEND(text, HT_RECORD_PART, .part = part);
	append_command(text, start);
	APPEND(text, HT_RECORD_SYSTEM,
	       .system = { (unsigned long)sysconf(_SC_PAGESIZE),
			   (unsigned long)sysconf(_SC_PHYS_PAGES) });
	ht_append_suppressions(text, start->suppressions);
	if (start->attached)
		APPEND(text, .type = HT_RECORD_ATTACHED);
	if (start->sample_bytes)
		APPEND(text, HT_RECORD_SAMPLE, .sample_bytes = start->sample_bytes);
}

void ht_write_header(struct ht_output *output, const struct ht_destination *destination,
		     uint64_t part)
{
	struct ht_text header = { 0 };
	output->part_start_ms = ht_output_time_ms(output);
	append_header(&header, destination, output->start_ns,
		      (struct ht_part_record){ part, output->part_start_ms });
	ht_output_begin_file(output, destination->fd, destination->wanted, &header);
	ht_text_deinit(&header);
}
