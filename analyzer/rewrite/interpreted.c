#include "analyzer/rewrite/interpreted.h"

#include "common/format/tidy.h"

struct interpreted_rewriter {
	struct ht_rewriter base;
	struct ht_text strings; /* The recording's own, each ended by a NUL. */
	HT_ARRAY(size_t) string_starts;
	struct ht_named_frames recorded;
	bool is_next_ip_inferred;
	struct ht_text path;
};

static void remember_string(struct interpreted_rewriter *rewriter, struct ht_slice text)
{
	ht_push(&rewriter->string_starts, rewriter->strings.length);
	ht_text_append_printable(&rewriter->strings, text.bytes, text.length);
	ht_text_append(&rewriter->strings, "", 1);
	ht_must(!rewriter->strings.failed);
}

static const char *string_at(const struct interpreted_rewriter *rewriter, uint64_t number)
{
	return number ? rewriter->strings.bytes + rewriter->string_starts.items[number - 1] : NULL;
}

static bool is_offset_name(const char *function)
{
	const char *plus = strrchr(function, '+');
	return plus && !strncmp(plus, "+0x", 3) && !plus[3 + strspn(plus + 3, "0123456789abcdef")];
}

static enum ht_frame_detail detail_of(const struct ht_named_frames *frames)
{
	const char *function = frames->list.count ? ht_last(&frames->list)->function : NULL;
	if (function && is_offset_name(function))
		return HT_DETAIL_OFFSET;
	if (frames->list.count && frames->list.items[0].file && !frames->list.items[0].is_inferred)
		return HT_DETAIL_LINE;
	return function ? HT_DETAIL_FUNCTION : HT_DETAIL_NONE;
}

static void set_recorded(struct interpreted_rewriter *rewriter, const struct ht_frame_list *list)
{
	struct ht_named_frames *frames = &rewriter->recorded;
	ht_named_frames_clear(frames);
	for (size_t i = 0; i < list->count; i++) {
		struct ht_named_frame frame = {
			.function = string_at(rewriter, list->items[i].function),
			.file = string_at(rewriter, list->items[i].file),
			.line = (uint32_t)list->items[i].line,
			.is_inferred = !i && rewriter->is_next_ip_inferred,
		};
		ht_must(ht_named_frames_push(frames, frame));
	}
	frames->detail = detail_of(frames);
	rewriter->is_next_ip_inferred = false;
}

static size_t count_names(const struct ht_named_frames *frames)
{
	size_t count = 0;
	ht_for_each (frame, &frames->list)
		count += (frame->function != NULL) + (frame->file && !frame->is_inferred);
	return count;
}

static bool is_inferred(const struct ht_named_frames *frames)
{
	return frames->list.count && frames->list.items[0].is_inferred;
}

static bool is_better(const struct ht_named_frames *found, const struct ht_named_frames *recorded)
{
	if (found->detail != recorded->detail)
		return found->detail > recorded->detail &&
		       count_names(found) >= count_names(recorded);
	if (count_names(found) != count_names(recorded))
		return count_names(found) > count_names(recorded);
	return is_inferred(found) && !is_inferred(recorded);
}

static bool is_module(struct interpreted_rewriter *rewriter, const char *path, const char *recorded)
{
	rewriter->path.length = 0;
	ht_text_append_printable(&rewriter->path, path, strlen(path));
	return !strcmp(ht_text_string(&rewriter->path), recorded);
}

static struct ht_error *rewrite_ip(struct interpreted_rewriter *rewriter,
				   const struct ht_ip_record *ip)
{
	struct ht_rewriter *base = &rewriter->base;
	uint64_t address = ip->address;
	const char *module = string_at(rewriter, ip->module), *path;
	set_recorded(rewriter, &ip->frames);
	uint32_t number =
		module ? ht_namer_add_string(base->namer, module, strlen(module), &base->out) : 0;

	const struct ht_named_frames *best = &rewriter->recorded;
	const struct ht_named_frames *found = ht_namer_look_up(base->namer, address, &path);
	if (module && path && is_module(rewriter, path, module)) {
		if (is_better(found, best)) {
			best = found;
			base->has_improved = true;
		} else if (found->lacks_file && best->detail <= HT_DETAIL_OFFSET) {
			ht_rewriter_note_missing(base, number, path);
		}
	}
	return ht_namer_add_frames(base->namer, address, number, best, &base->out);
}

