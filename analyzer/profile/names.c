#include "analyzer/profile/names.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "analyzer/base/intern.h"
#include "common/symbols/demangle.h"

enum {
	MAX_SHORT_BYTES = 240,
	KEPT_HEAD_BYTES = 130,
	KEPT_TAIL_BYTES = 90,
	MAX_NESTED_IMPLS = 8
};

static const struct ht_slice no_crate = { "", 0 };

char *ht_name_demangle(const char *name)
{
	struct ht_text plain = { 0 };
	struct ht_text printable = { 0 };
	if (ht_demangle(name, strlen(name), &plain))
		ht_text_append_printable(&printable, plain.bytes, plain.length);
	ht_must(!printable.failed);
	ht_text_deinit(&plain);
	return printable.bytes;
}

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/* The length of C++'s `operator` at `at` with its symbol, which may look like a bracket; or 0. */
static size_t measure_operator(const char *name, const char *at)
{
	static const char *const symbols[] = { "()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
					       ">>", "<=", ">=",  "->",	 "<",	">" };
	size_t length = strlen("operator");
	if (strncmp(at, "operator", length) != 0 || is_word(at[length]) || at[length] == ':' ||
	    (at > name && is_word(at[-1])))
		return 0;
	for (size_t i = 0; i < HT_COUNT(symbols); i++)
		if (ht_starts_with(at + length, symbols[i]))
			return length + strlen(symbols[i]);
	return length;
}

/* The same, for a call at every byte of a name. */
static inline size_t operator_length(const char *name, const char *at)
{
	return at[0] == 'o' && at[1] == 'p' ? measure_operator(name, at) : 0;
}

/* Returns what follows the brackets that open at `at`, or the end of the name. */
static const char *skip_brackets(const char *name, const char *at)
{
	char open = *at;
	char close = open == '<' ? '>' : open == '(' ? ')' : open == '{' ? '}' : ']';
	for (size_t depth = 0, parentheses = 0; *at; at++) {
		size_t length = operator_length(name, at);
		if (length || (at[0] == '-' && at[1] == '>'))
			at += length ? length - 1 : 1;
		else if (open == '<' && (*at == '(' || (*at == ')' && parentheses)))
			parentheses += *at == '(' ? 1 : -1; /* In (a < b), < is no bracket. */
		else if (*at == open && !parentheses)
			depth++;
		else if (*at == close && !parentheses && !--depth)
			return at + 1;
	}
	return at;
}

struct ht_slice ht_name_qualified(const char *name)
{
	const char *start = name;
	const char *at = name;
	bool in_operator = false;
	while (*at) {
		size_t length = operator_length(name, at);
		if (length) {
			in_operator = true;
			at += length;
		} else if (*at == '(') {
			const char *after = skip_brackets(name, at);
			const char *scope =
				ht_starts_with(after, " const::") ? strchr(after, ':') : after;
			bool is_type = at > name && at[-1] == ' ' && *after == ' ' && !in_operator;
			if (*scope != ':' && *scope != '.' && !is_type && at > start)
				return (struct ht_slice){ start, (size_t)(at - start) };
			at = scope;
		} else if (*at == '<' || *at == '{' || *at == '[') {
			at = skip_brackets(name, at);
		} else if (*at++ == ' ' && !in_operator) {
			start = at;
		}
	}
	/* Only a name with parameters has a return type. */
	return (struct ht_slice){ name, (size_t)(at - name) };
}

static void cut_middle(struct ht_text *text, size_t start)
{
	if (text->length - start <= MAX_SHORT_BYTES)
		return;
	char *head_end = text->bytes + start + KEPT_HEAD_BYTES;
	const char *tail = text->bytes + text->length - KEPT_TAIL_BYTES;
	while ((*head_end & 0xc0) == 0x80)
		head_end--;
	while ((*tail & 0xc0) == 0x80)
		tail++;
	/* The hash keeps names apart that differ only there. */
	char gap[16];
	int length = snprintf(gap, sizeof(gap), "..%08x..",
			      (unsigned)ht_hash_bytes(head_end, (size_t)(tail - head_end)));
	char *rest = mempcpy(head_end, gap, (size_t)length);
	memmove(rest, tail, strlen(tail) + 1);
	text->length = (size_t)(rest - text->bytes) + strlen(rest);
}

void ht_name_empty_generics(const char *name, struct ht_text *out)
{
	const char *at = name;
	const char *kept = at;
	while (*at) {
		size_t length = operator_length(name, at);
		if (length || *at != '<') {
			at += length ? length + (at[length] == ' ' && at[length + 1] == '<') : 1;
			if (!length || *at != '<')
				continue;
		}
		bool after_colons = at - name > 1 && at[-1] == ':' && at[-2] == ':';
		bool opens_impl = after_colons ? ht_starts_with(at, "<impl ")
					       : at == name || !(is_word(at[-1]) || length ||
								 at[-1] == ']' || at[-1] == '}');
		if (opens_impl) {
			at++;
			continue;
		}
		bool is_turbofish = after_colons && at - kept > 1;
		ht_text_append(out, kept, (size_t)(at - kept) - (is_turbofish ? 2 : 0));
		ht_text_append(out, "<>", is_turbofish ? 0 : 2);
		kept = at = skip_brackets(name, at);
	}
	ht_text_append(out, kept, (size_t)(at - kept));
	ht_must(!out->failed);
}

