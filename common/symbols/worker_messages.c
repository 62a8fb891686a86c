#include "common/symbols/worker_messages.h"

struct answer_header {
	uint32_t frame_count;
	uint32_t alias_count;
	uint32_t detail;
	uint32_t lacks_file;
	uint64_t extent;
};

/* The frame's function and file follow, each ending with a NUL. An unknown one is empty. */
struct frame_header {
	uint32_t line;
	uint32_t is_inferred;
};

void ht_reply_begin_answer(struct ht_text *reply, const struct ht_named_frames *frames)
{
	struct answer_header header = { (uint32_t)frames->list.count,
					(uint32_t)frames->aliases.count, frames->detail,
					frames->lacks_file, frames->extent };
	ht_text_append(reply, (const char *)&header, sizeof(header));
}

void ht_reply_add_string(struct ht_text *reply, const char *string)
{
	ht_text_append(reply, string ? string : "", (string ? strlen(string) : 0) + 1);
}

void ht_reply_add_frame(struct ht_text *reply, const struct ht_named_frame *frame)
{
	struct frame_header header = { frame->line, frame->is_inferred };
	ht_text_append(reply, (const char *)&header, sizeof(header));
	ht_reply_add_string(reply, frame->function);
	ht_reply_add_string(reply, frame->file);
}

static bool read_bytes(const struct ht_text *reply, size_t *at, void *out, size_t size)
{
	if (reply->length - *at < size)
		return false;
	memcpy(out, reply->bytes + *at, size);
	*at += size;
	return true;
}

static bool read_string(const struct ht_text *reply, size_t *at, const char **ret)
{
	const char *string = reply->bytes + *at;
	const char *end = memchr(string, '\0', reply->length - *at);
	if (!end)
		return false;
	*at = (size_t)(end + 1 - reply->bytes);
	*ret = *string ? string : NULL;
	return true;
}

static bool read_frame(const struct ht_text *reply, size_t *at, struct ht_named_frames *out)
{
	struct frame_header header;
	if (!read_bytes(reply, at, &header, sizeof(header)))
		return false;
	struct ht_named_frame frame = { .line = header.line, .is_inferred = header.is_inferred };
	return read_string(reply, at, &frame.function) && read_string(reply, at, &frame.file) &&
	       ht_named_frames_push(out, frame);
}

bool ht_reply_read_answer(const struct ht_text *reply, size_t *at, struct ht_named_frames *out)
{
	struct answer_header header;
	if (!read_bytes(reply, at, &header, sizeof(header)) || header.detail > HT_DETAIL_LINE)
		return false;
	out->detail = header.detail;
	out->lacks_file = header.lacks_file;
	out->extent = header.extent;
	out->is_demangled = true;
	for (uint32_t i = 0; i < header.frame_count; i++)
		if (!read_frame(reply, at, out))
			return false;
	for (uint32_t i = 0; i < header.alias_count; i++) {
		const char *alias;
		if (!read_string(reply, at, &alias) ||
		    (alias && !ht_array_push(&out->aliases, alias)))
			return false;
	}
	return true;
}
