/*
 * Notices that a compiler has copied an entry point into the program's own functions, where no
 * redirection would see it. mimalloc needs no such test, since its tripwires show that at run time.
 */
#pragma once

#include "preload/writer/finder/roles.h"

bool ht_is_inlined(const struct ht_members *members, const struct ht_function_role *roles,
		   uint32_t entry);
