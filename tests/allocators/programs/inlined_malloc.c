/*
 * Linked with a static jemalloc. It has the outline of a function into which link-time optimization
 * has inlined malloc: it reads the thread's cache and a table, and then calls the slow path.
 */
#include <stddef.h>

extern _Thread_local char je_tsd_tls[];
extern unsigned char je_sz_size2index_tab[];
void *je_malloc_default(size_t size);

void *make_node(void **parent, size_t size)
{
	if (!je_tsd_tls[je_sz_size2index_tab[size / 8]])
		*parent = je_malloc_default(size);
	return parent;
}
