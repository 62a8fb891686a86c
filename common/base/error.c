#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct ht_error ht_no_memory = { .message = "out of memory" };

static HT_PRINTF(2, 0) struct ht_error *create(int errnum, const char *format, va_list args)
{
	char *cause;
	if (vasprintf(&cause, format, args) < 0)
		return &ht_no_memory;

	const char *reason = errnum ? strerror(errnum) : "";
	size_t size = strlen(cause) + strlen(reason) + sizeof(": ");
	struct ht_error *error = malloc(sizeof(*error) + size);
	if (error) {
		char *message = (char *)(error + 1);
		snprintf(message, size, "%s%s%s", cause, errnum ? ": " : "", reason);
		error->message = message;
	}
	free(cause);
	return error ? error : &ht_no_memory;
}

struct ht_error *ht_error_create(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	struct ht_error *error = create(0, format, args);
	va_end(args);
	return error;
}

struct ht_error *ht_error_from_errno(int errnum, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	struct ht_error *error = create(errnum, format, args);
	va_end(args);
	return error;
}

void ht_error_destroy(struct ht_error *error)
{
	if (error != &ht_no_memory)
		free(error);
}
