#include "common/symbols/worker_messages.h"

void ht_reply_begin_answer(struct ht_text *reply, const struct ht_named_frames *frames)
{
	ht_text_append(reply, (const char *)frames, sizeof(*frames));
}

static void add_string(struct ht_text *reply, const char *string)
{
	if (string)
		ht_text_append(reply, string, strlen(string) + 1);
}

void ht_reply_add_frame(struct ht_text *reply, const struct ht_named_frame *frame)
{
	ht_text_append(reply, (const char *)frame, sizeof(*frame));
	add_string(reply, frame->function);
	add_string(reply, frame->file);
}

static bool read_bytes(const struct ht_text *reply, size_t *at, void *out, size_t size)
{
	if (reply->length - *at < size)
		return false;
	memcpy(out, reply->bytes + *at, size);
	*at += size;
	return true;
}

/* *string is the other process's pointer, which only says whether there is a string. */
static bool read_string(const struct ht_text *reply, size_t *at, const char **string)
{
	if (!*string)
		return true;
	*string = reply->bytes + *at;
	const char *end = memchr(*string, '\0', reply->length - *at);
	if (end)
		*at = (size_t)(end + 1 - reply->bytes);
	return end != NULL;
}

bool ht_reply_read_answer(const struct ht_text *reply, size_t *at, struct ht_named_frames *out)
{
	struct ht_named_frames sent;
	if (!read_bytes(reply, at, &sent, sizeof(sent)))
		return false;
	size_t count = sent.list.count;
	sent.list = out->list;
	*out = sent;
	for (size_t i = 0; i < count; i++) {
		struct ht_named_frame frame;
		if (!read_bytes(reply, at, &frame, sizeof(frame)) ||
		    !read_string(reply, at, &frame.function) ||
		    !read_string(reply, at, &frame.file))
			return false;
		frame.built_name = NULL;
		if (!ht_named_frames_push(out, frame))
			return false;
	}
	return true;
}
