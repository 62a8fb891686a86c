#include "preload/shim/base/maps.h"

#include <fcntl.h>
#include <string.h>

#include "preload/shim/base/system.h"

enum {
	FIELDS_BEFORE_NAME = 4 /* After the addresses. */
};

/* Moves past the character that ends the number too. */
static uintptr_t parse_address(const char **text)
{
	uintptr_t value = 0;
	for (char digit; (digit = **text) && (++*text, digit >= '0');)
		value = value << 4 | (uintptr_t)(digit > '9' ? digit - 'a' + 10 : digit - '0');
	return value;
}

static struct ht_maps_line parse_line(const char *text)
{
	struct ht_maps_line line;
	line.start = parse_address(&text);
	line.end = parse_address(&text);
	line.is_shared = strcspn(text, "s ") == strlen("rwx");
	for (int field = 0; field < FIELDS_BEFORE_NAME; field++) {
		while (*text && *text != ' ')
			text++;
		while (*text == ' ')
			text++;
	}
	line.name = text;
	return line;
}

bool ht_visit_mappings(void (*visit)(const struct ht_maps_line *line, void *context), void *context)
{
	long fd = ht_syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	char chunk[1024], text[128];
	size_t length = 0;
	long size;
	while ((size = ht_syscall(SYS_read, fd, chunk, sizeof(chunk))) > 0) {
		for (const char *at = chunk; at < chunk + size; at++) {
			if (*at == '\n') {
				text[length] = '\0';
				length = 0;
				struct ht_maps_line line = parse_line(text);
				visit(&line, context);
			} else if (length < sizeof(text) - 1) {
				text[length++] = *at;
			}
		}
	}
	ht_syscall(SYS_close, fd);
	return size == 0;
}
