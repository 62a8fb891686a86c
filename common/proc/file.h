/*
 * Opening and reading files in /proc. Throughout this folder a file is named as for openat(2): by a
 * directory descriptor, which may be AT_FDCWD, and a path. A descriptor of /proc/PID is safer than
 * the path, because it never comes to mean another process when the id is reused.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>

/* Opens a stream for reading. Returns NULL and sets errno on failure. */
FILE *ht_proc_open(int directory, const char *path);

/*
 * Reads a file that holds one short value, such as comm, without its final newline. The value is
 * cut to size - 1 bytes. Returns false, with an empty string in value, if nothing could be read.
 */
bool ht_proc_read_value(int directory, const char *path, char *value, size_t size);
