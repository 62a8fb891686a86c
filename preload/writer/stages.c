#include "preload/writer/stages.h"

#include <sys/param.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/limits.h"
#include "preload/writer/base/shared_memory.h"

void ht_writer_stages_init(struct ht_writer_stages *stages, struct ht_control *control,
			   int shared_fd, const struct ht_traced_process *process)
{
	ht_copy_start(&stages->start, &control->start);
	struct ht_shared_limits limits = ht_shared_limits();
	control->cores = (uint32_t)limits.cores;
	struct ht_staffing staffing = ht_staffing_start(getenv("HEAPTRACE_WRITER_THREADS"),
							ht_affordable_threads(limits));
	ht_output_init(&stages->output);
	ht_heap_init(&stages->heap, &stages->output, &stages->start,
		     MAX(1, ht_roles_for(staffing.most).matchers));
	ht_memory_init(&stages->memory, &control->pages, process, &stages->heap, &stages->output);
	stages->zoom = (struct ht_zoom){ .control = control,
					 .start = &stages->start,
					 .memory = &stages->memory };
	stages->dispatcher = (struct ht_dispatcher){ .heap = &stages->heap,
						     .output = &stages->output,
						     .memory = &stages->memory,
						     .zoom = &stages->zoom,
						     .audit.is_attached = stages->start.attached };
	ht_ingest_init(&stages->ingest, control, shared_fd, &stages->heap.infos, &stages->heap.live,
		       ht_dispatcher_sink(&stages->dispatcher));
	ht_pipeline_init(&stages->pipeline, &stages->ingest, &stages->dispatcher, staffing);
}

bool ht_drain_stages(struct ht_writer_stages *stages, const struct ht_traced_process *process)
{
	ht_memory_before_drain(&stages->memory);
	ht_unseen_watch_before_drain(&stages->dispatcher.unseen);
	bool has_events = ht_pipeline_drain(&stages->pipeline);
	ht_memory_after_drain(&stages->memory);
	ht_turns_review(&stages->ingest.turns, process, ht_now_ns());
	return has_events;
}
