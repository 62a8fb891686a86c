#include "preload/writer/module_requests.h"

#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/base/shared_memory.h"

enum {
	/* If the file is then overwritten after all, its frames get offsets and a warning. */
	MAX_WAIT_MS = 3000
};

/* Package managers put a new file in the place of the old one, and do not write over it. */
static bool is_system_library(const char *name)
{
	return strncmp(name, "/usr/lib", strlen("/usr/lib")) == 0 ||
	       strncmp(name, "/lib", strlen("/lib")) == 0;
}

static void unload(struct ht_module_requests *requests, struct ht_output *output,
		   const struct ht_module_change *change)
{
	ht_output_remove_module(output, change->start);
	/* After a wait in vain, as for a stalled pipe, there is none until the output moves on. */
	if (is_system_library(change->name) || ht_output_named_chunks(output) < requests->chunks ||
	    !ht_output_has_unnamed(output, change->start, change->end))
		return;
	requests->chunks = ht_output_hurry(output);
	requests->deadline_ns = ht_now_ns() + (uint64_t)MAX_WAIT_MS * HT_NS_PER_MS;
	requests->is_waiting = true;
}

static void load(struct ht_module_requests *requests, struct ht_output *output,
		 const struct ht_rights *rights, const struct ht_module_change *change)
{
	struct ht_module_info info = ht_module_files_open(&requests->files, rights, change);
	ht_output_add_module(output, &info);
}

static bool is_fork_starting(const struct ht_writer_stages *stages)
{
	return stages->start.is_forked && stages->start.follows_pages &&
	       !stages->memory.mappings.is_followed;
}

/* The list of mappings has just been read for another purpose. */
static void load_inherited(struct ht_module_requests *requests, struct ht_writer_stages *stages)
{
	struct ht_module_files *files = &requests->files;
	ht_maps_deinit(&files->first_maps);
	files->first_maps = stages->memory.maps;
	files->has_first_maps = true;
	stages->memory.maps = (struct ht_maps){ 0 };
	const struct ht_rights *rights = ht_program_rights(&files->rights);
	for (size_t i = 0; i < requests->inherited.count; i++) {
		load(requests, &stages->output, rights, requests->inherited.items[i]);
		free(requests->inherited.items[i]);
	}
	requests->inherited.count = 0;
}

static void apply_change(struct ht_module_requests *requests, struct ht_writer_stages *stages,
			 const struct ht_module_change *shared)
{
	struct ht_module_change change;
	ht_copy_module_change(&change, shared);
	ht_ingest_forget_code(&stages->ingest, change.start, change.end);
	ht_memory_change_module(&stages->memory, &change);
	ht_zoom_change_module(&stages->zoom, &change);
	if (!change.loaded)
		unload(requests, &stages->output, &change);
	else if (is_fork_starting(stages))
		ht_check_memory(
			ht_array_push(&requests->inherited, ht_keep_module_change(&change)));
	else
		load(requests, &stages->output, ht_program_rights(&requests->files.rights),
		     &change);
}

void ht_module_requests_serve(struct ht_module_requests *requests, struct ht_writer_stages *stages,
			      struct ht_control *control, uint32_t asked)
{
	if (requests->inherited.count && !is_fork_starting(stages))
		load_inherited(requests, stages);
	if (asked == control->change_module.answered)
		return;
	if (!requests->is_waiting || asked != requests->asked) {
		requests->is_waiting = false;
		requests->asked = asked;
		for (size_t i = 0; i < HT_MODULES_AT_ONCE && i < control->module_count; i++)
			apply_change(requests, stages, &control->modules[i]);
	}
	if (requests->is_waiting && ht_output_named_chunks(&stages->output) < requests->chunks &&
	    ht_now_ns() < requests->deadline_ns)
		return;
	requests->is_waiting = false;
	ht_answer_request(&control->change_module, asked);
}
