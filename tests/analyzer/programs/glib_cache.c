/* Makes all of its allocations through GLib. */
#include <glib.h>

static GHashTable *pages;

static __attribute__((noinline)) void render(int number)
{
	GString *page = g_string_new(NULL);
	for (int i = 0; i < 20; i++)
		g_string_append_printf(page, "<p>paragraph %d of page %d</p>", i, number);
	char *key = g_strdup_printf("/articles/of/the/year/%d", number);
	g_hash_table_insert(pages, key, g_string_free(page, FALSE));
}

int main(void)
{
	pages = g_hash_table_new(g_str_hash, g_str_equal);
	for (int number = 0; number < 3000; number++)
		render(number);
	return 0;
}
