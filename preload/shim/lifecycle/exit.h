/* The ways in which a traced program ends: exit and exec. */
#pragma once

#include "preload/protocol/protocol.h"

/* Arranges for exit and quick_exit to wait until the recording is whole. Call it once. */
void ht_exit_register(void);

/*
 * The writer sees only that the program's address space is gone. This changes what it is to
 * conclude from that, if it would have concluded `from`.
 */
void ht_expect_ending(enum ht_ending from, enum ht_ending to);
