/*
 * A writer that the launcher has started, for a process that it attaches to. That process shares
 * the control block and may belong to another user. Without ht_attached_init() these do nothing.
 */
#pragma once

#include "preload/protocol/protocol.h"

void ht_attached_init(void);
bool ht_attached_is_on(void);
/*
 * Takes any directory out of the program's name in our copy of its description, and makes it the
 * first of its run, so that it cannot choose where a more privileged writer writes.
 */
void ht_attached_confine_name(struct ht_start *start);
/* Becomes the program's user, since the program names the modules that we open from here on. */
void ht_attached_drop_privileges(int proc_fd, int part_fd);
/* Whether the launcher has died or asked for the end. If so, the recording ends as detached. */
bool ht_attached_should_stop(struct ht_control *control);
