#include "preload/writer/output/naming.h"

#include <inttypes.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/journal.h"

enum {
	NAMES_BYTES = 64 << 10
};

/* When the process began, on the clock that files are stamped by. */
static time_t start_time_of(const struct ht_traced_process *process)
{
	uint64_t ticks = ht_proc_stat_start_ticks(process->proc_fd, "stat");
	time_t up_s = (time_t)(ht_clock_ns(CLOCK_BOOTTIME) / HT_NS_PER_MS / 1000);
	return time(NULL) - (ticks ? up_s - (time_t)(ticks / (uint64_t)sysconf(_SC_CLK_TCK)) : 0);
}

static void find_perf_map(struct ht_perf_map_source *source,
			  const struct ht_traced_process *process, int32_t pid)
{
	/* Our own /tmp is better if it is the same, since it is still there after the program. */
	struct stat ours, theirs, owner;
	char root[32] = "";
	if (fstatat(process->proc_fd, "root/tmp", &theirs, 0) == 0 &&
	    (stat("/tmp", &ours) != 0 || ours.st_dev != theirs.st_dev ||
	     ours.st_ino != theirs.st_ino))
		snprintf(root, sizeof(root), "/proc/self/fd/%d/root", process->proc_fd);
	snprintf(source->path, sizeof(source->path), "%s/tmp/perf-%" PRId32 ".map", root, pid);
	source->owner = fstat(process->proc_fd, &owner) == 0 ? owner.st_uid : geteuid();
	source->started = start_time_of(process) - 2; /* Each of its three terms is rounded. */
}

void ht_naming_stage_init(struct ht_naming_stage *stage, bool offsets_only,
			  const struct ht_traced_process *process, int32_t pid)
{
	*stage = (struct ht_naming_stage){ .search.offsets_only = offsets_only,
					   .lookup_mutex = PTHREAD_MUTEX_INITIALIZER };
	ht_check(ht_namer_create(&stage->search, &stage->namer));
	find_perf_map(&stage->perf_map, process, pid);
	ht_check(ht_namer_use_perf_map(stage->namer, &stage->perf_map));
}

static void follow_rights(struct ht_naming_stage *stage)
{
	const struct ht_rights *rights = ht_program_rights(&stage->rights);
	ht_check_memory(ht_lookup_set_rights(ht_namer_lookup(stage->namer), rights));

	/* A map that the program began before it changed its user remains its own. */
	struct ht_perf_map_source *map = &stage->perf_map;
	uid_t user = rights ? rights->user : geteuid();
	struct stat status;
	if (user == map->owner || (lstat(map->path, &status) == 0 && status.st_uid == map->owner))
		return;
	map->owner = user;
	ht_check(ht_namer_use_perf_map(stage->namer, map));
}

static void write_names(struct ht_naming_stage *stage, struct ht_compressor *compressor)
{
	ht_check_memory(!stage->names.failed);
	ht_journal_warnings(stage->names.bytes, stage->names.length);
	ht_check(ht_compressor_write(compressor, stage->names.bytes, stage->names.length,
				     HT_FLUSH_NONE));
	if (stage->is_rotated && stage->names.length)
		ht_text_append(&stage->written, stage->names.bytes, stage->names.length);
	stage->names.length = 0;
}

static void run_job(struct ht_naming_stage *stage, const struct ht_naming_job *job)
{
	switch (job->kind) {
	case HT_JOB_PREPARE:
		ht_lookup_prepare(ht_namer_lookup(stage->namer));
		break;
	case HT_JOB_DEFINE_ADDRESS:
		ht_check(ht_namer_add_address(stage->namer, job->address, &stage->names));
		break;
	case HT_JOB_ADD_MODULE:
		ht_check(ht_namer_add_module(stage->namer, &job->module->info, &stage->names));
		job->module->info.fd = -1;
		ht_module_destroy(job->module);
		break;
	case HT_JOB_REMOVE_MODULE:
		ht_namer_remove_module(stage->namer, job->address, &stage->names);
		break;
	case HT_JOB_ADD_LATE_NAMES:
		ht_namer_add_late_names(stage->namer, &stage->names);
		break;
	case HT_JOB_BEGIN_RESTATING:
		ht_namer_begin_file(stage->namer, &stage->names);
		stage->earlier = ht_earlier_names_open(&stage->written, &stage->names);
		break;
	case HT_JOB_REPEAT_ADDRESS:
		ht_earlier_names_repeat(stage->earlier, job->address, stage->namer, &stage->names);
		break;
	case HT_JOB_END_RESTATING:
		ht_earlier_names_close(stage->earlier, &stage->names);
		stage->earlier = NULL;
		break;
	}
}

void ht_naming_stage_run(struct ht_naming_stage *stage, const struct ht_naming_job *jobs,
			 size_t count, struct ht_compressor *compressor)
{
	if (!count)
		return;
	pthread_mutex_lock(&stage->lookup_mutex);
	follow_rights(stage);
	struct ht_lookup *lookup = ht_namer_lookup(stage->namer);
	for (size_t i = 0, ahead = 0; i < count; i++) {
		/* Each run of addresses is announced as it begins. */
		for (ahead = ahead < i ? i : ahead;
		     ahead < count && jobs[ahead].kind == HT_JOB_DEFINE_ADDRESS; ahead++)
			ht_lookup_expect(lookup, jobs[ahead].address);
		run_job(stage, &jobs[i]);
		if (stage->names.length >= NAMES_BYTES)
			write_names(stage, compressor);
	}
	pthread_mutex_unlock(&stage->lookup_mutex);
	write_names(stage, compressor);
}
