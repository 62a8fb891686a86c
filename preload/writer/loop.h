/* The main loop: it drains the rings, keeps time, answers the shim's requests and ends the file. */
#pragma once

#include "preload/writer/rotation.h"

/* Returns when the program is gone, or has been detached from, and the file is complete. */
void ht_run_writer(struct ht_writer_stages *stages, struct ht_control *control,
		   const struct ht_traced_process *process, struct ht_rotation *rotation);
