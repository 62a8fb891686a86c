#include "preload/writer/pages/memory.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "preload/writer/failure.h"
#include "preload/writer/futex.h"
#include "preload/writer/pages/state.h"
#include "preload/writer/tables.h"

/* We have the program's seccomp filter, and systemd's usual one kills for this call. */
static bool survives_mincore(void)
{
	if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0)
		return true;
	signal(SIGCHLD, SIG_DFL);
	pid_t child = _Fork();
	if (child == 0) {
		unsigned char state;
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
		_exit(mincore((void *)((uintptr_t)&state & -(uintptr_t)getpagesize()), 1, &state) !=
		      0);
	}
	int status = -1;
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void ht_memory_init(struct ht_writer *writer)
{
	struct ht_memory *memory = writer->memory = ht_allocate_table(sizeof(*memory));
	ht_survey_init(&memory->surveyor.survey, writer->process.proc_fd);
	writer->control->pages.allows_mincore =
		!writer->control->start.attached && survives_mincore();
	memory->mappings.output = writer->threads.output = &writer->output;
	memory->mappings.page_size = memory->surveyor.survey.page_size;
	if (memory->surveyor.survey.denial)
		ht_output_line(&writer->output, "#unsampled %s",
			       strerror(memory->surveyor.survey.denial));
}

static bool read_listing(struct ht_writer *writer)
{
	return ht_listing_read(&writer->memory->listing, writer->process.maps);
}

static struct ht_range range_of_kind(struct ht_memory *memory, enum ht_mapping_kind kind,
				     uint32_t trace, uint64_t start, uint64_t size)
{
	return (struct ht_range){ .start = start,
				  .end = start + size,
				  .tag = ht_areas_find(&memory->mappings.areas, kind, trace, ""),
				  .protection = PROT_READ | PROT_WRITE };
}

/* What was announced before a fork need not have been inherited. */
static void add_listed_parts(struct ht_memory *memory, struct ht_range own)
{
	for (size_t i = 0; i < memory->listing.entries.count; i++) {
		const struct ht_listed *entry = &memory->listing.entries.items[i];
		struct ht_range part = own;
		part.start = MAX(own.start, entry->start);
		part.end = MIN(own.end, entry->end);
		part.protection = entry->protection;
		bool is_grown_stack =
			strcmp(ht_listed_name(&memory->listing, entry), "[stack]") == 0;
		if (part.start < part.end && !is_grown_stack &&
		    !ht_mappings_at(&memory->mappings, part.start))
			ht_mappings_add(&memory->mappings, part, 0);
	}
}

static void take_own_mappings(struct ht_writer *writer, bool only_if_listed)
{
	struct ht_memory *memory = writer->memory;
	struct ht_pages_control *pages = &writer->control->pages;
	for (uint32_t at = pages->own_taken; at != memory->own_claimed; pages->own_taken = ++at) {
		struct ht_own_mapping *entry = &pages->own[at % HT_OWN_QUEUE];
		uint64_t start = atomic_exchange(&entry->start, 0);
		if (!start)
			break;
		struct ht_range own = range_of_kind(memory, HT_MAPPING_OWN, 0, start, entry->size);
		own.birth = entry->time;
		if (only_if_listed)
			add_listed_parts(memory, own);
		else
			ht_mappings_add(&memory->mappings, own, 0);
	}
}

/* A module's zeroed data is anonymous to the kernel, but it is the module's to the user. */
static void add_module_data(struct ht_memory *memory, const struct ht_range *module,
			    struct ht_maker maker)
{
	const char *path = "";
	for (size_t i = 0; i < memory->listing.entries.count; i++) {
		const struct ht_listed *entry = &memory->listing.entries.items[i];
		const char *name = ht_listed_name(&memory->listing, entry);
		struct ht_range data = { .start = MAX(entry->start, module->start),
					 .end = MIN(entry->end, module->end),
					 .protection = entry->protection };
		if (data.start >= data.end)
			continue;
		if (*name) {
			path = name;
		} else if (*path && !ht_mappings_at(&memory->mappings, data.start)) {
			data.tag = ht_areas_find(&memory->mappings.areas, HT_MAPPING_FILE,
						 maker.trace, path);
			ht_mappings_add(&memory->mappings, data, maker.thread);
		}
	}
}

