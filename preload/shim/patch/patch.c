#include "preload/shim/patch/patch.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "preload/shim/base/system.h"
#include "preload/shim/elf/segments.h"

static bool protect(uintptr_t start, uintptr_t end, int protection)
{
	start &= -__getauxval(AT_PAGESZ);
	return ht_syscall(SYS_mprotect, start, end - start, protection) == 0;
}

bool ht_patch_code(const struct ht_code_patch *patches, size_t count)
{
	uintptr_t low = UINTPTR_MAX, high = 0;
	for (const struct ht_code_patch *patch = patches; patch < patches + count; patch++) {
		uintptr_t start = (uintptr_t)patch->address, end = start + patch->size;
		low = start < low ? start : low;
		high = end > high ? end : high;
	}
	/* The code stays executable throughout: a policy might not let it become so again. */
	if (!protect(low, high, PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	for (const struct ht_code_patch *patch = patches; patch < patches + count; patch++)
		memcpy(patch->address, patch->bytes, patch->size);
	__builtin___clear_cache((char *)low, (char *)high);
	protect(low, high, PROT_READ | PROT_EXEC);
	return true;
}

bool ht_patch_word(uintptr_t *word, int protection, uintptr_t old, uintptr_t new)
{
	uintptr_t start = (uintptr_t)word, end = start + sizeof(*word);
	bool is_protected = !(protection & PROT_WRITE);
	if (is_protected && !protect(start, end, protection | PROT_WRITE))
		return false;
	__atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	if (is_protected)
		protect(start, end, protection);
	return true;
}

bool ht_make_executable(void *pages, size_t size)
{
	__builtin___clear_cache(pages, (char *)pages + size);
	return protect((uintptr_t)pages, (uintptr_t)pages + size, PROT_READ | PROT_EXEC);
}
