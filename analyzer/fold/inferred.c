#include "analyzer/fold/inferred.h"

#include "analyzer/base/alloc.h"
#include "analyzer/profile/names.h"

#define SOURCES "/src/"
#define CHECKOUTS "/git/checkouts/"

/* The last, since Cargo keeps all dependencies below a registry/src/. NULL if there is none. */
static const char *find_sources(const char *path)
{
	const char *last = NULL;
	for (; (path = strstr(path, SOURCES)); path++)
		last = path;
	return last;
}

static const char *crate_directory(const char *path)
{
	const char *sources = find_sources(path);
	const char *slash = sources ? memrchr(path, '/', (size_t)(sources - path)) : NULL;
	return slash ? slash + 1 : path;
}

/* Cargo clones a dependency to git/checkouts/NAME-HASH/REVISION/. This is NAME, for its top crate.
 */
static struct ht_slice checked_out_crate(const char *path, const char *directory)
{
	const char *checkouts = strstr(path, CHECKOUTS);
	const char *name = checkouts ? checkouts + strlen(CHECKOUTS) : "";
	size_t length = strcspn(name, "/");
	const char *dash = memrchr(name, '-', length);
	bool is_top = dash && name + length + 1 == directory;
	return (struct ht_slice){ name, is_top ? (size_t)(dash - name) : 0 };
}

const char *ht_inferred_short_path(const char *path)
{
	const char *directory = crate_directory(path);
	struct ht_slice checkout = checked_out_crate(path, directory);
	return checkout.length ? checkout.bytes : directory;
}

/* Cargo names the binary after its crate: NAME or libNAME.so. */
static struct ht_slice crate_of_binary(const char *module)
{
	const char *name = module;
	if (ht_starts_with(module, "lib") && strstr(module, ".so"))
		name += strlen("lib");
	size_t length = strcspn(name, ".");
	return length ? (struct ht_slice){ name, length } : ht_slice_of("crate");
}

struct ht_slice ht_inferred_crate(const char *path, const char *module)
{
	struct ht_slice crate = ht_path_crate(path);
	if (crate.length)
		return crate;
	const char *directory = crate_directory(path);
	crate = checked_out_crate(path, directory);
	if (crate.length)
		return crate;
	crate = (struct ht_slice){ directory, find_sources(path) ? strcspn(directory, "/") : 0 };
	/* A workspace's crates/core is not the standard library's. */
	return crate.length && *directory != '.' && !ht_crate_is_std(crate)
		       ? crate
		       : crate_of_binary(module);
}

void ht_inferred_portable_path(const char *path, const char *crate, struct ht_text *out)
{
	const char *sources = find_sources(path);
	ht_text_printf(out, "%s%s", sources ? crate : "", sources ? sources : path);
	ht_must(!out->failed);
}
