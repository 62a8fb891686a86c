/*
 * Lets the writers of forked processes share one naming process, which would otherwise be most of
 * what each costs. One writer of the family is the lender, and listens on an abstract socket. That
 * is normally the first. If it ends, as a daemon's parent does, one that has children takes over.
 *
 * The lender answers only for the modules of its own process, so a child with fewer rights cannot
 * have it read a file.
 */
#pragma once

#include <pthread.h>
#include <sys/un.h>

#include "common/symbols/lookup.h"

struct ht_name_sharing {
	struct ht_name_lender lender;
	struct ht_lookup *lookup;
	pthread_mutex_t *lookup_mutex;
	struct sockaddr_un address;
	bool is_allowed;
	bool has_thread;
};

/* The family is a number that forked processes have in common. It borrows the rest. */
void ht_name_sharing_init(struct ht_name_sharing *sharing, uint64_t family,
			  struct ht_lookup *lookup, pthread_mutex_t *lookup_mutex);
/* Call it before any name is looked up. */
void ht_name_sharing_borrow(struct ht_name_sharing *sharing);
/* Becomes the lender as soon as there is no other. It may be called again. */
void ht_name_sharing_lend(struct ht_name_sharing *sharing);
