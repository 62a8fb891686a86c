/*
 * A function allocates if its results are writable and as far apart as the size that was asked for,
 * at two sizes. It releases if the blocks that it is given are handed out again. A realloc does
 * both, and keeps the contents.
 */
#include "preload/shim/allocators/built_in/trials.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/index_map.h"
#include "preload/shim/allocators/built_in/sandbox.h"
#include "preload/shim/allocators/entry_points.h"
#include "preload/shim/leaks/disposable_child.h"

enum {
	/* No size is a power of two, so none passes for an alignment. */
	SMALL_SIZE = 200,
	LARGER_SIZE = 1000, /* Some entry points serve only sizes up to 1,024. */
	OLD_SIZE = 72,
	PAGE_SCALE = 256, /* valloc's blocks are a page apart, however small they are. */
	SPACED_BLOCKS = 32,
	RECYCLED_BLOCKS = 1024,
	MAX_COPIES = 50,
	FILLING = 'x',
};

enum trial_argument {
	ZERO, /* As flags, an offset, or an optional pointer. */
	SIZE,
	EIGHTH, /* Of the size. */
	EIGHT,
	ALIGNMENT,
	OUTPUT, /* A place for the block, or for its usable size. */
	BLOCK,
	TEXT,
};

/* The forms of a stage are tried in one copy of the process, since they cannot upset each other. */
enum trial_stage {
	WITH_NUMBERS,
	WITH_POINTER,
	FOR_RELEASE
};

/*
 * The first that passes wins, so a form comes before those that it can pass for: tcmalloc's
 * memalign for malloc, and a realloc for free. mimalloc's realloc even passes for memalign, so that
 * verdict stands only if no form with a pointer passes.
 */
static const struct call_form {
	enum trial_stage stage;
	enum ht_entry_kind kind;
	enum trial_argument arguments[4];
} forms[] = {
	{ WITH_NUMBERS, HT_ENTRY_MEMALIGN, { ALIGNMENT, SIZE } },
	{ WITH_NUMBERS, HT_ENTRY_CALLOC, { EIGHTH, EIGHT } },
	{ WITH_NUMBERS, HT_ENTRY_CALLOC, { EIGHTH, EIGHT, ALIGNMENT } },
	{ WITH_NUMBERS, HT_ENTRY_CALLOC, { EIGHTH, EIGHT, OUTPUT } },
	{ WITH_NUMBERS, HT_ENTRY_MALLOC, { SIZE } },
	{ WITH_NUMBERS, HT_ENTRY_MALLOC, { SIZE, ALIGNMENT } },
	{ WITH_NUMBERS, HT_ENTRY_MALLOC, { SIZE, OUTPUT } },
	{ WITH_NUMBERS, HT_ENTRY_MALLOC, { SIZE, ALIGNMENT, OUTPUT } },
	{ WITH_NUMBERS, HT_ENTRY_VALLOC, { SIZE } },
	{ WITH_POINTER, HT_ENTRY_XALLOCX, { BLOCK, SIZE } },
	{ WITH_POINTER, HT_ENTRY_REALLOCARRAY, { BLOCK, EIGHTH, EIGHT } },
	{ WITH_POINTER, HT_ENTRY_REALLOCARRAY, { BLOCK, EIGHTH, EIGHT, ALIGNMENT } },
	{ WITH_POINTER, HT_ENTRY_REALLOC, { BLOCK, SIZE } },
	{ WITH_POINTER, HT_ENTRY_REALLOC, { BLOCK, SIZE, ALIGNMENT } },
	{ WITH_POINTER, HT_ENTRY_REALLOC, { BLOCK, SIZE, OUTPUT, OUTPUT } },
	{ WITH_POINTER, HT_ENTRY_POSIX_MEMALIGN, { OUTPUT, ALIGNMENT, SIZE } },
	{ WITH_POINTER, HT_ENTRY_STRDUP, { TEXT, SIZE } },
	{ FOR_RELEASE, HT_ENTRY_FREE, { BLOCK, SIZE } },
	{ FOR_RELEASE, HT_ENTRY_FREE, { BLOCK, SIZE, ALIGNMENT } },
	{ FOR_RELEASE, HT_ENTRY_FREE, { BLOCK, ALIGNMENT } },
	{ FOR_RELEASE, HT_ENTRY_FREE, { BLOCK } },
	{ FOR_RELEASE, HT_ENTRY_FREE, { BLOCK, OUTPUT } },
};

struct trial_call {
	uintptr_t function;
	const struct call_form *form;
	/* Its name vouches for the sizes, and for a release that a simple allocator cannot show. */
	bool is_named;
};

