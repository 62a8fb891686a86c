/*
 * Opens the file of each module while the program is loading it, and with the program's rights. The
 * descriptor then outlasts a removal or a rename of the file, and a change of user.
 */
#pragma once

#include "common/symbols/elf/search.h"
#include "preload/writer/base/program_rights.h"

/* Set process and zero the rest. */
struct ht_module_files {
	const struct ht_traced_process *process;
	struct ht_rights rights;
	/* What was mapped when the first module was announced. An entry's inode is 0 once used. */
	struct ht_maps first_maps;
	bool has_first_maps;
	struct ht_maps maps;
	char path[PATH_MAX];
};

/*
 * `rights` are from ht_program_rights(&files->rights). The result points into *files and *module.
 * The caller closes its descriptor, which may be -1.
 */
struct ht_module_info ht_module_files_open(struct ht_module_files *files,
					   const struct ht_rights *rights,
					   const struct ht_module_change *module);
