#include "preload/writer/output/deferred.h"

#include "preload/writer/output/heap_records.h"

enum {
	CACHED_LABELS = 64,
	PREFETCH_BYTES = 1024
};

HT_HOT_PATH char *expand(char *at, struct ht_deferred_record record,
			 const struct ht_thread_field *thread)
{
	uint32_t flags_and_age = le32toh(record.flags_and_age);
	bool is_other_thread = flags_and_age & HT_DEFERRED_OTHER_THREAD;
	if (!(flags_and_age & HT_DEFERRED_RELEASE))
		return ht_emit_allocation(at, record.number, thread, is_other_thread);
	return ht_emit_release(
		at, (struct ht_hot_release){ .info = record.number,
					     .age = flags_and_age >> HT_DEFERRED_AGE_SHIFT,
					     .thread = thread,
					     .is_other_thread = is_other_thread,
					     .owner = record.owner,
					     .is_other_owner = record.owner != record.thread });
}

size_t ht_expand_deferred(char *text, const char *mixture, size_t size)
{
	struct ht_thread_label labels[CACHED_LABELS];
	for (uint32_t i = 0; i < CACHED_LABELS; i++)
		labels[i] = ht_thread_label_of(i);
	char *at = text;
	for (const char *end = mixture + size; mixture != end;) {
		__builtin_prefetch(mixture + PREFETCH_BYTES);
		if (ht_unlikely((unsigned char)*mixture > HT_DEFERRED_FLAGS)) {
			size_t length =
				(size_t)((const char *)rawmemchr(mixture, '\n') + 1 - mixture);
			at = mempcpy(at, mixture, length);
			mixture += length;
			continue;
		}
		struct ht_deferred_record record;
		memcpy(&record, mixture, sizeof(record));
		mixture += sizeof(record);
		struct ht_thread_label *label = &labels[record.thread % CACHED_LABELS];
		if (ht_unlikely(label->thread != record.thread))
			*label = ht_thread_label_of(record.thread);
		at = expand(at, record, &label->field);
	}
	return (size_t)(at - text);
}
