#include "preload/writer/stages.h"

#include "preload/writer/base/shared_memory.h"

void ht_writer_stages_init(struct ht_writer_stages *stages, struct ht_control *control,
			   int shared_fd, const struct ht_traced_process *process)
{
	ht_copy_start(&stages->start, &control->start);
	ht_output_init(&stages->output);
	ht_heap_init(&stages->heap, &stages->output, &stages->start);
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
}
