#include "common/symbols/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "common/base/range_map.h"

enum {
	MAX_LINE_BYTES = 4096, /* A longer line loses its end. */
	MAX_FILE_BYTES = 1 << 30,
	CHUNK_BYTES = 64 << 10
};

/* Names stay in the file, so memory goes only to the ranges that are current. */
struct ht_perf_map {
	struct ht_perf_map_source source;
	int fd;
	off_t read_bytes;
	bool is_in_long_line;
	struct ht_range_map code; /* A range's tag is the offset of its name. */
	char name[MAX_LINE_BYTES + 1];
};

struct ht_perf_map *ht_perf_map_create(const struct ht_perf_map_source *source)
{
	struct ht_perf_map *map = calloc(1, sizeof(*map));
	if (map) {
		map->source = *source;
		map->fd = -1;
	}
	return map;
}

void ht_perf_map_destroy(struct ht_perf_map *map)
{
	if (!map)
		return;
	ht_close_at(&map->fd);
	ht_range_map_deinit(&map->code);
	free(map);
}

static int open_if_trusted(const struct ht_perf_map_source *source)
{
	int fd = open(source->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
			status.st_uid != source->owner || status.st_mtime < source->started)) {
		close(fd);
		return -1;
	}
	return fd;
}

static void add_line(struct ht_perf_map *map, const char *line, off_t offset)
{
	char *size_text, *name;
	uint64_t start = strtoull(line, &size_text, 16);
	uint64_t end = start + strtoull(size_text, &name, 16);
	if (size_text == line || end <= start || (*name != ' ' && *name != '\t'))
		return;
	name += strspn(name, " \t");
	for (struct ht_range replaced; ht_range_map_take(&map->code, start, end, &replaced);)
		continue;
	ht_range_map_add(
		&map->code,
		(struct ht_range){ start, end, .tag = (uint32_t)(offset + (name - line)) });
}

/* Returns how many bytes it has used. A last line without a newline is still being written. */
static size_t add_lines(struct ht_perf_map *map, char *bytes, size_t length)
{
	size_t at = 0;
	while (at < length) {
		char *newline = memchr(bytes + at, '\n', length - at);
		if (!newline && length - at < MAX_LINE_BYTES)
			break;
		char *end = newline ? newline : bytes + length - 1;
		*end = '\0';
		if (!map->is_in_long_line)
			add_line(map, bytes + at, map->read_bytes + (off_t)at);
		map->is_in_long_line = !newline;
		at = (size_t)(end + 1 - bytes);
	}
	return at;
}

void ht_perf_map_refresh(struct ht_perf_map *map)
{
	if (map->fd < 0)
		map->fd = open_if_trusted(&map->source);
	struct stat status;
	if (map->fd < 0 || fstat(map->fd, &status) != 0)
		return;
	if (status.st_size < map->read_bytes) {
		ht_range_map_deinit(&map->code);
		map->read_bytes = 0;
		map->is_in_long_line = false;
	}
	char bytes[CHUNK_BYTES];
	for (size_t used = 1;
	     used && map->read_bytes < status.st_size && map->read_bytes < MAX_FILE_BYTES;) {
		ssize_t length = pread(map->fd, bytes, sizeof(bytes), map->read_bytes);
		used = length > 0 ? add_lines(map, bytes, (size_t)length) : 0;
		map->read_bytes += (off_t)used;
	}
}

/* Cuts `:NUMBER` off the end of the text, and returns the number; 0 if there is none. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	if (!digits || digits > 9 || colon[1 + digits])
		return 0;
	*colon = '\0';
	return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/*
 * V8 writes `KIND:FUNCTION FILE:LINE:COLUMN`, with a sign before FUNCTION for how well it is
 * optimized. Without the kind and the sign, all versions of a function are one frame.
 */
static bool read_v8_name(char *name, struct ht_named_frame *ret)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	size_t kind = 0;
	while (kind < HT_COUNT(kinds) && strncmp(name, kinds[kind], strlen(kinds[kind])) != 0)
		kind++;
	if (kind == HT_COUNT(kinds))
		return false;
	name += strlen(kinds[kind]);
	name += strspn(name, "*~^+'");
	/* Both `get size` and a path can have spaces, but a path nearly always starts with /. */
	char *space = strstr(name, " /");
	space = space ? space : strrchr(name, ' ');
	if (space) {
		*space = '\0';
		ret->file = space + 1;
		uint32_t last = cut_number(space + 1);
		uint32_t before_last = cut_number(space + 1);
		ret->line = before_last ? before_last : last;
	}
	ret->function = *name ? name : "(anonymous)";
	return true;
}

/* Python writes `py::FUNCTION:FILE`. */
static bool read_python_name(char *name, struct ht_named_frame *ret)
{
	size_t prefix = strlen("py::");
	char *colon = strncmp(name, "py::", prefix) ? NULL : strchr(name + prefix, ':');
	if (!colon)
		return false;
	*colon = '\0';
	*ret = (struct ht_named_frame){ .function = name + prefix, .file = colon + 1 };
	return true;
}

bool ht_perf_map_find(struct ht_perf_map *map, uint64_t address, struct ht_named_frame *ret)
{
	const struct ht_range *code = ht_range_map_next(&map->code, address);
	if (!code || code->start > address)
		return false;
	ssize_t length = pread(map->fd, map->name, MAX_LINE_BYTES, (off_t)code->tag);
	map->name[length > 0 ? length : 0] = '\0';
	map->name[strcspn(map->name, "\r\n")] = '\0';
	*ret = (struct ht_named_frame){ .function = map->name };
	return read_v8_name(map->name, ret) || read_python_name(map->name, ret) || *map->name;
}
