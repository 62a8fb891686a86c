/* A filter that gives frames their names, so that the reader sees only finished recordings. */
#pragma once

#include "analyzer/read/source.h"
#include "common/symbols/namer.h"

/* If zeroed, only a recording without names is named, from this machine's files. */
struct ht_naming {
	struct ht_symbol_search search;
	/* Rewrite even a named recording, into the strict form that other readers want. */
	bool always;
	struct ht_lookup
		*lookup; /* Of that search, for one source after another. It may be NULL. */
};

/*
 * Interprets heaptrack's raw streams, and looks up the frames of a recording that is marked as
 * unnamed or for which there are places to search. Anything else passes through untouched.
 * Takes over inner and borrows the rest. Destroying the source sets *warning, for the caller to
 * destroy, if some frames could not be named.
 */
struct ht_source *ht_source_named(struct ht_source *inner, const struct ht_naming *naming,
				  struct ht_error **warning);
