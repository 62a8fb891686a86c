#include "preload/writer/output/existing_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include "common/format/decode.h"

enum {
	HEADER_BYTES = 256 /* Enough for the version, the process and the part. */
};

/* Decompresses the file's first bytes. Returns how many, which is 0 unless it is a zstd file. */
static size_t read_beginning(int fd, char text[static HEADER_BYTES])
{
	static char compressed[ZSTD_BLOCKSIZE_MAX + 64];
	ssize_t size = read(fd, compressed, sizeof(compressed));
	ZSTD_inBuffer in = { compressed, size > 0 ? (size_t)size : 0, 0 };
	ZSTD_outBuffer out = { text, HEADER_BYTES, 0 };
	ZSTD_DStream *stream = ZSTD_createDStream();
	if (stream)
		ZSTD_decompressStream(stream, &out, &in);
	ZSTD_freeDStream(stream);
	return out.pos;
}

/* Whether the line is a record of this type. A later version may add fields to it. */
static bool decode_line(struct ht_decoder *decoder, const char *line, enum ht_record_type type,
			struct ht_record *ret)
{
	struct ht_cursor cursor = { line };
	struct ht_slice tag = ht_cursor_word(&cursor);
	if (!tag.length || ht_record_type_of(decoder, tag) != type)
		return false;
	struct ht_error *error = ht_record_decode(decoder, type, &cursor, ret);
	bool is_sound = !error;
	ht_error_destroy(error);
	return is_sound;
}

/* Whether the text begins as a recording does. Fills in what else it tells. */
static bool parse_header(const char *text, size_t size, struct ht_existing_file *found)
{
	const char *last_newline = memrchr(text, '\n', size);
	if (!last_newline)
		return false;
	struct ht_decoder decoder;
	struct ht_record record;
	ht_decoder_init(&decoder, false);
	bool is_recording = decode_line(&decoder, text, HT_RECORD_VERSION, &record);
	for (const char *line = text; is_recording && line < last_newline;
	     line = (const char *)rawmemchr(line, '\n') + 1) {
		if (decode_line(&decoder, line, HT_RECORD_PROCESS, &record))
			found->pid = (int64_t)record.process.pid;
		else if (decode_line(&decoder, line, HT_RECORD_PART, &record))
			found->part = record.part.number;
	}
	ht_decoder_deinit(&decoder);
	return is_recording;
}

struct ht_existing_file ht_inspect_file(const char *path)
{
	struct stat status;
	struct ht_existing_file found = { .exists = lstat(path, &status) == 0,
					  .fd = -1,
					  .pid = -1 };
	if (!found.exists || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return found;

	char text[HEADER_BYTES] = { 0 };
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0 && parse_header(text, read_beginning(fd, text), &found))
		found.fd = fd;
	else
		ht_close_at(&fd);
	return found;
}
