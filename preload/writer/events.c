#include "preload/writer/events.h"

#include "preload/writer/failure.h"
#include "preload/writer/notes.h"

#define INLINE inline __attribute__((always_inline))

enum {
	CALL_FRACTION_BITS = 16
};

static INLINE void count_alloc(struct ht_totals *totals, uint64_t calls, uint64_t bytes)
{
	totals->allocations += calls;
	totals->live_bytes += bytes;
	if (totals->live_bytes > totals->peak_bytes)
		totals->peak_bytes = totals->live_bytes;
}

static __attribute__((noinline)) void estimate(struct ht_writer *writer, uint32_t site,
					       bool is_alloc, bool is_temporary)
{
	uint64_t size = ht_site_size(&writer->sites, site);
	uint64_t bytes = ht_sites_weight(&writer->sites, size);
	uint64_t calls =
		size ? (uint64_t)((double)bytes / (double)size * (1 << CALL_FRACTION_BITS)) : 0;
	if (is_alloc) {
		count_alloc(&writer->estimates, calls, bytes);
	} else {
		writer->estimates.live_bytes -= bytes;
		writer->estimates.temporary += is_temporary ? calls : 0;
	}
}

struct ht_totals ht_writer_totals(const struct ht_writer *writer)
{
	if (!writer->sites.sample_bytes)
		return writer->totals;
	struct ht_totals totals = writer->estimates;
	totals.allocations >>= CALL_FRACTION_BITS;
	totals.temporary >>= CALL_FRACTION_BITS;
	return totals;
}

static __attribute__((noinline)) uint32_t number_birth(struct ht_writer *writer, uint32_t tick,
						       uint32_t thread)
{
	uint32_t birth =
		ht_live_blocks_number_birth(&writer->live, (struct ht_birth){ tick, thread });
	writer->birth_epoch += birth == 0;
	return birth;
}

/* Which thread comes next is hard to predict, so this has no branch. */
static INLINE char *put_thread(char *at, const struct ht_source *source, bool is_wanted)
{
	memcpy(at, source->thread_field, sizeof(source->thread_field));
	return at + (source->thread_field_size & -(uint32_t)is_wanted);
}

static INLINE void write_alloc(struct ht_writer *writer, struct ht_source *source, uint64_t address,
			       uint32_t site)
{
	if (ht_unlikely(source->birth_epoch != writer->birth_epoch)) {
		source->birth = number_birth(writer, writer->tick, source->thread);
		source->birth_epoch = writer->birth_epoch;
	}
	if (ht_unlikely(writer->sites.all.items[site].number >= HT_UNNUMBERED))
		site = ht_sites_number(&writer->sites, site);
	uint32_t number = writer->sites.all.items[site].number;
	count_alloc(&writer->totals, 1, ht_site_size(&writer->sites, site));
	ht_live_blocks_add(&writer->live, (struct ht_young_block){ address, site, source->birth });
	if (ht_unlikely(writer->sites.sample_bytes))
		estimate(writer, site, true, false);
	bool is_other_thread = source->thread != writer->last_thread;
	writer->last_thread = source->thread;
	writer->last_number = number;

	char *at = ht_output_reserve(&writer->output);
	memcpy(at, "+ ", 2);
	at = put_thread(ht_put_hex(at + 2, number), source, is_other_thread);
	*at++ = '\n';
	writer->output.cursor = at;
}

static INLINE void write_release(struct ht_writer *writer, const struct ht_source *source,
				 struct ht_block block, bool is_sampled_temporary)
{
	if (ht_unlikely(!block.site))
		return;
	uint32_t number = writer->sites.all.items[block.site].number;
	writer->totals.live_bytes -= ht_site_size(&writer->sites, block.site);
	writer->totals.temporary += writer->last_number == number;
	if (ht_unlikely(writer->sites.sample_bytes))
		estimate(writer, block.site, false, is_sampled_temporary);
	uint32_t age = writer->tick - block.tick;
	bool needs_owner = block.thread != source->thread || is_sampled_temporary;
	bool needs_thread = needs_owner | (source->thread != writer->last_thread);
	writer->last_thread = source->thread;
	writer->last_number = 0;

