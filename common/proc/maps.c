#include "common/proc/maps.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* The kernel prints lower-case digits with no sign or prefix, so strtoull would only be slower. */
static uint64_t take_number(char **at, unsigned base)
{
	for (uint64_t value = 0;; ++*at) {
		if (**at >= '0' && **at <= '9')
			value = value * base + (unsigned)(**at - '0');
		else if (base == 16 && **at >= 'a' && **at <= 'f')
			value = value * base + (unsigned)(**at - 'a' + 10);
		else
			return value;
	}
}

/*
 * Parses "START-END PERMISSIONS OFFSET DEVICE INODE NAME", where the name may be empty or hold
 * spaces. Returns the name, or NULL if the line has another form.
 */
static char *parse_mapping(char *at, struct ht_maps_entry *entry)
{
	entry->start = take_number(&at, 16);
	if (*at++ != '-')
		return NULL;
	entry->end = take_number(&at, 16);
	if (strnlen(at, 5) < 5)
		return NULL;
	entry->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
			    (at[3] == 'x' ? PROT_EXEC : 0);
	entry->is_shared = at[4] == 's';
	for (int field = 0; field < 3; field++)
		if (!(at = strchr(at + 1, ' ')))
			return NULL;
	at++;
	entry->inode = take_number(&at, 10);
	return at + strspn(at, " ");
}

/* Returns the new entry, or NULL if the line is left out or `names.failed` has been set. */
static struct ht_maps_entry *add_mapping(struct ht_maps *maps, char *line, size_t length)
{
	if (line[length - 1] == '\n')
		line[--length] = '\0';
	struct ht_maps_entry entry = { .name = maps->names.length };
	const char *name = parse_mapping(line, &entry);
	/*
	 * A mapping that grows while we read is listed twice. [vsyscall] is the kernel's own page.
	 */
	size_t count = maps->entries.count;
	if (!name || (count && entry.start < maps->entries.items[count - 1].end) ||
	    strcmp(name, "[vsyscall]") == 0)
		return NULL;
	ht_text_append(&maps->names, name, (size_t)(line + length - name) + 1);
	if (!maps->names.failed && ht_array_push(&maps->entries, entry))
		return &maps->entries.items[count];
	maps->names.failed = true;
	return NULL;
}

static inline uint64_t bytes_after(const char *line, const char *key)
{
	size_t length = strlen(key);
	return *line == *key && strncmp(line, key, length) == 0
		       ? strtoull(line + length, NULL, 10) * 1024
		       : 0;
}

static void parse_detail(const char *line, struct ht_maps_entry *entry)
{
	entry->resident += bytes_after(line, "Rss:");
	entry->has_private_pages |= bytes_after(line, "Anonymous:") || bytes_after(line, "Swap:") ||
				    bytes_after(line, "Private_Hugetlb:") ||
				    bytes_after(line, "Shared_Hugetlb:");
	if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0)
		entry->is_device =
			strstr(line, " io") || strstr(line, " pf") || strstr(line, " mm");
}

int ht_maps_read_until(struct ht_maps *maps, FILE *file, uint64_t address)
{
	maps->entries.count = maps->names.length = 0;
	maps->names.failed = false;
	if (!file)
		return ESRCH;
	/* Without the flush, rewind may keep what stdio has buffered, which is out of date. */
	fflush(file);
	rewind(file);

	HT_AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	struct ht_maps_entry *entry = NULL;
	for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
		/* In smaps, lines of the form "Key: value" follow each mapping. */
		if (*line >= 'A' && *line <= 'Z') {
			if (entry)
				parse_detail(line, entry);
			continue;
		}
		entry = add_mapping(maps, line, (size_t)length);
		if (maps->names.failed)
			return ENOMEM;
		if (entry && entry->end > address)
			return 0;
	}
	/* When the address space goes away, the file simply ends early. */
	if (!maps->entries.count || !ht_maps_is_alive(file))
		return ESRCH;
	return feof(file) && !ferror(file) ? 0 : EIO;
}

int ht_maps_read(struct ht_maps *maps, FILE *file)
{
	return ht_maps_read_until(maps, file, UINT64_MAX);
}

void ht_maps_deinit(struct ht_maps *maps)
{
	free(maps->entries.items);
	ht_text_deinit(&maps->names);
	*maps = (struct ht_maps){ 0 };
}

bool ht_maps_is_alive(FILE *file)
{
	char first;
	return pread(fileno(file), &first, 1, 0) == 1;
}

const struct ht_maps_entry *ht_maps_find(const struct ht_maps *maps, uint64_t address)
{
	const struct ht_maps_entry *entries = maps->entries.items;
	size_t at = ht_partition_point(maps->entries.count, i, entries[i].end <= address);
	return at < maps->entries.count && address >= entries[at].start ? &entries[at] : NULL;
}
