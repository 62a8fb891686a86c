/* Reads a file as plain text, zstd or gzip. Damaged data ends the stream without an error. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "analyzer/base/alloc.h"
#include "analyzer/read/frames_ahead.h"
#include "analyzer/read/source.h"

enum {
	MAX_WINDOW_LOG = 27, /* zstd's window may be up to 128 MiB. */
	INPUT_BYTES = 32 << 10,
	LEAST_FRAME_AHEAD_BYTES = 128 << 10, /* Of text. Smaller ones are not worth a thread. */
	MAGIC_BYTES = 4,
	GZIP_ONLY = 16 /* Added to the window bits, it makes zlib expect a gzip header. */
};

struct file_source {
	struct ht_source source;
	int fd;
	struct ht_file_status *status;
	/* Moves some input to out, or sets `ended`. */
	struct ht_error *(*decode)(struct file_source *file, ZSTD_outBuffer *out);
	ZSTD_DCtx *zstd;
	z_stream gzip;
	uint64_t frame_bytes;	       /* The text of the current zstd frame so far. */
	struct ht_frames_ahead *ahead; /* While it is not NULL, the input is not read here. */
	struct ht_slice ahead_text;
	off_t origin; /* Where the descriptor was at first. Known with `ahead`. */
	bool inside_frame;
	bool input_ended;
	bool ended;
	ZSTD_inBuffer in;
	unsigned char bytes[INPUT_BYTES];
};

static struct ht_error *read_input(struct file_source *file)
{
	if (file->in.pos == file->in.size)
		file->in.pos = file->in.size = 0;
	ssize_t got;
	do
		got = TEMP_FAILURE_RETRY(
			read(file->fd, file->bytes + file->in.size, INPUT_BYTES - file->in.size));
	while (!got && file->status->wait_for_more && file->status->wait_for_more(file->status));
	if (got < 0)
		return ht_error_from_errno(errno, "cannot read");
	file->in.size += (size_t)got;
	file->input_ended = got == 0;
	file->status->bytes_read += (uint64_t)got;
	return NULL;
}

static struct ht_error *stop_damaged(struct file_source *file, const char *damage)
{
	file->status->damage = damage;
	file->ended = true;
	return NULL;
}

static struct ht_error *decode_plain(struct file_source *file, ZSTD_outBuffer *out)
{
	size_t available = file->in.size - file->in.pos;
	out->pos = available < out->size ? available : out->size;
	memcpy(out->dst, file->bytes + file->in.pos, out->pos);
	file->in.pos += out->pos;
	return NULL;
}

/* After a frame of a moderate size, the next ones are likely to be such too. */
static void end_frame(struct file_source *file)
{
	bool is_moderate = file->frame_bytes >= LEAST_FRAME_AHEAD_BYTES &&
			   file->frame_bytes <= HT_MAX_FRAME_AHEAD_BYTES;
	file->frame_bytes = 0;
	if (!is_moderate || !file->status->frame_threads)
		return;
	file->origin = lseek(file->fd, 0, SEEK_CUR) - (off_t)file->status->bytes_read;
	uint64_t used = file->status->bytes_read - (file->in.size - file->in.pos);
	file->ahead = ht_frames_ahead_create(file->fd, file->origin + (off_t)used,
					     file->status->frame_threads);
	if (file->ahead)
		file->status->bytes_read = used;
}

/*
 * How much text comes before a damage depends on the pieces in which zstd gets its input. So those
 * are made the same as if no frame had been taken ahead.
 */
static struct ht_error *resume_reading(struct file_source *file)
{
	ht_frames_ahead_destroy(file->ahead);
	file->ahead = NULL;
	size_t used = file->status->bytes_read % INPUT_BYTES;
	file->status->bytes_read -= used;
	lseek(file->fd, file->origin + (off_t)file->status->bytes_read, SEEK_SET);
	file->in.pos = file->in.size = 0;
	struct ht_error *error = read_input(file);
	file->in.pos = MIN(used, file->in.size);
	return error;
}

static struct ht_error *take_from_ahead(struct file_source *file, ZSTD_outBuffer *out)
{
	struct ht_slice *text = &file->ahead_text;
	if (!text->length) {
		struct ht_slice next;
		size_t packed_bytes;
		if (!ht_frames_ahead_next(file->ahead, &next, &packed_bytes))
			return resume_reading(file);
		file->status->bytes_read += packed_bytes;
		*text = next;
	}
	out->pos = MIN(text->length, out->size);
	memcpy(out->dst, text->bytes, out->pos);
	*text = (struct ht_slice){ text->bytes + out->pos, text->length - out->pos };
	return NULL;
}

