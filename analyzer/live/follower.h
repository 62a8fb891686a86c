/*
 * Replays a recording while it is being written. Each part of a rotated one gets a profile of its
 * own, so memory stays bounded, and a follower that has fallen behind skips to the current part.
 */
#pragma once

#include "analyzer/replay/replay.h"

/* Set the first four and zero the rest. */
struct ht_follower {
	const char *path;
	struct ht_naming naming;
	/*
	 * It is called whenever the replay can be looked at. If is_waiting, all that has been
	 * written has been read, and it should let some time pass. It returns whether to go on.
	 */
	bool (*visit)(struct ht_follower *follower, bool is_waiting);
	/* Called once a file has been read to its end, while its replay is still there. */
	void (*leave)(struct ht_follower *follower);

	struct ht_replay replay;
	struct ht_profile profile;
	bool has_ended; /* Nobody writes the file any more, and no other has taken its name. */
};

/* Returns when `visit` asks for that. */
struct ht_error *ht_follow(struct ht_follower *follower);

/* Whether the replay has got past the header and what is restated. */
static inline bool ht_follower_has_figures(const struct ht_follower *follower)
{
	return follower->replay.clock.ticks && !follower->replay.summary.is_restating;
}
