#include "preload/shim/leaks/suppressions.h"

#include <string.h>

#include "preload/shim/base/session.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/elf/module_file.h"
#include "preload/shim/leaks/disposable_child.h"
#include "preload/shim/leaks/getter.h"
#include "preload/shim/transport/channel.h"

#define HOOK_NAME "__lsan_default_suppressions"

extern const char __ehdr_start[] HT_HIDDEN;
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, const void *in_module);

struct hook_result {
	bool has_returned;
	size_t length;
	char text[HT_SUPPRESSIONS_BYTES];
};

static const char *(*hook)(void);
static struct ht_getter getter;
static bool is_in_header;
static bool has_called; /* In this session, and with success. */

static int search_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)size, (void)unused;
	struct ht_image image = ht_image_of(module);
	if (ht_image_is_shim(&image) || ht_image_is_c_library(&image))
		return false;
	hook = ht_image_export(&image, HOOK_NAME);
	if (!hook)
		hook = ht_find_unexported_function(module, HOOK_NAME);
	if (hook)
		getter = ht_read_getter(module, hook);
	return hook != NULL;
}

void ht_suppressions_find(struct ht_start *description)
{
	hook = NULL;
	getter = (struct ht_getter){ 0 };
	dl_iterate_phdr(search_module, NULL);
	is_in_header = getter.is_constant && getter.length < HT_SUPPRESSIONS_BYTES;
	*description->suppressions = '\0';
	if (getter.text && is_in_header)
		memcpy(description->suppressions, getter.text, getter.length + 1);
}

static void leave_for_writer(const char *text, size_t length)
{
	bool is_cut = length >= HT_SUPPRESSIONS_BYTES;
	if (is_cut) { /* Half of a pattern would match more than the whole. */
		const char *end = memrchr(text, '\n', HT_SUPPRESSIONS_BYTES - 1);
		length = end ? (size_t)(end - text) : 0;
	}
	memcpy(ht_control->start.suppressions, text, length);
	ht_control->start.suppressions[length] = '\0';
	ht_control->late_suppressions = is_cut ? HT_SUPPRESSIONS_CUT : HT_SUPPRESSIONS_READ;
}

static void call_hook(void *shared)
{
	struct hook_result *result = shared;
	const char *text = hook();
	result->length = text ? strnlen(text, sizeof(result->text)) : 0;
	if (text)
		memcpy(result->text, text, result->length);
	result->has_returned = true;
}

static void take_result(const void *shared)
{
	const struct hook_result *result = shared;
	has_called = result->has_returned;
	if (has_called)
		leave_for_writer(result->text, result->length);
}

void ht_suppressions_finish(bool is_orderly)
{
	if (hook && !is_in_header && !has_called && (is_orderly || getter.text))
		ht_run_disposable_child(call_hook, take_result, sizeof(struct hook_result));
}

static void before_destructors(void *unused)
{
	(void)unused;
	if (ht_is_traced_process() && ht_syscall(SYS_gettid) == ht_session.pid)
		ht_suppressions_finish(true);
}

void ht_suppressions_start(void)
{
	static bool is_registered;
	has_called = false;
	if (!hook || is_in_header)
		return;
	if (getter.length)
		leave_for_writer(getter.text, strnlen(getter.text, getter.length));
	else
		ht_control->late_suppressions = HT_SUPPRESSIONS_UNREAD;
	/*
	 * Our exit handler runs after the static destructors, which may free the text. exit()
	 * begins with its own thread's destructors, so when the main thread calls it, this comes in
	 * time.
	 */
	if (!is_registered && !ht_is_injected)
		__cxa_thread_atexit_impl(before_destructors, NULL, __ehdr_start);
	is_registered = true;
}