static struct ht_error *rewrite_module(struct interpreted_rewriter *rewriter,
				       const struct ht_module_record *module)
{
	ht_unescape(module->path, &rewriter->path);
	struct ht_module_info info = { .path = ht_text_string(&rewriter->path),
				       .fd = -1,
				       .bias = module->bias,
				       .start = module->start,
				       .end = module->end,
				       .build_id = module->identity.build_id,
				       .build_id_size = module->identity.build_id_size,
				       .load_size = module->identity.load_size };
	rewriter->base.has_modules = true;
	return ht_namer_add_module(rewriter->base.namer, &info, &rewriter->base.out);
}

/* An `i` record that ends after its address is repaired: it gets no module and no frame. */
static struct ht_error *decode_ip(struct ht_rewriter *base, struct ht_cursor line,
				  struct ht_record *ret)
{
	struct ht_error *error = ht_rewriter_decode(base, HT_RECORD_IP, line, ret);
	if (!error || !base->decoder.sound_fields)
		return error;
	ht_cursor_word(&line); /* The tag. */
	ht_cursor_word(&line); /* The address. */
	if (!ht_cursor_at_end(&line))
		return error;
	ht_error_destroy(error);
	ret->ip = (struct ht_ip_record){ .address = ret->ip.address };
	return NULL;
}

static uint64_t address_in(struct ht_rewriter *base, struct ht_cursor line)
{
	(void)base;
	uint64_t address;
	return ht_slice_is(ht_cursor_word(&line), "i") && ht_cursor_hex(&line, &address) ? address
											 : 0;
}

static struct ht_error *rewrite(struct ht_rewriter *base, struct ht_cursor line)
{
	if (ht_copy_hot_line(&base->out, line.at))
		return NULL;
	struct interpreted_rewriter *rewriter = (struct interpreted_rewriter *)base;
	enum ht_record_type type = ht_rewriter_type_of(base, line);
	struct ht_record record;
	struct ht_error *error = NULL;
	switch (type) {
	case HT_RECORD_STRING:
		error = ht_rewriter_decode(base, type, line, &record);
		if (!error)
			remember_string(rewriter, record.string);
		break;
	case HT_RECORD_INFERRED:
		rewriter->is_next_ip_inferred = true;
		break;
	case HT_RECORD_IP:
		ht_rewriter_look_ahead(base, line, address_in);
		error = decode_ip(base, line, &record);
		return error ? error : rewrite_ip(rewriter, &record.ip);
	case HT_RECORD_MODULE:
		error = ht_rewriter_decode(base, type, line, &record);
		return error ? error : rewrite_module(rewriter, &record.module);
	case HT_RECORD_UNLOAD:
		error = ht_rewriter_decode(base, type, line, &record);
		if (!error)
			ht_namer_remove_module(base->namer, record.unload_start, &base->out);
		break;
	case HT_RECORD_UNNAMED: /* The output is named. */
		break;
	default:
		ht_rewriter_copy(base, type, line);
	}
	return error;
}

static void destroy(struct ht_rewriter *base)
{
	struct interpreted_rewriter *rewriter = (struct interpreted_rewriter *)base;
	ht_text_deinit(&rewriter->strings);
	ht_text_deinit(&rewriter->path);
	ht_named_frames_deinit(&rewriter->recorded);
	free(rewriter->string_starts.items);
}

struct ht_rewriter *ht_interpreted_rewriter_create(void)
{
	struct interpreted_rewriter *rewriter = ht_new(struct interpreted_rewriter, 1);
	rewriter->base = (struct ht_rewriter){ .rewrite = rewrite, .destroy = destroy };
	ht_decoder_init(&rewriter->base.decoder, false);
	return &rewriter->base;
}
