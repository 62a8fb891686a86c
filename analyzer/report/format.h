/* What an output format tells the command about itself. cli/formats.h lists them all. */
#pragma once

#include "analyzer/report/report.h"

struct ht_format {
	const char *name;	/* For --format. */
	const char *file_names; /* Globs for the files that get this format, between spaces. */
	struct ht_error *(*write)(struct ht_report *report); /* NULL for the recording itself. */
	size_t moments; /* How many moments it needs in the timeline. */
	bool needs_all_habits;
	bool is_binary;
	bool refuses_diff;
	bool shows_notes; /* If not, the command prints the notes on stderr. */
};
