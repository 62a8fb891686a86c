#include "common/format/boundaries.h"

#include "common/format/format.h"

bool ht_is_closing_line(struct ht_slice line)
{
	static const char heaptrack_last[] = "# ips:";
	return ht_slice_is(line, "#end " HT_END_EXIT) || ht_slice_is(line, "#end " HT_END_EXEC) ||
	       ht_slice_is(line, "#end " HT_END_DETACH) ||
	       ht_slice_is(line, "#end " HT_END_KILLED) ||
	       (line.length >= strlen(heaptrack_last) &&
		!memcmp(line.bytes, heaptrack_last, strlen(heaptrack_last)));
}

bool ht_tag_can_follow_command(enum ht_record_type type, struct ht_slice tag)
{
	switch (type) {
	case HT_RECORD_SYSTEM:
	case HT_RECORD_SUPPRESSION:
	case HT_RECORD_ATTACHED:
	case HT_RECORD_STRING:
	case HT_RECORD_IP:
	case HT_RECORD_TRACE:
	case HT_RECORD_ALLOCATION_INFO:
	case HT_RECORD_TIME:
	case HT_RECORD_RSS:
		return true;
	default:
		return ht_tag_is_comment(tag);
	}
}

bool ht_line_ends_command(const struct ht_decoder *decoder, struct ht_cursor line)
{
	uint64_t number;
	switch (ht_record_type_of(decoder, ht_cursor_word(&line))) {
	case HT_RECORD_ATTACHED:
		return ht_cursor_at_end(&line);
	case HT_RECORD_SUPPRESSION:
		return !strncmp(ht_cursor_word(&line).bytes, "leak:", strlen("leak:"));
	case HT_RECORD_STRING:
	case HT_RECORD_RAW_MODULE:
		return decoder->format < HT_FIRST_SIZED_FORMAT || ht_cursor_hex(&line, &number);
	case HT_RECORD_SYSTEM:
	case HT_RECORD_IP:
	case HT_RECORD_TRACE:
	case HT_RECORD_RAW_TRACE:
	case HT_RECORD_ALLOCATION_INFO:
	case HT_RECORD_TIME:
		return ht_cursor_hex(&line, &number);
	default:
		return false;
	}
}
