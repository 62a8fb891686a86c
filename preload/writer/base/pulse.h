/* Keeps up the control block's ht_pulse, from which a waiting shim sees whether we are stalled. */
#pragma once

#include "preload/protocol/protocol.h"

void ht_pulse_init(struct ht_control *control);
/* Starts the thread that counts the beats. Call with every signal blocked. */
void ht_pulse_start(void);
void ht_pulse_wait_for_start(void);
/* Call both before and after opening the recording, and each write to it. */
void ht_pulse_count_write(void);
