#include "preload/shim/unwind/fast/namespace.h"

#include <dlfcn.h>
#include <sys/single_threaded.h>

#include "preload/shim/base/arch.h"
#include "preload/shim/base/system.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/elf/loader.h"

/* On arm64 the blocks lie above the thread pointer, after a header of two words. */
#ifdef __aarch64__
#define BLOCKS_GROW_UP true
#else
#define BLOCKS_GROW_UP false
#endif

/* glibc budgets 144 bytes for each copy of itself. The rest is for alignment. */
#define TLS_ALIGNMENT (BLOCKS_GROW_UP ? 16 : 8)
static HT_THREAD_LOCAL _Alignas(TLS_ALIGNMENT) char lent_room[144 + TLS_ALIGNMENT];

/* From glibc 2.41 the area for restartable sequences counts as used too. This allows for padding.
 */
#define MOST_RSEQ_BYTES 128

struct static_tls {
	size_t module_count;
	size_t least_used; /* The modules' blocks, without and with the most padding. */
	size_t most_used;
	const char *c_library; /* Its path. */
	bool fits;	       /* Its block fits in lent_room. */
};

/* The value of the mark at which the next block goes into lent_room. */
static size_t mark_of_lent_room(void)
{
	return BLOCKS_GROW_UP ? (uintptr_t)lent_room - ht_thread_pointer()
			      : ht_thread_pointer() - (uintptr_t)(lent_room + sizeof(lent_room));
}

static int survey_module(struct dl_phdr_info *module, size_t size, void *argument)
{
	(void)size;
	struct static_tls *tls = argument;
	struct ht_segment block = ht_find_segment(module, PT_TLS);
	if (!block.size)
		return 0;
	tls->module_count++;
	tls->least_used += block.size;
	tls->most_used += block.size + block.alignment;
	struct ht_image image = ht_image_of(module);
	if (ht_image_is_c_library(&image)) {
		tls->c_library = module->dlpi_name;
		tls->fits = block.size + block.alignment <= sizeof(lent_room);
	}
	return 0;
}

/* The mark's offset differs between releases, but it follows the count of modules. */
static size_t *find_mark(const struct static_tls *tls)
{
	Dl_info info;
	const ElfW(Sym) *symbol = NULL;
	size_t *state = ht_program_symbol("_rtld_global"), *mark = NULL, matches = 0;
	if (!state || !dladdr1(state, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
		return NULL;
	for (size_t i = 1; i < symbol->st_size / sizeof(*state); i++) {
		if (state[i - 1] == tls->module_count && state[i] >= tls->least_used &&
		    state[i] <= tls->most_used + MOST_RSEQ_BYTES) {
			mark = &state[i];
			matches++;
		}
	}
	return matches == 1 ? mark : NULL;
}

/*
 * Returns a namespace with only a second copy of the program's C library, or else LM_ID_NEWLM. A
 * search by name could find the system's, which does not work with a loader that the program
 * brings.
 */
static Lmid_t prepare_namespace(void)
{
	static void *library;
	struct static_tls tls = { .most_used = BLOCKS_GROW_UP ? 2 * sizeof(void *) : 0 };
	dl_iterate_phdr(survey_module, &tls);
	if (!library && tls.c_library) {
		/* Another thread could load a library while the mark is moved. */
		size_t *mark = __libc_single_threaded && tls.fits ? find_mark(&tls) : NULL;
		size_t used = mark ? *mark : 0;
		if (mark)
			*mark = mark_of_lent_room();
		library = dlmopen(LM_ID_NEWLM, tls.c_library, RTLD_NOW);
		if (mark)
			*mark = used;
	}
	Lmid_t id;
	return library && dlinfo(library, RTLD_DI_LMID, &id) == 0 ? id : LM_ID_NEWLM;
}

void *ht_open_in_new_namespace(const char *path)
{
	/* The library's definitions must come before those of a C library that was loaded first. */
	return dlmopen(prepare_namespace(), path, RTLD_NOW | RTLD_DEEPBIND);
}
