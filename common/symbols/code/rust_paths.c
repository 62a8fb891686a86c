#include "common/symbols/code/rust_paths.h"

#include <ctype.h>
#include <string.h>

#include "common/base/compiler.h"

static const char *const std_crates[] = { "core", "alloc", "std", "hashbrown" };

/* Whether the text begins at the start of one of the path's components. */
static bool has_components(const char *path, const char *components)
{
	for (const char *at = path; (at = strstr(at, components)); at++)
		if (at == path || at[-1] == '/')
			return true;
	return false;
}

/* Where the version begins in a directory such as `serde-1.0.3/`, or NULL. */
static const char *find_version(const char *path)
{
	for (const char *at = path; (at = strchr(at, '-')); at++) {
		size_t digits = strspn(at + 1, "0123456789");
		if (digits && at[digits + 1] == '.' && isdigit((unsigned char)at[digits + 2]))
			return at;
	}
	return NULL;
}

/* The start of a path depends on the machine and on --remap-path-prefix, so it is not relied on. */
enum ht_rust_origin ht_rust_path_origin(const char *path)
{
	static const char *const std_directories[] = {
		"library/core/src/",
		"library/alloc/src/",
		"library/std/src/",
		"library/panic_unwind/",
		"src/libcore/",
		"src/liballoc/",
		"src/libstd/",
		"hashbrown-",
		"library/proc_macro/src/",
		"rust/deps/",
	};
	for (size_t i = 0; i < HT_COUNT(std_directories); i++)
		if (has_components(path, std_directories[i]))
			return HT_RUST_STD;
	bool is_dependency = find_version(path) || has_components(path, "git/checkouts/") ||
			     has_components(path, "vendor/");
	return is_dependency ? HT_RUST_DEPENDENCY : HT_RUST_WORKSPACE;
}

bool ht_rust_path_is_raw_vec(const char *path)
{
	return ht_rust_path_origin(path) == HT_RUST_STD &&
	       (has_components(path, "raw_vec.rs") || has_components(path, "raw_vec/"));
}

/*
 * Both manglings put an identifier after its length, and the older one also after `..` or `$`. A
 * crate's directory may have `-` where its name has `_`.
 */
static bool has_identifier(const char *symbol, const char *name, size_t length)
{
	for (const char *at = symbol; length && *at; at++) {
		if (isalpha((unsigned char)*at) || *at == '_')
			continue;
		size_t same = 0;
		while (same < length && at[1 + same] == (name[same] == '-' ? '_' : name[same]))
			same++;
		if (same == length && !islower((unsigned char)at[1 + length]) &&
		    at[1 + length] != '_')
			return true;
	}
	return false;
}

/* The start of the path's component that ends at `end`. */
static const char *component_before(const char *path, const char *end)
{
	const char *slash = memrchr(path, '/', (size_t)(end - path));
	return slash ? slash + 1 : path;
}

bool ht_rust_symbol_names_file(const char *symbol, const char *path)
{
	const char *end = path + strlen(path) - strlen(".rs");
	const char *name = component_before(path, end);
	/* `a/mod.rs` defines the module a, and `a-1.0/src/lib.rs` the crate a. */
	int levels = strcmp(name, "mod.rs") == 0 ? 1 : strcmp(name, "lib.rs") == 0 ? 2 : 0;
	for (; levels && name > path; levels--) {
		end = name - 1;
		name = component_before(path, end);
	}
	const char *version = find_version(name);
	if (version && version < end)
		end = version;
	return !levels && has_identifier(symbol, name, (size_t)(end - name));
}

bool ht_rust_symbol_names_std(const char *symbol)
{
	for (size_t i = 0; i < HT_COUNT(std_crates); i++)
		if (has_identifier(symbol, std_crates[i], strlen(std_crates[i])))
			return true;
	return false;
}
