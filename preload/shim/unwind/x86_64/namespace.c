#include "preload/shim/unwind/x86_64/namespace.h"

#include <dlfcn.h>
#include <sys/single_threaded.h>

#include "preload/shim/base/system.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/elf/loader.h"

/* glibc budgets 144 bytes for each copy of itself. The rest is for alignment. */
static HT_THREAD_LOCAL _Alignas(8) char lent_room[152];

/* From glibc 2.41 the area for restartable sequences counts as used too. This allows for padding.
 */
#define MOST_RSEQ_BYTES 128

struct static_tls {
	size_t module_count;
	size_t least_used; /* The modules' blocks, without and with the most padding. */
	size_t most_used;
	const char *c_library; /* Its path, if its block fits in lent_room. */
};

static size_t distance_below_descriptor(const void *address)
{
	uintptr_t descriptor;
	__asm__("mov %%fs:0, %0" : "=r"(descriptor));
	return descriptor - (uintptr_t)address;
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
	if (ht_image_is_c_library(&image) && block.size + block.alignment <= sizeof(lent_room))
		tls->c_library = module->dlpi_name;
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

/* Returns a namespace with only a C library, or LM_ID_NEWLM if that cannot be done safely. */
static Lmid_t prepare_namespace(void)
{
	static bool is_lent;
	struct static_tls tls = { 0 };
	/* Another thread could load a library while the mark is moved. */
	if (!__libc_single_threaded || is_lent)
		return LM_ID_NEWLM;
	dl_iterate_phdr(survey_module, &tls);
	size_t *mark = tls.c_library ? find_mark(&tls) : NULL;
	if (!mark)
		return LM_ID_NEWLM;

	is_lent = true;
	size_t used = *mark;
	*mark = distance_below_descriptor(lent_room + sizeof(lent_room));
	void *library = dlmopen(LM_ID_NEWLM, tls.c_library, RTLD_NOW);
	*mark = used;
	Lmid_t id;
	return library && dlinfo(library, RTLD_DI_LMID, &id) == 0 ? id : LM_ID_NEWLM;
}

void *ht_open_in_new_namespace(const char *path)
{
	/* The library's definitions must come before those of a C library that was loaded first. */
	return dlmopen(prepare_namespace(), path, RTLD_NOW | RTLD_DEEPBIND);
}
