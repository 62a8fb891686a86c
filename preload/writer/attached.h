/*
 * A writer that the launcher has started, for a process that it attaches to. That process shares
 * the control block and may belong to another user. Without ht_attached_init() these do nothing.
 */
#pragma once

#include "preload/protocol/protocol.h"

void ht_attached_init(void);
/* The control block to name the file from: a private copy, in which no path is the program's. */
struct ht_control *ht_attached_naming(struct ht_control *control);
/* Once our files are open: becomes the program's user, since the program names what we read. */
void ht_attached_drop_privileges(int proc_fd);
/* Whether the launcher has died or asked for the end. If so, the recording ends as detached. */
bool ht_attached_is_dismissed(struct ht_control *control);
