#include "common/proc/status.h"

#include <errno.h>
#include <string.h>

#include "common/base/array.h"
#include "common/base/text.h"

/* Returns the file's text, which the caller frees, or NULL with errno set. */
static char *read_whole(int directory, const char *path)
{
	enum {
		STEP = 4096
	};
	HT_AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	struct ht_text text = { 0 };
	while (fd >= 0 && ht_text_reserve(&text, STEP)) {
		ssize_t size = read(fd, text.bytes + text.length, STEP);
		if (size < 0)
			break;
		text.length += (size_t)size;
		if (size == 0) {
			text.bytes[text.length] = '\0';
			return text.bytes;
		}
	}
	int errnum = errno;
	ht_text_deinit(&text);
	errno = errnum;
	return NULL;
}

/*
 * The text from a field's value on, or "" if it is missing. The kernel escapes newlines in the
 * process's name, which is the first line, so the name cannot pass for another field.
 */
#define FIELD(text, name) after(text, "\n" name ":\t")

static const char *after(const char *text, const char *key)
{
	const char *line = text ? strstr(text, key) : NULL;
	return line ? line + strlen(key) : "";
}

static unsigned long fourth_number(const char *value)
{
	char *rest = (char *)value;
	for (int i = 0; i < 3; i++)
		strtoul(rest, &rest, 10);
	return strtoul(rest, NULL, 10);
}

static struct ht_proc_status parse_status(const char *text)
{
	const char *state = FIELD(text, "State"), *seccomp = FIELD(text, "Seccomp");
	return (struct ht_proc_status){
		.is_read = text != NULL,
		.state = *state ? *state : 'X',
		.process = (pid_t)strtol(FIELD(text, "Tgid"), NULL, 10),
		.tracer = (pid_t)strtol(FIELD(text, "TracerPid"), NULL, 10),
		.real_user = (uid_t)strtoul(FIELD(text, "Uid"), NULL, 10),
		.file_user = (uid_t)fourth_number(FIELD(text, "Uid")),
		.file_group = (gid_t)fourth_number(FIELD(text, "Gid")),
		.has_memory = *FIELD(text, "VmSize") != '\0',
		.peak_resident_bytes = strtoull(FIELD(text, "VmHWM"), NULL, 10) * 1024,
		.effective_capabilities = strtoull(FIELD(text, "CapEff"), NULL, 16),
		.has_shared_signals = strtoull(FIELD(text, "ShdPnd"), NULL, 16) != 0,
		.seccomp_mode = *seccomp ? (int)strtol(seccomp, NULL, 10) : -1,
		.seccomp_filters = (int)strtol(FIELD(text, "Seccomp_filters"), NULL, 10),
		.sleeps = strtoull(FIELD(text, "voluntary_ctxt_switches"), NULL, 10),
		.has_shadow_stack =
			strncmp(FIELD(text, "x86_Thread_features"), "shstk", strlen("shstk")) == 0,
	};
}

struct ht_proc_status ht_proc_status_read(int directory, const char *path)
{
	HT_AUTO_FREE char *text = read_whole(directory, path);
	return parse_status(text);
}

static bool parse_groups(const char *text, struct ht_group_ids *groups)
{
	/* The next line begins with a letter, which ends the numbers. */
	for (const char *at = FIELD(text, "Groups");;) {
		char *end;
		gid_t group = (gid_t)strtoul(at, &end, 10);
		if (end == at)
			return text != NULL;
		if (!ht_array_push(groups, group))
			return false;
		at = end;
	}
}

bool ht_proc_status_groups(int directory, const char *path, struct ht_group_ids *groups)
{
	return ht_proc_status_read_with_groups(directory, path, groups).is_read;
}

struct ht_proc_status ht_proc_status_read_with_groups(int directory, const char *path,
						      struct ht_group_ids *groups)
{
	HT_AUTO_FREE char *text = read_whole(directory, path);
	return parse_status(parse_groups(text, groups) ? text : NULL);
}
