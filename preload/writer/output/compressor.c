#include "preload/writer/output/compressor.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#define ZSTD_STATIC_LINKING_ONLY /* For the number of one parameter, which may be refused. */
#include <zstd.h>

#include "preload/writer/base/cores.h"
#include "preload/writer/base/journal.h"
#include "preload/writer/base/pulse.h"
#include "preload/writer/output/pace.h"

struct ht_compressor {
	ZSTD_CCtx *stream;
	struct ht_pacer pacer;
	int fd;
	const char *name;
	_Atomic uint64_t file_bytes;
	_Atomic uint64_t held_bytes;
	char buffer[ZSTD_COMPRESSBOUND(ZSTD_BLOCKSIZE_MAX) + 64];
};

/* zstd accepts new parameters only between frames. */
static void apply_pace(struct ht_compressor *compressor)
{
	static const int levels[] = {
		[HT_PACE_FAST] = -128, [HT_PACE_NORMAL] = 1, [HT_PACE_THOROUGH] = 3
	};
	int level = levels[compressor->pacer.pace];
	/* A negative level would hardly compress, unless entropy coding is switched back on. */
	if (ZSTD_isError(
		    ZSTD_CCtx_setParameter(compressor->stream, ZSTD_c_literalCompressionMode, 1)) &&
	    level < 0)
		level = 1;
	ZSTD_CCtx_setParameter(compressor->stream, ZSTD_c_compressionLevel, level);
}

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
	apply_pace(compressor);
	ZSTD_CCtx_setParameter(compressor->stream, ZSTD_c_checksumFlag, 1);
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

static struct ht_error *write_buffer(const struct ht_compressor *compressor, size_t size)
{
	for (size_t done = 0; done < size;) {
		ht_pulse_count_write();
		ssize_t written = write(compressor->fd, compressor->buffer + done, size - done);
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
		if (ZSTD_isError(unflushed))
			return ht_error_create("cannot compress: %s", ZSTD_getErrorName(unflushed));
		compressor->pacer.bytes_out += out.pos;
		compressor->file_bytes += out.pos;
		struct ht_error *error = write_buffer(compressor, out.pos);
		if (error)
			return error;
	} while (in.pos < in.size || (flush != HT_FLUSH_NONE && unflushed));
	return NULL;
}

void ht_compressor_note_parallel_text(struct ht_compressor *compressor, size_t size)
{
	compressor->pacer.parallel_bytes += size;
}

struct ht_error *ht_compressor_write(struct ht_compressor *compressor, const char *text,
				     size_t size, enum ht_flush flush)
{
	bool changes_pace = ht_pacer_review(&compressor->pacer);
	if (changes_pace) {
		struct ht_error *error = compress(compressor, NULL, 0, HT_FLUSH_FRAME);
		if (error)
			return error;
		apply_pace(compressor);
	}
	compressor->pacer.bytes_in += size;
	ht_journal_warnings(text, size);
	struct ht_error *error = compress(compressor, text, size, flush);
	compressor->held_bytes =
		flush == HT_FLUSH_NONE ? MIN(compressor->held_bytes + size, ZSTD_BLOCKSIZE_MAX) : 0;
	return error;
}
