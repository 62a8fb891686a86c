#include "preload/shim/unwind/libunwind_locks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "common/base/array.h"
#include "preload/shim/base/system.h"
#include "preload/shim/patch/got.h"

typedef int module_visitor(struct dl_phdr_info *module, size_t size, void *argument);

static pthread_mutex_t *_Atomic known_locks[16]; /* libunwind has about six, all static. */
static HT_THREAD_LOCAL uint8_t locks_held;

static int lock(pthread_mutex_t *mutex)
{
	for (size_t i = 0; i < HT_COUNT(known_locks); i++) {
		pthread_mutex_t *known = known_locks[i];
		if (known == mutex ||
		    (!known && (atomic_compare_exchange_strong(&known_locks[i], &known, mutex) ||
				known == mutex)))
			break;
	}
	locks_held++;
	return pthread_mutex_lock(mutex);
}

static int unlock(pthread_mutex_t *mutex)
{
	int result = pthread_mutex_unlock(mutex);
	locks_held -= locks_held > 0; /* It may have been taken before an attach. */
	return result;
}

bool ht_libunwind_locks_are_held(void)
{
	return locks_held;
}

bool ht_libunwind_locks_release_in_child(void)
{
	bool was_held = false;
	for (size_t i = 0; i < HT_COUNT(known_locks) && known_locks[i]; i++) {
		was_held |= pthread_mutex_trylock(known_locks[i]) != 0;
		pthread_mutex_init(known_locks[i], NULL);
	}
	return was_held;
}

/* ht_module_at() may fail for a module with holes between its segments. */
static bool describe_module(const void *address, const struct link_map *map,
			    struct dl_phdr_info *module)
{
	if (map != _r_debug.r_map)
		return ht_module_at(address, module) || ht_module_from_map(map, module);
	*module = (struct dl_phdr_info){ .dlpi_addr = map->l_addr,
					 .dlpi_name = map->l_name,
					 .dlpi_phdr = (const void *)getauxval(AT_PHDR),
					 .dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM) };
	return true;
}

/*
 * libunwind's argument begins with the address that it seeks, and its visitor returns 0 for any
 * other module. That is private, so it is relied on only once it has been seen to work.
 */
static int visit_one_module(module_visitor *visit, void *argument)
{
	static _Atomic bool has_worked;
	struct ht_found_object found;
	struct dl_phdr_info module;
	void *address = *(void **)argument;
	if (ht_find_object(address, &found)) {
		if (!describe_module(address, found.map, &module))
			return dl_iterate_phdr(visit, argument);
		int result = visit(&module, offsetof(struct dl_phdr_info, dlpi_adds), argument);
		if (result) {
			has_worked = true;
			return result;
		}
	}
	return has_worked ? 0 : dl_iterate_phdr(visit, argument);
}

void ht_libunwind_locks_redirect(const void *any_function)
{
	const struct ht_redirection items[] = {
		{ "dl_iterate_phdr", NULL, visit_one_module },
		{ "pthread_mutex_lock", NULL, lock },
		{ "pthread_mutex_unlock", NULL, unlock },
	};
	struct ht_image image;
	if (ht_image_at(any_function, &image))
		ht_got_redirect(&image, (struct ht_redirections){ items, HT_COUNT(items) });
}
