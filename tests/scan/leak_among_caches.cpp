/* Loses 200 small tokens beside 9 MB of caches that it keeps. With -DFIXED it loses nothing. */
#include <cstring>
#include <glib.h>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Config {
	std::map<std::string, std::string> kv;
};

static Config *config;
static std::vector<std::string> *dictionary;
static GHashTable *render_cache;			   /* It is never freed. */
static std::unordered_map<int, std::string> visitor_cache; /* It is freed at exit. */

struct Request {
	int id;
	std::string path;
	char *token;
};

static char *make_token(int id)
{
	return g_strdup_printf("token-%08d-%040d", id, id);
}

static void load_config()
{
	config = new Config;
	for (int i = 0; i < 3000; i++)
		config->kv["section.key." + std::to_string(i)] = std::string(80, 'v');
}

static void load_dictionary()
{
	dictionary = new std::vector<std::string>;
	for (int i = 0; i < 20000; i++)
		dictionary->push_back(std::string(60, 'a' + i % 26));
}

static const char *render(const std::string &path)
{
	if (auto *hit = (char *)g_hash_table_lookup(render_cache, path.c_str()))
		return hit;
	GString *s = g_string_new("<html>");
	for (int i = 0; i < 5; i++)
		g_string_append_printf(s, "<p>%s</p>", path.c_str());
	char *page = g_string_free(s, FALSE);
	g_hash_table_insert(render_cache, g_strdup(path.c_str()), page);
	return page;
}

static bool authorise(Request &r)
{
	r.token = make_token(r.id);
#ifndef FIXED
	if (r.id % 100 == 7)
		return false; /* The token is lost. */
#endif
	g_free(r.token);
	return true;
}

static void remember(Request &r)
{
	visitor_cache[r.id] = r.path + r.path;
}

static size_t handle(int id)
{
	auto r = std::make_unique<Request>(
		Request{ id, "/articles/2026/item/" + std::to_string(id), nullptr });
	if (!authorise(*r))
		return 0;
	remember(*r);
	return strlen(render(r->path));
}

int main()
{
	size_t bytes = 0;
	load_config();
	load_dictionary();
	render_cache = g_hash_table_new(g_str_hash, g_str_equal);
	for (int id = 0; id < 20000; id++)
		bytes += handle(id);
	return bytes == 0;
}
