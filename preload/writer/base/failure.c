#include "preload/writer/base/failure.h"

#include <stdio.h>

#include "preload/writer/base/journal.h"

static struct ht_control *shared_control;
static const char *unfinished_path = "";

void ht_failure_init(struct ht_control *control)
{
	shared_control = control;
}

void ht_discard_on_failure(const char *path)
{
	unfinished_path = path;
}

void ht_fail(struct ht_error *error)
{
	/* Guards the message. It is never unlocked, so a second thread that fails waits here. */
	static pthread_mutex_t first_only = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&first_only);
	if (*unfinished_path)
		unlink(unfinished_path);
	snprintf(shared_control->failure, sizeof(shared_control->failure), "%s", error->message);
	ht_journal_failure(shared_control->start.pid, error->message);
	_exit(EXIT_FAILURE);
}

void ht_fail_for_memory(void)
{
	static struct ht_error error = { "the writer ran out of memory (is ulimit -v too low?)" };
	ht_fail(&error);
}

void ht_fail_for_damage(void)
{
	ht_fail(ht_error_create("the program has overwritten heaptrace's buffers "
				"(look for a stray pointer with Valgrind or ASan)"));
}
