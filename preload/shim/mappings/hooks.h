/*
 * The exported hooks for mmap and its relatives, which forward to the next definition. They do not
 * see glibc's internal calls; on x86-64 and arm64, redirect.h catches those.
 */
#pragma once

#include <stdbool.h>

/*
 * Begins to record mappings, unless the settings forbid it. Call within the shim's scope, in each
 * new session. may_patch allows glibc's code to be rewritten, which is safe only while no other
 * thread can be running it. What has been rewritten stays so.
 */
void ht_pages_start(bool may_patch);
