/* Source paths, which DWARF stores in up to three parts. */
#pragma once

/*
 * Joins the parts from the last absolute one on, and resolves `.` and `..`, so that a file has one
 * spelling. The first two may be NULL. The caller frees the result, which is NULL without memory.
 */
char *ht_source_path(const char *build_directory, const char *directory, const char *name);