static struct ht_error *decode_zstd(struct file_source *file, ZSTD_outBuffer *out)
{
	size_t before = file->in.pos;
	size_t result = ZSTD_decompressStream(file->zstd, out, &file->in);
	switch (ZSTD_getErrorCode(result)) {
	case ZSTD_error_no_error:
		if (out->pos || file->in.pos != before)
			file->inside_frame = result != 0;
		file->frame_bytes += out->pos;
		if (!result)
			end_frame(file);
		return NULL;
	case ZSTD_error_frameParameter_windowTooLarge:
		return ht_error_create("the zstd window is over the limit of %u MiB; "
				       "pipe it through `zstd -dc --long=31`",
				       1u << (MAX_WINDOW_LOG - 20));
	case ZSTD_error_memory_allocation:
		return &ht_no_memory;
	case ZSTD_error_checksum_wrong:
		return stop_damaged(file, "its zstd checksum is wrong");
	default:
		return stop_damaged(file, "its zstd data is damaged");
	}
}

static struct ht_error *decode_gzip(struct file_source *file, ZSTD_outBuffer *out)
{
	z_stream *gzip = &file->gzip;
	gzip->next_in = file->bytes + file->in.pos;
	gzip->avail_in = (uInt)(file->in.size - file->in.pos);
	gzip->next_out = out->dst;
	gzip->avail_out = out->size < UINT_MAX ? (uInt)out->size : UINT_MAX;
	file->inside_frame |= gzip->avail_in != 0;
	int result = inflate(gzip, Z_NO_FLUSH);
	file->in.pos = (size_t)(gzip->next_in - file->bytes);
	out->pos = (size_t)(gzip->next_out - (Bytef *)out->dst);
	if (result == Z_STREAM_END) {
		file->inside_frame = false;
		inflateReset(gzip);
	} else if (result != Z_OK && result != Z_BUF_ERROR) {
		return stop_damaged(file, "its gzip data is damaged");
	}
	return NULL;
}

static bool is_zstd(const unsigned char *magic)
{
	bool is_skippable = (magic[0] & 0xf0) == 0x50 && !memcmp(magic + 1, "\x2a\x4d\x18", 3);
	return is_skippable || !memcmp(magic, "\x28\xb5\x2f\xfd", MAGIC_BYTES);
}

static struct ht_error *choose_codec(struct file_source *file)
{
	while (file->in.size < MAGIC_BYTES && !file->input_ended) {
		struct ht_error *error = read_input(file);
		if (error)
			return error;
	}
	file->decode = decode_plain;
	if (is_zstd(file->bytes)) {
		file->zstd = ZSTD_createDCtx();
		ht_must(file->zstd);
		ZSTD_DCtx_setParameter(file->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
		file->decode = decode_zstd;
	} else if (!memcmp(file->bytes, "\x1f\x8b", 2)) {
		ht_must(inflateInit2(&file->gzip, GZIP_ONLY + MAX_WBITS) == Z_OK);
		file->decode = decode_gzip;
	}
	return NULL;
}

static struct ht_error *read_file(struct ht_source *source, char *buffer, size_t capacity,
				  size_t *ret)
{
	struct file_source *file = (struct file_source *)source;
	struct ht_error *error = file->decode ? NULL : choose_codec(file);
	ZSTD_outBuffer out = { .dst = buffer, .size = capacity };
	while (!error && !out.pos && !file->ended) {
		error = file->ahead ? take_from_ahead(file, &out) : file->decode(file, &out);
		if (error || out.pos || file->ended || file->ahead || file->in.pos < file->in.size)
			continue;
		if (!file->input_ended)
			error = read_input(file);
		else if (file->inside_frame)
			stop_damaged(file, "its compressed data ends early");
		else
			file->ended = true;
	}
	*ret = out.pos;
	return error;
}

static void destroy_file(struct ht_source *source)
{
	struct file_source *file = (struct file_source *)source;
	ht_frames_ahead_destroy(file->ahead);
	ZSTD_freeDCtx(file->zstd);
	if (file->decode == decode_gzip)
		inflateEnd(&file->gzip);
	free(file);
}

struct ht_source *ht_source_from_fd(int fd, struct ht_file_status *status)
{
	struct file_source *file = ht_new(struct file_source, 1);
	file->source = (struct ht_source){ .read = read_file, .destroy = destroy_file };
	file->fd = fd;
	file->status = status;
	file->in.src = file->bytes;
	return &file->source;
}