static void begin_mappings(struct ht_writer *writer)
{
	struct ht_memory *memory = writer->memory;
	memory->coverage = writer->control->pages.coverage;
	bool is_listed = read_listing(writer);
	take_own_mappings(writer, is_listed);
	for (size_t i = 0; is_listed && i < memory->early_modules.count; i++)
		add_module_data(memory, &memory->early_modules.items[i], (struct ht_maker){ 0 });
	if (is_listed)
		ht_mappings_reconcile(&memory->mappings, &memory->listing, 0, UINT64_MAX,
				      (struct ht_maker){ 0 });
	ht_output_line(&writer->output, "#pages %s",
		       memory->coverage == HT_PAGES_ALL ? "all" : "interposed");
}

void ht_memory_before_drain(struct ht_writer *writer)
{
	struct ht_memory *memory = writer->memory;
	const struct ht_pages_control *pages = &writer->control->pages;
	memory->survey_asked = pages->reading.asked;
	memory->calls_ended = pages->calls_ended;
	memory->own_claimed = pages->own_claimed;
	memory->has_answer = ht_surveyor_collect(&memory->surveyor, false);
}

void ht_memory_after_drain(struct ht_writer *writer)
{
	struct ht_memory *memory = writer->memory;
	struct ht_request *request = &writer->control->pages.reading;
	if (memory->coverage)
		take_own_mappings(writer, false);
	if (memory->has_answer)
		ht_memory_write_answer(writer);
	if (memory->survey_asked == request->answered)
		return;
	if (memory->coverage)
		ht_memory_survey_peak(writer);
	else if (writer->control->pages.coverage)
		begin_mappings(writer);
	request->answered = memory->survey_asked;
	ht_futex_wake(&request->answered);
}

void ht_memory_change_module(struct ht_writer *writer, const struct ht_module_change *change)
{
	struct ht_memory *memory = writer->memory;
	struct ht_mappings *mappings = &memory->mappings;
	struct ht_range module = { .start = change->start & -mappings->page_size,
				   .end = roundup(change->end, mappings->page_size) };
	if (!memory->coverage && change->loaded)
		ht_check_memory(ht_array_push(&memory->early_modules, module));
	if (!memory->coverage || !read_listing(writer))
		return;
	struct ht_maker maker = change->loaded ? memory->loader_caller : (struct ht_maker){ 0 };
	/* A survey may have come across it while it was being loaded. */
	const struct ht_range *found = ht_range_map_next(&mappings->ranges, module.start);
	if (maker.trace && found && found->start < module.end)
		ht_mappings_remove(mappings, module.start, module.end, 0);
	if (change->loaded)
		add_module_data(memory, &module, maker);
	ht_mappings_reconcile(mappings, &memory->listing, module.start, module.end, maker);
}

void ht_memory_note_pages(struct ht_writer *writer, const struct ht_page_note *note,
			  uint32_t number, uint32_t trace)
{
	struct ht_running_thread *thread = ht_threads_find(&writer->threads, number);
	struct ht_maker maker = { trace, number };
	if (note->action == HT_PAGES_LOAD)
		writer->memory->loader_caller = maker;
	ht_mappings_apply(&writer->memory->mappings, note, maker,
			  thread ? &thread->remapped : &(struct ht_range){ 0 });
}

void ht_memory_note_stack(struct ht_writer *writer, const struct ht_stack_note *note)
{
	struct ht_memory *memory = writer->memory;
	ht_threads_note_stack(&writer->threads, note, &memory->surveyor.survey);
	const struct ht_running_thread *thread = ht_threads_find(&writer->threads, note->thread);
	bool is_glibcs = note->origin == HT_STACK_FRESH || note->origin == HT_STACK_TOUCHED;
	if (!memory->coverage || !thread || !is_glibcs || note->used)
		return;
	/* Its mapping was not seen if glibc is not redirected, or if it is older than a fork. */
	const struct ht_range *range = ht_mappings_at(&memory->mappings, note->low);
	if (!range || memory->mappings.areas.all.items[range->tag].kind != HT_MAPPING_STACK)
		ht_mappings_add(&memory->mappings,
				range_of_kind(memory, HT_MAPPING_STACK, thread->creation_trace,
					      note->low, note->size),
				thread->creator);
}
