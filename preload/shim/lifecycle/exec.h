#pragma once

#include "preload/protocol/system_calls.h"

/* For syscall(SYS_execve, ...) and syscall(SYS_execveat, ...). It returns as syscall() does. */
long ht_exec_by_system_call(const struct ht_kernel_call *call);
