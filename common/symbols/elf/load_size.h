/* What identifies a module that has no build id, read in a way that no damaged file can upset. */
#pragma once

#include <stdint.h>

/* The sum of the loadable segments' sizes in memory, or 0. The file is of our own ELF class. */
uint64_t ht_elf_read_load_size(int fd);
