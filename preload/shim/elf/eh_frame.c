#include "preload/shim/elf/eh_frame.h"

uintptr_t ht_function_start_before(const void *eh_frame_hdr, uintptr_t address)
{
	struct ht_eh_frame_index index = ht_eh_frame_index_of(eh_frame_hdr);
	uintptr_t base = (uintptr_t)eh_frame_hdr;
	size_t below = ht_eh_frame_count_below(eh_frame_hdr, address);
	return below ? base + (uintptr_t)index.entries[below - 1].function : 0;
}
