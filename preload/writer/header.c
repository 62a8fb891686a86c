#include "preload/writer/header.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/format/format.h"

static void append_line(struct ht_text *text, const char *prefix, const char *bytes, size_t size)
{
	ht_text_append(text, prefix, strlen(prefix));
	ht_text_append_printable(text, bytes, size);
	ht_text_append(text, "\n", 1);
}

static void append_command(struct ht_text *text, const struct ht_start *start)
{
	ht_text_append(text, "X", 1);
	for (size_t at = 0; at < start->command_size || !at;) {
		size_t length = strlen(start->command + at);
		ht_text_append(text, " ", 1);
		ht_text_append_printable(text, start->command + at, length);
		at += length + 1;
	}
	ht_text_printf(text, "%s\n", start->command_size == sizeof(start->command) ? "..." : "");
}

static void append_suppressions(struct ht_text *text, const char *rules)
{
	while (*(rules += strspn(rules, " \t\r\n"))) {
		size_t length = strcspn(rules, "\r\n");
		if (*rules != '#')
			append_line(text, "S ", rules, length);
		rules += length;
	}
}

void ht_append_header(struct ht_text *text, const struct ht_start *start)
{
	struct utsname system = { 0 };
	uname(&system);
	ht_text_printf(text, "v %x %x\n#heaptrace %x\n#process %x", HT_FORMAT_TOOL_VERSION,
		       HT_FORMAT_VERSION, HT_FORMAT_EXTENSION_VERSION, (unsigned)start->pid);
	append_line(text, " ", system.nodename, strlen(system.nodename));
	append_command(text, start);
	ht_text_printf(text, "I %lx %lx\n", sysconf(_SC_PAGESIZE), sysconf(_SC_PHYS_PAGES));
	append_suppressions(text, start->suppressions);
	if (start->attached) /* Turbopack's reader panics on a line of one byte. */
		ht_text_printf(text, "A \n");
	if (start->sample_bytes)
		ht_text_printf(text, "#sample %" PRIx64 "\n", start->sample_bytes);
}
