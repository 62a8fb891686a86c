#include "preload/shim/elf/eh_frame.h"

uintptr_t ht_function_start_before(const void *eh_frame_hdr, uintptr_t address)
{
	const struct ht_eh_frame_entry *entry = ht_eh_frame_entry_before(eh_frame_hdr, address);
	return entry ? (uintptr_t)eh_frame_hdr + (uintptr_t)entry->function : 0;
}
