/* The calls that rename a thread. The writer finds other renamings when the thread ends. */
#pragma once

/* For the prctl hook, once the call has succeeded. */
void ht_on_own_thread_renamed(const char *name);
