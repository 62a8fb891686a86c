/* Finds the rest of heaptrace relative to the launcher, so that an installed tree can be moved. */
#pragma once

#include "common/base/error.h"

/* These give an absolute path that the caller frees. */
struct ht_error *ht_find_shim(char **ret);
struct ht_error *ht_find_writer(char **ret);
struct ht_error *ht_find_analyzer(char **ret);

/* How the user would type the analyzer's name: bare if PATH leads to ours. The caller frees it. */
char *ht_analyzer_command(void);

/* The file that execvp() would run, or NULL. The caller frees it. */
char *ht_find_in_path(const char *command);
