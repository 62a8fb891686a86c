/* The tables of live blocks, against plain arrays. */
#include "preload/writer/heap/live_blocks.h"

#include "tests/lib/unit.h"

START_TEST(old_blocks_agree_with_an_array)
{
	enum {
		ADDRESSES = 20000
	};
	static struct ht_live_block expected[ADDRESSES];
	static struct ht_old_blocks blocks;
	uint64_t random = 1;
	for (uint32_t step = 0; step < 300000; step++) {
		size_t index = next_random(&random) % ADDRESSES;
		/* Crowded pages, unaligned addresses, and pages that hold a single block. */
		uint64_t address = index % 4 ? index * 7 : (index + 1000) << 16;
		if (expected[index].info || step % 3 == 0) {
			struct ht_live_block taken = ht_old_blocks_take(&blocks, address);
			ck_assert_mem_eq(&taken, &expected[index], sizeof(taken));
			expected[index] = (struct ht_live_block){ 0 };
		} else {
			expected[index] =
				(struct ht_live_block){ step / 1000, step % 2, 1 + step % 5 };
			ck_assert(ht_old_blocks_add(&blocks, address, expected[index]));
		}
	}
	ck_assert_uint_le(blocks.cohorts.count, ADDRESSES);
	ht_old_blocks_deinit(&blocks);
}
END_TEST

enum {
	LIVE_ADDRESSES = 6000
};

/* Crowds a few lines of the recent table, with blocks that have their home slots all over them. */
static void pick_crowded_addresses(const struct ht_live_blocks *live, uint64_t *addresses)
{
	uint64_t address = 0;
	for (size_t count = 0; count < LIVE_ADDRESSES;)
		if (ht_recent_slot(live, address += 8) - live->recent < LIVE_ADDRESSES / 4)
			addresses[count++] = address;
}

START_TEST(a_duplicate_address_is_found_in_either_table)
{
	static struct ht_live_blocks live;
	static uint64_t addresses[LIVE_ADDRESSES];
	static struct ht_live_block expected[LIVE_ADDRESSES];
	ht_live_blocks_init(&live, false, HT_MAX_SHARDS);
	pick_crowded_addresses(&live, addresses);
	uint64_t random = 1;
	for (uint32_t step = 1; step < 300000; step++) {
		size_t index = next_random(&random) % LIVE_ADDRESSES;
		uint64_t address = addresses[index];
		bool is_release = next_random(&random) % 2;
		struct ht_live_block found = { 0 };
		if (is_release)
			found = ht_live_blocks_take(&live, address);
		else if (!ht_live_blocks_has_room(&live, address))
			found = ht_live_blocks_make_room(&live, address);
		ck_assert_uint_eq(found.info, expected[index].info);
		if (found.info)
			ck_assert_mem_eq(&found, &expected[index], sizeof(found));
		if (found.info && !is_release && step % 2) {
			ht_live_blocks_put_back(&live, address, found);
			continue;
		}
		expected[index].info = 0;
		if (!is_release) {
			struct ht_birth birth = { step / 100, step % 2 };
			expected[index] = (struct ht_live_block){ birth.tick, birth.thread, step };
			uint32_t number = ht_live_blocks_number_birth(&live, birth);
			ht_live_blocks_add(&live,
					   (struct ht_recent_block){ address, step, number });
		}
		ht_live_blocks_review(&live, 1);
	}
}
END_TEST

int main(void)
{
	const TTest *tests[] = { old_blocks_agree_with_an_array,
				 a_duplicate_address_is_found_in_either_table, NULL };
	return run_unit_tests("live_blocks", tests);
}
