/* Damaged recordings are refused or add up, and never crash. `make fuzz` searches much further. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "tests/analyzer/fuzz.h"
#include "tests/lib/unit.h"

enum {
	ROUNDS = 3000,
	MAX_BYTES = 8192,
	MAX_RUN = 24
};

static size_t mutate(uint8_t *bytes, size_t size, uint64_t *random)
{
	static const char alphabet[] = "0123456789abcdef  \n\n+-tais#<>():\r\x1b\xff";
	size_t at = next_random(random) % size;
	size_t from = next_random(random) % size;
	size_t run = next_random(random) % MAX_RUN;
	switch (next_random(random) % 4) {
	case 0:
		run = at + run < size ? run : 0;
		memmove(bytes + at, bytes + at + run, size - at - run);
		return size - run;
	case 1:
		run = from + run < size ? run : 0;
		memmove(bytes + at + run, bytes + at, size - at);
		memmove(bytes + at, bytes + from, run);
		return size + run;
	case 2:
		/* Blank lines change the size, and with it the options. */
		memset(bytes + size, '\n', run);
		return size + run;
	default:
		bytes[at] = (uint8_t)alphabet[from % (sizeof(alphabet) - 1)];
		return size;
	}
}

static void mutate_file(const char *path)
{
	uint8_t seed[MAX_BYTES / 2];
	FILE *file = fopen(path, "re");
	ck_assert_ptr_nonnull(file);
	size_t seed_size = fread(seed, 1, sizeof(seed), file);
	fclose(file);
	ck_assert_uint_gt(seed_size, 100);

	uint64_t random = 1;
	accepted_inputs = 0;
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[MAX_BYTES];
		size_t size = seed_size;
		memcpy(bytes, seed, size);
		for (int changes = 1 + round % 3; changes; changes--)
			size = mutate(bytes, size, &random);
		LLVMFuzzerTestOneInput(bytes, size);
	}
	/* Both the reports and the refusals were reached. */
	ck_assert_uint_gt(accepted_inputs, ROUNDS / 10);
	ck_assert_uint_lt(accepted_inputs, ROUNDS - ROUNDS / 10);
}

START_TEST(mutated_recordings_are_refused_or_add_up)
{
	char pattern[PATH_MAX];
	const char *source = getenv("srcdir");
	snprintf(pattern, sizeof(pattern), "%s/tests/analyzer/seeds/*.txt", source ? source : ".");
	glob_t seeds;
	ck_assert_int_eq(glob(pattern, 0, NULL, &seeds), 0);
	for (size_t i = 0; i < seeds.gl_pathc; i++)
		mutate_file(seeds.gl_pathv[i]);
	globfree(&seeds);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { mutated_recordings_are_refused_or_add_up, NULL };
	return run_unit_tests("analyzer mutations", tests);
}