struct trial_round {
	const struct link_map *module;
	uintptr_t bias;
	struct trial_call supplier;
	struct ht_entry_candidates candidates;
	bool is_complete;
	bool has_met_lock;
};

/* It is not on the stack, which may be small. A copy of the process finds its task here. */
static struct trial_round current;

static uintptr_t call(const struct trial_call *trial, uintptr_t block, size_t size)
{
	static char text[LARGER_SIZE];
	static uintptr_t output[8];
	const uintptr_t values[] = {
		[SIZE] = size,		 [EIGHTH] = size / 8,	       [EIGHT] = 8,
		[ALIGNMENT] = 16,	 [OUTPUT] = (uintptr_t)output, [BLOCK] = block,
		[TEXT] = (uintptr_t)text
	};
	const struct call_form *form = trial->form;
	if (form->kind == HT_ENTRY_STRDUP)
		((char *)memset(text, FILLING, size))[size - 1] = '\0';
	output[0] = 0;
	uintptr_t result = ((ht_entry_function *)trial->function)(
		values[form->arguments[0]], values[form->arguments[1]], values[form->arguments[2]],
		values[form->arguments[3]], 0, 0);
	if (form->kind == HT_ENTRY_POSIX_MEMALIGN)
		return (int)result ? 0 : output[0];
	return result;
}

static uintptr_t supply(size_t size, int filling)
{
	void *block = (void *)call(&current.supplier, 0, size);
	if (!block)
		__builtin_trap(); /* It ends the attempt. */
	return (uintptr_t)memset(block, filling, size);
}

static bool copies(enum ht_entry_kind kind)
{
	return kind == HT_ENTRY_REALLOC || kind == HT_ENTRY_REALLOCARRAY || kind == HT_ENTRY_STRDUP;
}

static bool allocates(const struct trial_call *trial, size_t size)
{
	const struct call_form *form = trial->form;
	uintptr_t blocks[SPACED_BLOCKS], least_gap = UINTPTR_MAX;
	for (size_t i = 0; i < SPACED_BLOCKS; i++) {
		blocks[i] = call(trial, form->arguments[0] == BLOCK ? supply(OLD_SIZE, FILLING) : 0,
				 size);
		volatile char *bytes = (char *)blocks[i];
		if (!bytes ||
		    (copies(form->kind) && (bytes[0] != FILLING || bytes[OLD_SIZE - 1] != FILLING)))
			return false;
		bytes[0] = bytes[size - 1] = 0;
		for (size_t j = 0; j < i; j++) {
			uintptr_t gap = MAX(blocks[i], blocks[j]) - MIN(blocks[i], blocks[j]);
			least_gap = MIN(least_gap, gap);
		}
	}
	/* Size classes are at most 25% apart, and an aligned block may have some padding. */
	size_t slack = form->kind == HT_ENTRY_VALLOC ? size / 2 : size / 4 + 32;
	return least_gap >= size && (trial->is_named || least_gap <= size + slack);
}

static bool releases(const struct trial_call *trial, int filling)
{
	static uintptr_t seen[RECYCLED_BLOCKS]; /* By hash. A collision only forgets a block. */
	size_t size = trial->form->kind == HT_ENTRY_FREE ? SMALL_SIZE : LARGER_SIZE, reused = 0;
	memset(seen, 0, sizeof(seen));
	for (size_t i = 0; i < RECYCLED_BLOCKS; i++) {
		uintptr_t block = supply(SMALL_SIZE, filling);
		uintptr_t *slot = &seen[ht_hash_word(block) % RECYCLED_BLOCKS];
		reused += *slot == block;
		*slot = block;
		call(trial, block, size);
	}
	return trial->is_named || reused > RECYCLED_BLOCKS / 4;
}

/* xallocx returns the usable size, and changes nothing if it is asked for too much. */
static bool resizes_in_place(const struct trial_call *trial)
{
	size_t size = (size_t)SMALL_SIZE * PAGE_SCALE;
	/* If it were full of text, strnlen would pass. */
	uintptr_t block = supply(2 * size, 0);
	size_t before = call(trial, block, SIZE_MAX), after = call(trial, block, size);
	return before - 2 * size < size && after - size < size / 2;
}

static bool passes(const void *argument)
{
	const struct trial_call *trial = argument;
	const struct call_form *form = trial->form;
	size_t scale = form->kind == HT_ENTRY_VALLOC ? PAGE_SCALE : 1;
	/* A function of the program's may release a block too, depending on what is in it. */
	if (form->kind == HT_ENTRY_FREE)
		return releases(trial, FILLING) && releases(trial, 0);
	if (form->kind == HT_ENTRY_XALLOCX)
		return resizes_in_place(trial);
	return allocates(trial, SMALL_SIZE * scale) && allocates(trial, LARGER_SIZE * scale) &&
	       (form->arguments[0] != BLOCK || releases(trial, FILLING));
}

