#include "preload/launcher/attach/attach.h"

struct ht_error *ht_attach(const struct ht_attach_options *options, int *status)
{
	*status = 0;
	return ht_error_create(
		"cannot attach to %d: that needs x86-64 or arm64; start the "
		"program with heaptrace --paused --signal USR2 to trace it for a while",
		options->pid);
}
