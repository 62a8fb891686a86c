#include "preload/shim/patch/got.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "preload/shim/base/system.h"
#include "preload/shim/patch/own_imports.h"
#include "preload/shim/patch/patch.h"

enum {
	CHUNK_WORDS = 32 << 10,
	SEARCHED_ZERO_BYTES = 16 << 20 /* Data that starts as zeros can be vast. */
};

static bool exchange(const struct ht_image *image, uintptr_t *word, uintptr_t old, uintptr_t new)
{
	return ht_patch_word(word, ht_protection_at(&image->info, (uintptr_t)word), old, new);
}

/* A name of NULL matches any. */
static const struct ht_redirection *find(struct ht_redirections table, const char *name,
					 uintptr_t value)
{
	for (const struct ht_redirection *item = table.items; item < table.items + table.count;
	     item++)
		if ((!item->from || (uintptr_t)item->from == value) &&
		    (!name || strcmp(item->name, name) == 0))
			return item;
	return NULL;
}

struct redirection_pass {
	const struct ht_image *image;
	struct ht_redirections table;
	bool succeeded;
};

static void redirect_slot(struct ht_bound_slot slot, void *argument)
{
	struct redirection_pass *pass = argument;
	uintptr_t value = __atomic_load_n(slot.word, __ATOMIC_RELAXED);
	const struct ht_redirection *found = find(pass->table, slot.name, value);
	if (found)
		pass->succeeded &= exchange(pass->image, slot.word, value, (uintptr_t)found->to);
}

bool ht_got_redirect(const struct ht_image *image, struct ht_redirections table)
{
	struct redirection_pass pass = { image, table, true };
	ht_image_visit_slots(image, redirect_slot, &pass);
	if (ht_image_is_shim(image))
		ht_own_slots_visit(redirect_slot, &pass);
	return pass.succeeded;
}

static bool holds_any(const struct ht_image *image, struct ht_redirections table)
{
	for (size_t i = 0; i < table.count; i++)
		if (ht_image_holds(image, table.items[i].from, 1, 0) ||
		    ht_image_holds(image, table.items[i].to, 1, 0))
			return true;
	return false;
}

static void redirect_definition(struct ht_dynamic_function function, void *argument)
{
	struct redirection_pass *pass = argument;
	const struct ht_redirection *found =
		function.address ? find(pass->table, function.name, (uintptr_t)function.address)
				 : NULL;
	if (found)
		pass->succeeded &= exchange(pass->image, function.value, *function.value,
					    (uintptr_t)found->to - pass->image->info.dlpi_addr);
}

bool ht_got_redirect_definitions(const struct ht_image *image, struct ht_redirections table)
{
	struct redirection_pass pass = { image, table, true };
	if (holds_any(image, table))
		ht_image_visit_functions(image, redirect_definition, &pass);
	return pass.succeeded;
}

/* Has the kernel add 0 to the word, which fails, where a store would fault, if it is read-only. */
static bool is_writable(uintptr_t *word)
{
	uint32_t nobody_waits = 0;
	return ht_syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
			  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

static void redirect_words(const struct ht_image *image, struct ht_redirections table,
			   uintptr_t *words, size_t count)
{
	uintptr_t lowest = UINTPTR_MAX, highest = 0;
	for (size_t i = 0; i < table.count; i++) {
		uintptr_t from = (uintptr_t)table.items[i].from;
		lowest = from < lowest ? from : lowest;
		highest = from > highest ? from : highest;
	}
	/* Read through the kernel, since the program may have protected some of its data. */
	uintptr_t copy[CHUNK_WORDS];
	struct iovec to = { copy, count * sizeof(*copy) }, from = { words, to.iov_len };
	long size = ht_syscall(SYS_process_vm_readv, ht_syscall(SYS_gettid), &to, 1, &from, 1, 0);

	for (long i = 0; i < size / (long)sizeof(*copy); i++) {
		const struct ht_redirection *found =
			copy[i] >= lowest && copy[i] <= highest ? find(table, NULL, copy[i]) : NULL;
		if (found && (ht_protection_at(&image->info, (uintptr_t)&words[i]) == PROT_READ ||
			      is_writable(&words[i])))
			exchange(image, &words[i], copy[i], (uintptr_t)found->to);
	}
}

void ht_got_redirect_data(const struct ht_image *image, struct ht_redirections table)
{
	if (holds_any(image, table))
		return;
	for (size_t i = 0; i < ht_segment_count(&image->info); i++) {
		struct ht_segment segment = ht_segment_at(&image->info, i);
		if (segment.type != PT_LOAD || !(segment.flags & PF_W))
			continue;
		uintptr_t *words = (uintptr_t *)(segment.start & -sizeof(*words));
		size_t size = segment.file_size + SEARCHED_ZERO_BYTES;
		size_t count = (size < segment.size ? size : segment.size) / sizeof(*words);
		for (size_t at = 0; at < count; at += CHUNK_WORDS)
			redirect_words(image, table, words + at,
				       count - at < CHUNK_WORDS ? count - at : CHUNK_WORDS);
	}
}

bool ht_got_redirect_relro(const struct ht_image *image, struct ht_redirections table,
			   size_t *changed)
{
	struct ht_segment relro = ht_find_segment(&image->info, PT_GNU_RELRO);
	*changed = 0;
	uintptr_t *word = (uintptr_t *)((relro.start + sizeof(*word) - 1) & -sizeof(*word));
	for (; (uintptr_t)word + sizeof(*word) <= relro.start + relro.size; word++) {
		const struct ht_redirection *found = find(table, NULL, *word);
		if (found && !exchange(image, word, *word, (uintptr_t)found->to))
			return false;
		*changed += found != NULL;
	}
	return true;
}
