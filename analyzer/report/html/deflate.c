/*
 * Each piece is compressed alone, with the text before it for a dictionary, and ends on a whole
 * byte. So the pieces in a row are one stream, which is hardly larger than if it were made at once.
 */
#include "analyzer/report/html/deflate.h"

#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/jobs.h"

#define ZLIB_HEADER "\x78\x9c"

enum {
	PIECE_BYTES = 512 << 10,
	DICTIONARY_BYTES = 1 << MAX_WBITS,
	DEFAULT_MEMORY_LEVEL = 8,
	FLUSH_BYTES = 16 /* More than the end of a piece adds to zlib's bound. */
};

struct packed_piece {
	struct ht_text packed;
	uLong checksum;
	size_t length; /* Before compression. */
};

struct deflation {
	const Bytef *bytes;
	size_t length;
	struct packed_piece *pieces;
};

static void pack_piece(void *context, size_t index)
{
	const struct deflation *deflation = context;
	struct packed_piece *piece = &deflation->pieces[index];
	size_t rest = deflation->length - index * PIECE_BYTES;
	const Bytef *start = deflation->bytes + index * PIECE_BYTES;
	piece->length = MIN(rest, PIECE_BYTES);
	piece->checksum = adler32_z(adler32(0, NULL, 0), start, piece->length);

	z_stream stream = { .next_in = start, .avail_in = (uInt)piece->length };
	ht_must(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS,
			     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
	if (index)
		deflateSetDictionary(&stream, start - DICTIONARY_BYTES, DICTIONARY_BYTES);
	stream.avail_out = (uInt)deflateBound(&stream, piece->length) + FLUSH_BYTES;
	ht_must(ht_text_reserve(&piece->packed, stream.avail_out));
	stream.next_out = (Bytef *)piece->packed.bytes;
	deflate(&stream, rest == piece->length ? Z_FINISH : Z_SYNC_FLUSH);
	piece->packed.length = stream.total_out;
	deflateEnd(&stream);
}

struct ht_text ht_deflate(const char *bytes, size_t length)
{
	size_t count = MAX(howmany(length, PIECE_BYTES), 1);
	struct deflation deflation = { (const Bytef *)bytes, length,
				       ht_new(struct packed_piece, count) };
	ht_run_jobs(count, pack_piece, &deflation);

	struct ht_text stream = { 0 };
	ht_text_append(&stream, ZLIB_HEADER, strlen(ZLIB_HEADER));
	uLong checksum = adler32(0, NULL, 0);
	for (struct packed_piece *piece = deflation.pieces; piece < deflation.pieces + count;
	     piece++) {
		ht_text_append(&stream, piece->packed.bytes, piece->packed.length);
		checksum = adler32_combine(checksum, piece->checksum, (z_off_t)piece->length);
		ht_text_deinit(&piece->packed);
	}
	uint32_t trailer = htobe32((uint32_t)checksum);
	ht_text_append(&stream, (const char *)&trailer, sizeof(trailer));
	ht_must(!stream.failed);
	free(deflation.pieces);
	return stream;
}
