/* The output thread's first step: it names the addresses that a chunk of text introduces. */
#pragma once

#include "common/base/array.h"
#include "common/symbols/namer.h"
#include "preload/writer/base/program_rights.h"
#include "preload/writer/compression/compressor.h"
#include "preload/writer/output/earlier_names.h"
#include "preload/writer/output/name_sharing.h"

/* What the namer must be told before a chunk's text is written. */
struct ht_naming_job {
	enum {
		HT_JOB_PREPARE,
		HT_JOB_DEFINE_ADDRESS,
		HT_JOB_ADD_MODULE,
		HT_JOB_REMOVE_MODULE,
		HT_JOB_ADD_LATE_NAMES,
		HT_JOB_BEGIN_RESTATING,
		HT_JOB_REPEAT_ADDRESS, /* `address` is its number in the earlier part. */
		HT_JOB_END_RESTATING,
	} kind;
	uint64_t address;
	struct ht_module *module;
};

struct ht_naming_stage {
	struct ht_symbol_search search;
	struct ht_namer *namer;
	pthread_mutex_t lookup_mutex; /* Guards the namer's lookup, from which children borrow. */
	struct ht_name_sharing sharing;
	struct ht_text names;
	bool is_rotated;
	struct ht_text written;		  /* If so, all names of the current part. */
	struct ht_earlier_names *earlier; /* While a part restates. */
	struct ht_rights rights;
	struct ht_perf_map_source perf_map;
};

/* The stage must not move. pid is the program's own idea of its id, which names its perf map. */
void ht_naming_stage_init(struct ht_naming_stage *stage, bool offsets_only,
			  const struct ht_traced_process *process, int32_t pid);
/* Writes the records for these jobs, and frees their modules. */
void ht_naming_stage_run(struct ht_naming_stage *stage, const struct ht_naming_job *jobs,
			 size_t count, struct ht_compressor *compressor);