struct staged_trial {
	const struct ht_entry_candidate *candidate;
	enum trial_stage stage;
};

static bool may_have_form(const struct staged_trial *trial, const struct call_form *form)
{
	enum ht_entry_kind named = trial->candidate->named_kind;
	return form->stage == trial->stage && (!named || form->kind == named);
}

/* Returns the position of the form that passes, plus 1, or 0. */
static int try_forms(const void *argument)
{
	const struct staged_trial *trial = argument;
	for (size_t i = 0; i < HT_COUNT(forms); i++) {
		struct trial_call attempt = { current.bias + trial->candidate->function.start,
					      &forms[i], trial->candidate->named_kind };
		if (may_have_form(trial, &forms[i]) && ht_sandbox_attempt(passes, &attempt))
			return (int)i + 1;
	}
	return 0;
}

/* Returns false if there is no sandbox. *ret is NULL if no form passes. */
static bool find_form(const struct ht_entry_candidate *candidate, enum trial_stage stage,
		      const struct call_form **ret)
{
	struct staged_trial trial = { candidate, stage };
	bool has_form = false;
	for (size_t i = 0; i < HT_COUNT(forms); i++)
		has_form |= may_have_form(&trial, &forms[i]);
	int passed = has_form ? ht_sandbox_run(try_forms, &trial) : 0;
	*ret = passed > 0 && passed <= (int)HT_COUNT(forms) ? &forms[passed - 1] : NULL;
	return passed != HT_SANDBOX_FAILED;
}

static bool is_undecided(const struct ht_entry_candidate *candidate, enum trial_stage stage)
{
	if (stage == WITH_NUMBERS)
		return !candidate->was_tried;
	return current.supplier.form &&
	       (candidate->kind == HT_ENTRY_UNKNOWN ||
		(candidate->kind == HT_ENTRY_MEMALIGN && stage == WITH_POINTER));
}

static bool try_all(struct ht_entry_candidates *candidates)
{
	struct ht_entry_candidate supplier = { .function.start = candidates->supplier,
					       .named_kind = HT_ENTRY_MALLOC };
	current.supplier = (struct trial_call){ .function = current.bias + candidates->supplier };
	if (candidates->supplier && !find_form(&supplier, WITH_NUMBERS, &current.supplier.form))
		return false;
	for (size_t i = 0; i < candidates->count; i++) {
		struct ht_entry_candidate *candidate = &candidates->items[i];
		for (enum trial_stage stage = WITH_NUMBERS; stage <= FOR_RELEASE; stage++) {
			const struct call_form *form = NULL;
			if (is_undecided(candidate, stage) && !find_form(candidate, stage, &form))
				return false;
			if (form)
				candidate->kind = (uint8_t)form->kind;
		}
	}
	return true;
}

void *__tls_get_addr(const size_t module_and_offset[2]);

static bool make_thread_locals(const void *argument)
{
	size_t place[2] = { 0 };
	(void)argument;
	dlinfo((void *)current.module, RTLD_DI_TLS_MODID, &place[0]);
	return !place[0] || __tls_get_addr(place);
}

/*
 * A plugin's first use of its thread-local variables calls the program's malloc. If another thread
 * held that one's lock when we were copied, every trial would fail.
 */
static int meets_lock(const void *argument)
{
	return !ht_sandbox_attempt(make_thread_locals, argument);
}

static void run_round(void *shared)
{
	bool is_prepared = ht_sandbox_prepare(shared);
	current.has_met_lock = is_prepared && ht_sandbox_run(meets_lock, NULL) == true;
	current.is_complete = is_prepared && !current.has_met_lock && try_all(&current.candidates);
	*(struct trial_round *)shared = current;
}

static void take_round(const void *shared)
{
	const struct trial_round *round = shared;
	current.has_met_lock = round->has_met_lock;
	if (round->is_complete)
		current = *round;
}

bool ht_try_candidates(const struct dl_phdr_info *module, struct ht_entry_candidates *candidates)
{
	Dl_info place;
	current.bias = module->dlpi_addr;
	current.candidates = *candidates;
	current.is_complete = false;
	if (!dladdr1((void *)ht_code_of(module).start, &place, (void **)&current.module,
		     RTLD_DL_LINKMAP))
		return false;
	int copies = 0;
	do {
		current.has_met_lock = false;
		ht_run_disposable_child(run_round, take_round, sizeof(current));
	} while (current.has_met_lock && ++copies < MAX_COPIES);
	*candidates = current.candidates;
	return current.is_complete;
}
