/*
 * The suppressions that a program embeds, as the text that __lsan_default_suppressions returns.
 *
 * LeakSanitizer calls that function only at exit, so it may use the program's globals. It is never
 * called in the program here. Most such functions return a constant, which is read from their code
 * and goes in the recording's header. Any other is called at exit, in a disposable child.
 */
#pragma once

#include "preload/protocol/protocol.h"

/* Looks for the function among the loaded modules. Fills in the description if it is constant. */
void ht_suppressions_find(struct ht_start *description);
/* Once a writer has the header: leaves it what is known so far, in case the program is killed. */
void ht_suppressions_start(void);
/* Call as the process ends. is_orderly: by exit(), so that its constructors are likely to have run.
 */
void ht_suppressions_finish(bool is_orderly);
