/* Parses and checks the options that say where to search for symbols and debug files. */
#pragma once

#include "common/base/error.h"
#include "common/symbols/elf/search.h"

struct ht_analyzer_options;

/* field is one of ht_symbol_search's lists. The value holds paths between colons. */
struct ht_error *ht_parse_places(struct ht_analyzer_options *options, void *field,
				 const char *value);
/* field is a const char *. */
struct ht_error *ht_parse_sysroot(struct ht_analyzer_options *options, void *field,
				  const char *value);

/* Explains a request that cannot work on this machine. */
struct ht_error *ht_places_check(const struct ht_symbol_search *search);
void ht_places_deinit(struct ht_symbol_search *search);