	char *at = ht_output_reserve(&writer->output);
	memcpy(at, "- ", 2);
	at = ht_put_hex(at + 2, number);
	if (ht_likely(age < 10)) {
		at[0] = ' ';
		at[1] = (char)('0' + age);
		at += 2 * (size_t)(needs_thread | (age != 0));
	} else {
		at = ht_put_field(at, age);
	}
	at = put_thread(at, source, needs_thread);
	if (ht_unlikely(needs_owner))
		at = ht_put_field(at, block.thread);
	if (ht_unlikely(is_sampled_temporary))
		at = ht_put_field(at, 1);
	*at++ = '\n';
	writer->output.cursor = at;
}

static void conclude_resize(struct ht_writer *writer, struct ht_source *source,
			    enum ht_resize_outcome outcome)
{
	if (!source->intents.count)
		return;
	struct ht_intent intent = source->intents.items[--source->intents.count];
	if (outcome != HT_BLOCK_STAYS) {
		write_release(writer, source, intent.block, outcome == HT_BLOCK_WAS_TEMPORARY);
	} else if (intent.block.site) {
		uint32_t birth = number_birth(writer, intent.block.tick, intent.block.thread);
		ht_live_blocks_add(
			&writer->live,
			(struct ht_young_block){ intent.address, intent.block.site, birth });
	}
}

static __attribute__((noinline)) void
write_other(struct ht_writer *writer, struct ht_source *source, struct ht_decoded_event event)
{
	switch (event.kind) {
	case HT_EVENT_RESIZED:
		conclude_resize(writer, source, HT_BLOCK_IS_GONE);
		write_alloc(writer, source, event.word, event.site);
		break;
	case HT_EVENT_RESIZE_INTENT: {
		struct ht_intent intent = { event.word,
					    ht_live_blocks_take(&writer->live, event.word) };
		ht_check_memory(ht_array_push(&source->intents, intent));
		break;
	}
	case HT_EVENT_RESIZE_OUTCOME:
		conclude_resize(writer, source, (enum ht_resize_outcome)event.word);
		break;
	case HT_EVENT_RELEASE_TEMPORARY:
		write_release(writer, source, ht_live_blocks_take(&writer->live, event.word), true);
		break;
	default:
		ht_write_note(writer, source, (const void *)(uintptr_t)event.word, event.site);
	}
}

static size_t write_events(struct ht_writer *writer, struct ht_decoded_event *events, size_t count)
{
	struct ht_source *const *sources = writer->sources.items;
	size_t gaps = 0;
	for (size_t i = 0; i < count; i++) {
		struct ht_decoded_event event = events[i];
		struct ht_source *source = sources[event.source];
		events[i].kind = HT_EVENT_NONE;
		if (event.kind == HT_EVENT_ALLOC)
			write_alloc(writer, source, event.word, event.site);
		else if (ht_likely(event.kind == HT_EVENT_RELEASE))
			write_release(writer, source,
				      ht_live_blocks_take(&writer->live, event.word), false);
		else if (event.kind == HT_EVENT_NONE)
			gaps++;
		else
			write_other(writer, source, event);
	}
	return count - gaps;
}

/* A running program may hold pointers to free that lead past our hooks. Reuse gives that away. */
static void release_overwritten_block(struct ht_writer *writer, struct ht_decoded_event event)
{
	struct ht_block block = ht_live_blocks_take(&writer->live, event.word);
	if (!block.site)
		return;
	if (!writer->has_missed_releases)
		ht_output_line(
			&writer->output,
			"#warning the program releases blocks through a pointer that it took "
			"before heaptrace attached, so leaks and peaks are too high and temporary "
			"allocations are off; trace it from its start for exact figures");
	writer->has_missed_releases = true;
	write_release(writer, writer->sources.items[event.source], block, false);
}

size_t ht_write_events(struct ht_writer *writer, struct ht_decoded_event *events, size_t count)
{
	if (ht_likely(!writer->control->start.attached))
		return write_events(writer, events, count);
	size_t written = 0;
	for (struct ht_decoded_event *event = events; event < events + count; event++) {
		if (event->kind == HT_EVENT_ALLOC || event->kind == HT_EVENT_RESIZED)
			release_overwritten_block(writer, *event);
		written += write_events(writer, event, 1);
	}
	return written;
}
