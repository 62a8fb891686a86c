/*
 * Tells the writer which mappings are heaptrace's own. The shim maps memory in places where it
 * cannot write a note, such as while it creates a thread buffer, so these go through a queue of
 * their own.
 */
#pragma once

/*
 * Queues the mappings made so far, and all later ones. Call once the writer is to record mappings.
 */
void ht_own_queue_start(void);
