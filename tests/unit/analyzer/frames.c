/* A zstd file must give the same text and the same damage, however many threads decompress it. */
#include <sys/mman.h>
#include <zstd.h>

#include "analyzer/base/alloc.h"
#include "analyzer/read/frames_ahead.h"
#include "analyzer/read/source.h"
#include "tests/lib/unit.h"

enum {
	FRAMES = 12,
	LARGE_FRAME = 6,
	USUAL_FRAME_BYTES = 200000,
	READ_BYTES = 128 << 10,
	DAMAGED_FILES = 24
};

static uint64_t seed = 1;

/* Every other frame states its size. One may be too large to be decompressed ahead. */
static void make_file(bool has_large_frame, struct ht_text *text, struct ht_text *file)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	for (int frame = 0; frame < FRAMES; frame++) {
		size_t start = text->length;
		bool is_large = has_large_frame && frame == LARGE_FRAME;
		size_t size = is_large ? 3 * HT_MAX_FRAME_AHEAD_BYTES
			      : frame == 3
				      ? 0
				      : USUAL_FRAME_BYTES + next_random(&seed) % USUAL_FRAME_BYTES;
		ck_assert(ht_text_reserve(text, size));
		for (size_t i = 0; i < size; i++)
			text->bytes[text->length++] =
				"0123456789abcde\n"[is_large ? i % 16 : next_random(&seed) % 16];
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, frame % 2);
		ck_assert(ht_text_reserve(file, ZSTD_compressBound(size)));
		file->length += ZSTD_compress2(zstd, file->bytes + file->length,
					       ZSTD_compressBound(size), text->bytes + start, size);
	}
	ZSTD_freeCCtx(zstd);
}

/* Returns the damage, or "". */
static const char *read_file(const struct ht_text *file, size_t length, unsigned threads,
			     struct ht_text *ret)
{
	HT_AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	ck_assert(pwrite(fd, file->bytes, length, 0) == (ssize_t)length);
	struct ht_file_status status = { .frame_threads = threads };
	struct ht_source *source = ht_source_from_fd(fd, &status);
	ret->length = 0;
	for (size_t got = 1; got; ret->length += got) {
		ht_must(ht_text_reserve(ret, READ_BYTES));
		ck_assert_ptr_null(
			source->read(source, ret->bytes + ret->length, READ_BYTES, &got));
	}
	source->destroy(source);
	ck_assert(status.damage || status.bytes_read == length);
	return status.damage ? status.damage : "";
}

static void expect_same(struct ht_text *expected, const struct ht_text *found)
{
	ck_assert_uint_eq(found->length, expected->length);
	ck_assert(!memcmp(found->bytes, expected->bytes, expected->length));
}

START_TEST(sound_frames_come_in_order)
{
	struct ht_text text = { 0 }, file = { 0 }, found = { 0 };
	make_file(true, &text, &file);
	for (unsigned threads = 0; threads <= 3; threads++) {
		ck_assert_str_eq(read_file(&file, file.length, threads, &found), "");
		expect_same(&text, &found);
	}
	ht_text_deinit(&text);
	ht_text_deinit(&file);
	ht_text_deinit(&found);
}

START_TEST(damage_ends_the_text_at_the_same_byte)
{
	struct ht_text expected = { 0 }, file = { 0 }, found = { 0 };
	make_file(false, &expected, &file);
	for (int round = 0; round < DAMAGED_FILES; round++) {
		size_t at =
			file.length / 20 + next_random(&seed) % (file.length - file.length / 20);
		size_t length = round % 2 ? at : file.length;
		file.bytes[at] ^= 0x55;
		const char *damage = read_file(&file, length, 0, &expected);
		ck_assert_str_ne(damage, "");
		ck_assert_str_eq(read_file(&file, length, 2, &found), damage);
		expect_same(&expected, &found);
		file.bytes[at] ^= 0x55;
	}
	ht_text_deinit(&expected);
	ht_text_deinit(&file);
	ht_text_deinit(&found);
}

int main(void)
{
	return run_unit_tests("frames",
			      (const TTest *[]){ sound_frames_come_in_order,
						 damage_ends_the_text_at_the_same_byte, NULL });
}
