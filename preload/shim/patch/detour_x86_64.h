/*
 * Redirects functions by writing a jump over their first instructions. A jump reaches only 2 GiB,
 * so it leads to a *detour* near the module, which also holds the instructions that it replaced:
 *
 *     function:  jmp detour         detour:  lea detour, %r11     moved:  (the first instructions)
 *     rest:      ...                         jmp *handler                 jmp rest
 *
 * A detour is only ever jumped through, so no return address points into one.
 */
#pragma once

#include "preload/protocol/entry_search.h"
#include "preload/shim/elf/segments.h"

struct ht_detour_handler {
	void (*function)(void);
	/*
	 * If set, the function is in assembly, and finds the caller's %r11 just below the stack
	 * pointer. If not, the detour is also put in %xmm0, where C can take it as a double.
	 */
	bool is_careful;
	/* These are for the function to read. */
	bool keeps_rax;
	uint32_t vector_states; /* The mask for xsave, or 0 for fxsave. */
};

struct ht_detour {
	void (*handler)(void); /* Code depends on the offsets of the first four members. */
	void (*original)(void);
	uint32_t vector_states;
	bool keeps_rax;
	uint8_t kind;
	const struct ht_detour_table *table;
	uintptr_t origin; /* Where the jump is. */
	uint8_t first_jump;
	_Alignas(16) uint8_t entrance[16];
	uint8_t moved[HT_MAX_MOVED_BYTES];
	uintptr_t rest; /* Right after those, where a moved call expects it. */
};

/* The detours of one module. A table is read-only, and is never unmapped. */
struct ht_detour_table {
	const struct ht_detour_table *next;
	uintptr_t bias;
	uint64_t plan_hash;
	const uint32_t *own_calls; /* As in the plan. */
	size_t own_call_count;
	size_t count;
	struct ht_detour detours[];
};

/* Whether the module's code has the function just as its file does. */
bool ht_is_unchanged(const struct dl_phdr_info *module, const struct ht_function_print *function);

enum ht_detour_result {
	HT_DETOURS_INSTALLED,
	HT_DETOURS_STALE,   /* The module's code is not what the plan was made for. */
	HT_DETOURS_REFUSED, /* The kernel gives us no writable code, or no memory near it. */
};

/*
 * Redirects all of the plan's entries or none. handlers has one for each ht_entry_kind. Call under
 * the loader's lock, while no thread can be running the module's code.
 */
enum ht_detour_result ht_install_detours(const struct dl_phdr_info *module,
					 const struct ht_entry_plan *plan,
					 const struct ht_detour_handler *handlers);

/*
 * For an unwinder, when a signal has interrupted ip. If that is in a detour, it returns the place
 * in the function at which the stack and the registers would be the same.
 */
uintptr_t ht_place_without_detour(uintptr_t ip);
