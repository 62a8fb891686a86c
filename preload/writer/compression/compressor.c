#include "preload/writer/compression/compressor.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "preload/writer/base/limits.h"
#include "preload/writer/base/pulse.h"
#include "preload/writer/compression/zstd_settings.h"

struct ht_compressor {
	ZSTD_CCtx *stream;
	struct ht_pacer pacer;
	_Atomic enum ht_pace pace; /* The pacer's, for other threads. */
	bool is_in_frame;
	int fd;
	const char *name;
	_Atomic uint64_t file_bytes;
	_Atomic uint64_t held_bytes;
	char buffer[ZSTD_COMPRESSBOUND(ZSTD_BLOCKSIZE_MAX) + 64];
};

struct ht_error *ht_compressor_create(int fd, const char *name, struct ht_compressor **ret)
{
	struct ht_compressor *compressor = calloc(1, sizeof(*compressor));
	if (!compressor || !(compressor->stream = ZSTD_createCCtx())) {
		free(compressor);
		return &ht_no_memory;
	}
	compressor->fd = fd;
	compressor->name = name;
	compressor->pacer = ht_pacer_start(ht_usable_cores());
	compressor->pace = compressor->pacer.pace;
	ht_zstd_set_pace(compressor->stream, compressor->pace);
	*ret = compressor;
	return NULL;
}

void ht_compressor_begin_file(struct ht_compressor *compressor, int fd)
{
	compressor->fd = fd;
	compressor->file_bytes = 0;
}

struct ht_compressed_sizes ht_compressor_sizes(const struct ht_compressor *compressor)
{
	return (struct ht_compressed_sizes){ compressor->file_bytes, compressor->held_bytes };
}

static struct ht_error *write_bytes(struct ht_compressor *compressor, const char *bytes,
				    size_t size)
{
	compressor->pacer.bytes_out += size;
	compressor->file_bytes += size;
	for (size_t done = 0; done < size;) {
		ht_pulse_count_write();
		ssize_t written = write(compressor->fd, bytes + done, size - done);
		ht_pulse_count_write();
		if (written < 0 && errno != EINTR)
			return ht_error_create(
				"cannot write %s: %s (%s)", compressor->name, strerror(errno),
				errno == EFBIG ? "raise ulimit -f"
					       : "make room, or set HEAPTRACE_OUTPUT");
		done += written > 0 ? (size_t)written : 0;
	}
	return NULL;
}

static struct ht_error *compress(struct ht_compressor *compressor, const char *text, size_t size,
				 enum ht_flush flush)
{
	static const ZSTD_EndDirective directives[] = { ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end };
	ZSTD_inBuffer in = { text, size, 0 };
	size_t unflushed;
	do {
		ZSTD_outBuffer out = { compressor->buffer, sizeof(compressor->buffer), 0 };
		unflushed = ZSTD_compressStream2(compressor->stream, &out, &in, directives[flush]);
		struct ht_error *error = ht_zstd_error(unflushed);
		if (!error)
			error = write_bytes(compressor, compressor->buffer, out.pos);
		if (error)
			return error;
	} while (in.pos < in.size || (flush != HT_FLUSH_NONE && unflushed));
	compressor->is_in_frame = flush != HT_FLUSH_FRAME;
	compressor->held_bytes =
		flush == HT_FLUSH_NONE ? MIN(compressor->held_bytes + size, ZSTD_BLOCKSIZE_MAX) : 0;
	return NULL;
}

void ht_compressor_note_pressed_text(struct ht_compressor *compressor, size_t size)
{
	compressor->pacer.pressed_bytes += size;
}

enum ht_pace ht_compressor_pace(const struct ht_compressor *compressor)
{
	return compressor->pace;
}

static struct ht_error *end_frame(struct ht_compressor *compressor)
{
	return compressor->is_in_frame ? compress(compressor, NULL, 0, HT_FLUSH_FRAME) : NULL;
}

/* What comes before any text is written. */
static struct ht_error *take_in(struct ht_compressor *compressor, size_t size)
{
	if (ht_pacer_review(&compressor->pacer)) {
		struct ht_error *error = end_frame(compressor);
		if (error)
			return error;
		compressor->pace = compressor->pacer.pace;
		ht_zstd_set_pace(compressor->stream, compressor->pace);
	}
	compressor->pacer.bytes_in += size;
	return NULL;
}

struct ht_error *ht_compressor_write(struct ht_compressor *compressor, const char *text,
				     size_t size, enum ht_flush flush)
{
	if (!size && flush == HT_FLUSH_NONE)
		return NULL;
	struct ht_error *error = take_in(compressor, size);
	return error ? error : compress(compressor, text, size, flush);
}

struct ht_error *ht_compressor_write_packed(struct ht_compressor *compressor,
					    const struct ht_packing_job *job)
{
	struct ht_error *error = take_in(compressor, job->text_size);
	if (!error)
		error = end_frame(compressor);
	return error ? error : write_bytes(compressor, job->frame, job->frame_size);
}
