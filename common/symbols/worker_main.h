/* The inside of a naming process (worker.h): it reads the modules' files, and demangles. */
#pragma once

#include "common/symbols/worker_messages.h"

/* Answers the requests that come down the socket, and exits when they end. */
_Noreturn void ht_worker_serve(int socket_fd, const struct ht_symbol_search *search,
			       struct ht_worker_progress *progress);
