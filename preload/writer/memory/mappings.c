#include "preload/writer/memory/mappings.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "preload/writer/base/failure.h"

enum {
	ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC
};

static uint64_t round_up(const struct ht_mappings *mappings, uint64_t address)
{
	return (address + mappings->page_size - 1) & -mappings->page_size;
}

static void note_change(struct ht_mappings *mappings)
{
	mappings->changes++;
	ht_check_memory(!mappings->ranges.failed);
}

static void clear(struct ht_mappings *mappings, uint64_t start, uint64_t end)
{
	for (struct ht_range piece; ht_range_map_take(&mappings->ranges, start, end, &piece);)
		start = piece.end;
}

const struct ht_range *ht_mappings_at(const struct ht_mappings *mappings, uint64_t address)
{
	const struct ht_range *range = ht_range_map_next(&mappings->ranges, address);
	return range && range->start <= address ? range : NULL;
}

void ht_mappings_print(const struct ht_mappings *mappings, const struct ht_range *range)
{
	const struct ht_mapped_area *area = &mappings->areas.all.items[range->tag];
	ht_print_record(mappings->output, HT_RECORD_MAP,
			.map = { range->start, range->end - range->start, range->protection,
				 area->kind, area->trace, range->owner, ht_slice_of(area->name) });
}

void ht_mappings_add(struct ht_mappings *mappings, struct ht_range range, uint32_t thread)
{
	range.start &= -mappings->page_size;
	range.end = round_up(mappings, range.end);
	if (range.start >= range.end)
		return;
	clear(mappings, range.start, range.end);
	range.owner = thread;
	ht_range_map_add(&mappings->ranges, range);
	note_change(mappings);
	ht_mappings_print(mappings, &range);
}

void ht_mappings_remove(struct ht_mappings *mappings, uint64_t start, uint64_t end, uint32_t trace)
{
	start &= -mappings->page_size;
	end = round_up(mappings, end);
	if (start >= end)
		return;
	clear(mappings, start, end);
	note_change(mappings);
	ht_print_record(mappings->output, HT_RECORD_UNMAP, .unmap = { start, end - start, trace });
}

void ht_mappings_protect(struct ht_mappings *mappings, uint64_t start, uint64_t end,
			 uint8_t protection, uint32_t trace)
{
	end = round_up(mappings, end);
	ht_range_map_protect(&mappings->ranges, start, end, protection);
	note_change(mappings);
	ht_print_record(mappings->output, HT_RECORD_PROTECT,
			.protect = { start, end - start, protection, trace });
}

/* Removes the range, except what other threads have mapped there between the call and its note. */
static void remove_older(struct ht_mappings *mappings, uint64_t start, uint64_t size,
			 uint64_t began, uint32_t trace)
{
	uint64_t end = start + size;
	const struct ht_range *range;
	for (uint64_t at = start;
	     (range = ht_range_map_next(&mappings->ranges, at)) && range->start < end;) {
		at = range->end;
		if (range->birth >= began) {
			ht_mappings_remove(mappings, start, range->start, trace);
			start = at;
		}
	}
	if (start < end)
		ht_mappings_remove(mappings, start, end, trace);
}

static enum ht_mapping_kind kind_of_call(const struct ht_mappings *mappings,
					 const struct ht_page_note *note)
{
	if (!(note->flags & MAP_ANONYMOUS))
		return HT_MAPPING_FILE;
	if (!note->is_from_libc)
		return HT_MAPPING_ANONYMOUS;
	if (note->flags & MAP_STACK)
		return HT_MAPPING_STACK;
	/* glibc reserves an arena as PROT_NONE, and may shrink it by mapping over its end. */
	bool is_arena = note->protection == PROT_NONE ||
			(note->flags & MAP_FIXED && ht_mappings_at(mappings, note->start));
	return is_arena ? HT_MAPPING_ARENA : HT_MAPPING_BLOCK;
}

static void add_for_call(struct ht_mappings *mappings, const struct ht_page_note *note,
			 struct ht_call_origin origin, enum ht_mapping_kind kind,
			 uint8_t protection)
{
	uint32_t area = ht_areas_find(&mappings->areas, kind, origin.trace, "");
	mappings->areas.all.items[area].caller = note->caller;
	ht_mappings_add(mappings,
			(struct ht_range){ .start = note->start,
					   .end = note->start + note->size,
					   .birth = note->ended,
					   .tag = area,
					   .protection = protection & ACCESS },
			origin.thread);
}

void ht_mappings_apply(struct ht_mappings *mappings, const struct ht_page_note *note,
		       struct ht_call_origin origin, struct ht_range *remapped)
{
	uint64_t end = round_up(mappings, note->start + note->size);
	switch ((enum ht_page_action)note->action) {
	case HT_PAGES_MAP:
		add_for_call(mappings, note, origin, kind_of_call(mappings, note),
			     note->protection);
		break;
	case HT_PAGES_BREAK:
		add_for_call(mappings, note, origin, HT_MAPPING_HEAP, PROT_READ | PROT_WRITE);
		break;
	case HT_PAGES_UNMAP:
		remove_older(mappings, note->start, note->size, note->began, origin.trace);
		break;
	case HT_PAGES_REMAP_INTENT: {
		const struct ht_range *old = ht_mappings_at(mappings, note->old_start);
		*remapped = old ? *old : (struct ht_range){ 0 };
		break;
	}
	case HT_PAGES_REMAP:
		/* Shrinking in place only unmaps, and may leave several mappings. */
		if (note->start == note->old_start && note->size <= note->old_size) {
			remove_older(mappings, end,
				     round_up(mappings, note->old_start + note->old_size) - end,
				     note->began, origin.trace);
			break;
		}
		remove_older(mappings, note->old_start, note->old_size, note->began, origin.trace);
		if (remapped->end)
			add_for_call(mappings, note, origin,
				     mappings->areas.all.items[remapped->tag].kind,
				     remapped->protection);
		else
			add_for_call(mappings, note, origin, HT_MAPPING_ANONYMOUS,
				     PROT_READ | PROT_WRITE);
		break;
	case HT_PAGES_PROTECT:
		ht_mappings_protect(mappings, note->start, end, note->protection & ACCESS,
				    origin.trace);
		break;
	case HT_PAGES_DISCARD:
		ht_print_record(mappings->output, HT_RECORD_DISCARD,
				.discard = { note->start, end - note->start, origin.trace });
		break;
	case HT_PAGES_LOAD:
		break;
	}
}
