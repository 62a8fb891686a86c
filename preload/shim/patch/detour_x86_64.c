#include "preload/shim/patch/detour_x86_64.h"

#include "preload/shim/patch/patch.h"
#include "preload/shim/transport/channel.h"

/* mov $detour, %r11; jmp *(%r11) */
struct __attribute__((packed)) detour_thunk {
	uint8_t load_r11[2];
	const struct ht_detour *detour;
	uint8_t jump_through_r11[3];
};

static bool reaches(uintptr_t return_address, uintptr_t target)
{
	intptr_t distance = (intptr_t)(target - return_address);
	return distance == (int32_t)distance;
}

/* The writer looks in /proc for a new seccomp filter, and at the protection that the code has. */
static bool is_allowed(uintptr_t place, size_t size)
{
	struct ht_patch_request *patch = &ht_control->patch;
	patch->address = place;
	patch->size = size;
	return ht_ask_writer(&patch->request) && patch->is_allowed;
}

/* If the place is taken, as it is beside a library, the kernel's own choice will be near too. */
static uintptr_t make_thunk(const struct ht_detour *detour)
{
	struct detour_thunk thunk = { { 0x49, 0xbb }, detour, { 0x41, 0xff, 0x23 } };
	return (uintptr_t)ht_map_code((void *)detour->thunk_place, &thunk, sizeof(thunk));
}

bool ht_detour_take_call(struct ht_detour *detour, uintptr_t return_address)
{
	uintptr_t place = return_address - sizeof(int32_t);
	if (!is_allowed(place, sizeof(int32_t)))
		return false;
	if (!detour->thunk)
		detour->thunk = make_thunk(detour);
	int32_t displacement = (int32_t)(detour->thunk - return_address);
	struct ht_code_patch patch = { (void *)place, &displacement, sizeof(displacement) };
	return detour->thunk && reaches(return_address, detour->thunk) && ht_patch_code(&patch, 1);
}
