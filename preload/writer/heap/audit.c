#include "preload/writer/heap/audit.h"

#include <inttypes.h>

#include "common/base/figure.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/shared_memory.h"

enum {
	SMALLEST_PAGE = 4096,
	REPORT_DELAY_MS = 5000
};

bool ht_audit_refuses(struct ht_heap_audit *audit, const struct ht_heap *heap,
		      struct ht_output *output, uint32_t info)
{
	uint64_t size = ht_info_size(&heap->infos, info);
	if (size < HT_IMPOSSIBLE_SIZE)
		return false;
	if (!audit->has_refused)
		ht_print_warning(
			output,
			"blocks of an impossible size (the first has %" PRIu64 " bytes) are left "
			"out of this recording; check the sizes that the program reports through "
			"heaptrace.h, or else try the system's malloc, since heaptrace may have "
			"misread the allocator",
			size);
	audit->has_refused = true;
	return true;
}

/*
 * Events do not name their allocator, so this goes by what layering needs. The shim sets the top
 * bit in the addresses of pools' blocks, and any other allocator takes whole pages from below.
 */
bool ht_audit_may_nest(const struct ht_heap_audit *audit, const struct ht_heap *heap,
		       uint64_t address, uint32_t outer, uint32_t inner)
{
	uint64_t outer_size = ht_info_size(&heap->infos, outer);
	bool is_pools = address > UINTPTR_MAX >> 1;
	bool is_pages = (address | outer_size) % SMALLEST_PAGE == 0;
	return audit->allocators > 1 && (is_pools || is_pages) &&
	       ht_info_size(&heap->infos, inner) < outer_size;
}

void ht_audit_count_missed(struct ht_heap_audit *audit, const struct ht_heap *heap, uint32_t info)
{
	audit->missed_blocks++;
	audit->missed_bytes += ht_info_size(&heap->infos, info);
}

static void warn_of_missed_releases(const struct ht_heap_audit *audit, struct ht_output *output,
				    bool is_last)
{
	const char *plural = audit->missed_blocks == 1 ? "" : "s";
	struct ht_figure bytes = ht_format_bytes((int64_t)audit->missed_bytes);
	struct ht_figure blocks = ht_format_count((int64_t)audit->missed_blocks);
	if (audit->reported_blocks) {
		ht_print_warning(output,
				 "by the end, heaptrace had missed the release of at least %s "
				 "block%s (%s)",
				 blocks.text, plural, bytes.text);
		return;
	}
	const char *advice =
		audit->is_attached
			? "The program may call free through a pointer that it took before "
			  "heaptrace attached; trace it from its start for exact figures"
			: "Look for a call that bypasses free, such as __libc_free, or for an "
			  "arena or pool that is emptied at once; a pool must report each release "
			  "through heaptrace.h";
	ht_print_warning(output,
			 "%sheaptrace missed the release of at least %s block%s (%s). "
			 "Each counts as released when its address was handed out again; until "
			 "then, leaks and peaks are too high. %s",
			 is_last ? "" : "so far, ", blocks.text, plural, bytes.text, advice);
}

/* A short run gets one warning, with the totals. A long one may be read before it has ended. */
void ht_audit_report(struct ht_heap_audit *audit, struct ht_output *output, uint64_t now_ns,
		     bool is_last)
{
	if (audit->missed_blocks == audit->reported_blocks)
		return;
	if (!audit->report_due_ns)
		audit->report_due_ns = now_ns + (uint64_t)REPORT_DELAY_MS * HT_NS_PER_MS;
	if (!is_last && (audit->reported_blocks || now_ns < audit->report_due_ns))
		return;
	warn_of_missed_releases(audit, output, is_last);
	audit->reported_blocks = audit->missed_blocks;
}

/* If so, every block that is released must have been allocated before our eyes. */
static bool has_seen_all_along(const struct ht_control *control)
{
	return control->start.role != HT_ROLE_CHILD && !control->start.attached &&
	       !control->heap_is_partial && !control->lost_events;
}

void ht_audit_check_redirection(struct ht_heap_audit *audit, const struct ht_control *control,
				struct ht_output *output)
{
	const struct ht_redirection_checks *checks = &control->redirection;
	bool has_unknown_calls = checks->has_unknown_calls;
	bool has_unknown_blocks =
		audit->has_unknown_release && *checks->allocators && has_seen_all_along(control);
	if (audit->has_warned_of_redirection || !(has_unknown_calls || has_unknown_blocks))
		return;
	audit->has_warned_of_redirection = true;
	char names[sizeof(checks->allocators)] = "";
	ht_copy_shared(names, checks->allocators, sizeof(names) - 1);
	ht_print_warning(
		output,
		"some blocks of %s are missing from this recording, because the program "
		"%s; for exact figures, link it with the allocator's shared library or the "
		"system's malloc",
		*names ? names : "a built-in allocator",
		has_unknown_calls ? "calls it in a way that heaptrace cannot trace, such as with a "
				    "heap of its own or from inlined code"
				  : "has released blocks that heaptrace did not see it allocate");
}
