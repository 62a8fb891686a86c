#include "analyzer/profile/profile.h"

#include <stdarg.h>
#include <stdio.h>

enum {
	MAX_MESSAGES = 100,
	MAX_MESSAGE_BYTES = 2000
};

void ht_profile_init(struct ht_profile *profile)
{
	*profile = (struct ht_profile){ 0 };
	ht_stack_table_init(&profile->table);
}

void ht_profile_deinit(struct ht_profile *profile)
{
	ht_stack_table_deinit(&profile->table);
	free(profile->stacks.items);
	free(profile->threads.items);
	free(profile->sizes.items);
	free(profile->suppressions.items);
	free(profile->memory.areas.items);
	ht_timeline_deinit(&profile->timeline);
	ht_messages_deinit(&profile->allocators);
	ht_messages_deinit(&profile->scope);
	ht_messages_deinit(&profile->warnings);
	ht_messages_deinit(&profile->notes);
	*profile = (struct ht_profile){ 0 };
}

static int by_size(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_size_count *)a)->size,
			  ((const struct ht_size_count *)b)->size);
}

void ht_profile_sort_sizes(struct ht_profile *profile)
{
	size_t kept = 0;
	ht_for_each (size, &profile->sizes)
		if (size->calls)
			profile->sizes.items[kept++] = *size;
	profile->sizes.count = kept;
	ht_sort(&profile->sizes, by_size, NULL);
}

struct ht_histogram ht_histogram_of(const struct ht_profile *profile)
{
	struct ht_histogram histogram = { 0 };
	int64_t max_size = 8;
	ht_for_each (size, &profile->sizes) {
		while (max_size < size->size)
			max_size *= 2;
		histogram.count += !histogram.count ||
				   histogram.buckets[histogram.count - 1].max_size != max_size;
		struct ht_bucket *bucket = &histogram.buckets[histogram.count - 1];
		bucket->max_size = max_size;
		bucket->calls += size->calls;
		bucket->bytes += size->calls * size->size;
	}
	return histogram;
}

void ht_messages_add(struct ht_messages *messages, const char *format, ...)
{
	if (messages->count > MAX_MESSAGES)
		return;
	char line[MAX_MESSAGE_BYTES] = "further messages are left out";
	va_list args;
	va_start(args, format);
	if (messages->count < MAX_MESSAGES)
		vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	struct ht_text clean = { 0 };
	ht_text_append_printable(&clean, line, strlen(line));
	bool is_new = true;
	ht_for_each (message, messages)
		is_new &= strcmp(*message, ht_text_string(&clean)) != 0;
	if (is_new)
		ht_push(messages, ht_copy_string(ht_text_string(&clean)));
	ht_text_deinit(&clean);
}

void ht_messages_deinit(struct ht_messages *messages)
{
	ht_for_each (message, messages)
		free(*message);
	free(messages->items);
	*messages = (struct ht_messages){ 0 };
}