void ht_name_shorten(const char *name, struct ht_text *out)
{
	size_t start = out->length;
	ht_name_empty_generics(strchr(name, '<') ? ht_name_qualified(name).bytes : name, out);
	cut_middle(out, start);
}

bool ht_crate_is_std(struct ht_slice crate)
{
	static const char *const members[] = {
		"std",	   "core",	 "alloc",	 "hashbrown", "__rustc",
		"stdarch", "std_detect", "panic_unwind", "__gnu_cxx", "__cxxabiv1",
	};
	for (size_t i = 0; i < HT_COUNT(members); i++)
		if (ht_slice_is(crate, members[i]))
			return true;
	return false;
}

/* The first segment of a path such as `alloc::vec::Vec` or `alloc[1f3a]::vec::Vec`. */
static struct ht_slice path_root(const char *path)
{
	size_t length = 0;
	while (is_word(path[length]))
		length++;
	const char *after = path + length;
	if (*after == '[')
		after = skip_brackets(path, after);
	return length && ht_starts_with(after, "::") ? (struct ht_slice){ path, length } : no_crate;
}

static const char *skip_indirection(const char *type)
{
	static const char *const prefixes[] = { "&", "mut ", "*const ", "*mut ", "dyn " };
	for (size_t i = 0; i < HT_COUNT(prefixes);) {
		bool matches = ht_starts_with(type, prefixes[i]);
		type += matches ? strlen(prefixes[i]) : 0;
		i = matches ? 0 : i + 1;
	}
	return type;
}

/* `at` is just inside `<Type as Trait>`. Returns the trait, or NULL for a plain `<Type>`. */
static const char *find_trait(const char *name, const char *at)
{
	while (*at && *at != '>') {
		if (ht_starts_with(at, " as "))
			return at + strlen(" as ");
		if (strchr("<([", *at))
			at = skip_brackets(name, at);
		else
			at += at[0] == '-' && at[1] == '>' ? 2 : 1;
	}
	return NULL;
}

static struct ht_slice impl_crate(const char *impl, unsigned depth)
{
	const char *type = skip_indirection(impl + 1);
	struct ht_slice own = *type == '<' && depth < MAX_NESTED_IMPLS ? impl_crate(type, depth + 1)
								       : path_root(type);
	const char *trait = find_trait(impl, impl + 1);
	if (!trait)
		return own.length ? own
				  : ht_slice_of("core"); /* Only core has impls on primitives. */
	/* The standard library knows no other crate's traits, so that crate wrote the impl. */
	struct ht_slice traits = path_root(trait);
	bool is_foreign = ht_crate_is_std(own) && traits.length && !ht_crate_is_std(traits);
	return !own.length || is_foreign ? traits : own;
}

struct ht_slice ht_name_crate(const char *name)
{
	if (*name == '<')
		return strstr(name, ">::") ? impl_crate(name, 0) : no_crate;
	if (ht_starts_with(name, "__rust_") || ht_starts_with(name, "__rdl_") ||
	    ht_starts_with(name, "__rg_"))
		return ht_slice_of("std");
	return path_root(ht_name_qualified(name).bytes);
}

bool ht_name_is_allocators(const char *name)
{
	static const char *const namespaces[] = { "je_", "_rjem_", "tcmalloc::", "rml::" };
	/* These prefixes are too short to be an allocator's alone. */
	static const char *const prefixes[] = { "mi_", "_mi_", "tc_", "scalable_" };
	name = ht_name_qualified(name).bytes;
	for (size_t i = 0; i < HT_COUNT(namespaces); i++)
		if (ht_starts_with(name, namespaces[i]))
			return true;
	for (size_t i = 0; i < HT_COUNT(prefixes); i++)
		if (ht_starts_with(name, prefixes[i]))
			return strstr(name, "alloc");
	return false;
}

/* The length of a name such as zmalloc_usable, without the words that only tell its variant. */
static size_t without_variant(const char *name, size_t length)
{
	static const char *const variants[] = { "_usable",    "_internal",   "_impl",
						"_default",   "_with_usize", "_with_flags",
						"_no_tcache", "_num",	     "_aligned",
						"_cache" };
	for (size_t i = 0; i < HT_COUNT(variants);) {
		size_t size = strlen(variants[i]);
		bool matches = length > size && !memcmp(name + length - size, variants[i], size);
		length -= matches ? size : 0;
		i = matches ? 0 : i + 1;
	}
	return length;
}

