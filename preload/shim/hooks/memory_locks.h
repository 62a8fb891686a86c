#pragma once

/* Does what `lock_all`, which is mlockall in some form, would do without the shim's memory. */
int ht_lock_programs_memory(int (*lock_all)(int flags), int flags);