bool ht_name_is_wrapper(const char *name)
{
	static const char *const endings[] = { "malloc",	"calloc",	"realloc",
					       "zalloc",	"reallocarray", "memalign",
					       "aligned_alloc", "strdup",	"strndup",
					       "memdup" };
	struct ht_slice qualified = ht_name_qualified(name);
	const char *new_operator = memmem(qualified.bytes, qualified.length, "operator new", 12);
	if (new_operator)
		return true;
	/* Variants and compilers' clones: g_malloc0_n, sqlite3_malloc64, xmalloc.part.0. */
	const char *end = memchr(qualified.bytes, '.', qualified.length);
	size_t length = end ? (size_t)(end - qualified.bytes) : qualified.length;
	if (length > 2 && (!memcmp(qualified.bytes + length - 2, "_n", 2) ||
			   !memcmp(qualified.bytes + length - 2, "<>", 2)))
		length -= 2;
	length = without_variant(qualified.bytes, length);
	while (length && isdigit((unsigned char)qualified.bytes[length - 1]))
		length--;
	for (size_t i = 0; i < HT_COUNT(endings); i++) {
		size_t ending = strlen(endings[i]);
		if (length < ending)
			continue;
		const char *found = qualified.bytes + length - ending;
		/* CustomAlloc ends in "mAlloc", but across two words, so it is no malloc. */
		bool is_split =
			islower((unsigned char)found[0]) && isupper((unsigned char)found[1]);
		if (!is_split && !strncasecmp(found, endings[i], ending))
			return true;
	}
	return false;
}

bool ht_name_is_offset(const char *name)
{
	const char *plus = strrchr(name, '+');
	return plus && ht_starts_with(plus, "+0x") && plus[3] &&
	       !plus[3 + strspn(plus + 3, "0123456789abcdef")];
}

static bool is_version(const char *at)
{
	for (int part = 0; part < 3; part++) {
		size_t digits = strspn(at, "0123456789");
		if (!digits || !at[digits] || !strchr(part < 2 ? "." : "/-+", at[digits]))
			return false;
		at += digits + 1;
	}
	return true;
}

/* `directory` is followed by '/'. */
static struct ht_slice versioned_crate(const char *directory, size_t length)
{
	/* A source tree such as ruff-0.1.0/crates/linter/src/ holds many crates. */
	const char *rest = directory + length;
	if (!isalpha((unsigned char)*directory) ||
	    (!ht_starts_with(rest, "/src/") && strstr(rest, "/src/")))
		return no_crate;
	for (size_t at = 1; at < length; at++)
		if (directory[at] == '-' && is_version(directory + at + 1))
			return (struct ht_slice){ directory, at };
	return no_crate;
}

struct ht_slice ht_path_crate(const char *path)
{
	if (strstr(path, "/include/c++/") || strstr(path, "/libstdc++-v3/"))
		return ht_slice_of("std");
	struct ht_slice crate = no_crate;
	if (!ht_ends_with(path, ".rs") || strlen(path) > PATH_MAX)
		return crate;
	/* std takes in modules from beside its folder, such as backtrace, and crates of its own. */
	bool is_toolchain = ht_starts_with(path, "/rustc/") ||
			    ht_starts_with(path, "/rust/deps/") ||
			    strstr(path, "/rustlib/src/rust/library/") ||
			    strstr(path, "library/backtrace/src/");
	bool in_library = false;
	for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
		struct ht_slice directory = { path, (size_t)(slash - path) };
		struct ht_slice found = versioned_crate(path, directory.length);
		/* A user's src/library/books/mod.rs is a module, not a crate. */
		if (in_library && (ht_crate_is_std(directory) || ht_starts_with(slash, "/src/")))
			found = directory;
		crate = found.length ? found : crate;
		in_library = ht_slice_is(directory, "library");
	}
	bool is_part_of_std = is_toolchain && crate.length && !ht_crate_is_std(crate) &&
			      !ht_slice_is(crate, "test") && !ht_slice_is(crate, "proc_macro");
	return is_part_of_std ? ht_slice_of("std") : crate;
}

bool ht_path_is_foreign(const char *path)
{
	static const char *const roots[] = { "/usr/include/", "/usr/local/include/", "/usr/lib/",
					     "/usr/share/", "/nix/store/" };
	static const char *const directories[] = {
		"/.cargo/",	 "/git/checkouts/", "/vendor/", "/third_party/",
		"/third-party/", "/3rdparty/",	    "/_deps/",	"/vcpkg_installed/",
		"/.conan2/",	 "/node_modules/",  "/sysroot/"
	};
	for (size_t i = 0; i < HT_COUNT(roots); i++)
		if (ht_starts_with(path, roots[i]))
			return true;
	for (size_t i = 0; i < HT_COUNT(directories); i++)
		if (strstr(path, directories[i]) || ht_starts_with(path, directories[i] + 1))
			return true;
	return false;
}

bool ht_module_is_systems(const char *path)
{
	return strstr(ht_base_name(path), ".so") &&
	       (ht_starts_with(path, "/usr/lib") || ht_starts_with(path, "/lib") ||
		ht_starts_with(path, "/nix/store/"));
}
