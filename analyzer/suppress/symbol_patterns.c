#include "analyzer/suppress/symbol_patterns.h"

#include <ctype.h>
#include <fnmatch.h>

#include "analyzer/profile/names.h"

#define ANONYMOUS "(anonymous namespace)"

static char *copy_part(const char *text, size_t length)
{
	char *copy = strndup(text, length);
	ht_must(copy);
	return copy;
}

static char *glob_of(const char *pattern, size_t length, const char *suffix)
{
	struct ht_text glob = { 0 };
	for (size_t i = 0; i < length; i++) {
		ht_text_append(&glob, "\\", pattern[i] == '[' || pattern[i] == '\\');
		ht_text_append(&glob, &pattern[i], 1);
	}
	ht_text_printf(&glob, "%s", suffix);
	char *copy = ht_copy_string(ht_text_string(&glob));
	ht_text_deinit(&glob);
	return copy;
}

char *ht_glob_from_wildcards(const char *pattern)
{
	return glob_of(pattern, strlen(pattern), "");
}

/* The length of a mangled pattern up to its parameters, or all of it if that cannot be told. */
static size_t before_parameters(const char *pattern)
{
	const char *at = pattern + strlen("_Z");
	bool is_nested = *at == 'N';
	while (*at && *at != '*' && *at != 'I') {
		if (*at == 'E')
			return (size_t)(at + 1 - pattern);
		if (!isdigit((unsigned char)*at)) {
			/* The digit of a constructor or destructor is no length. */
			at += (*at == 'C' || *at == 'D') && at[1] && at[1] != '*' ? 2 : 1;
			continue;
		}
		char *name;
		unsigned long length = strtoul(at, &name, 10);
		if (length > strcspn(name, "*"))
			break;
		at = name + length;
		if (!is_nested)
			return (size_t)(at - pattern);
	}
	return strlen(pattern);
}

void ht_symbol_pattern_init(struct ht_symbol_pattern *pattern, const char *text)
{
	/* Recordings have no symbol versions. */
	HT_AUTO_FREE char *symbol = copy_part(text, strcspn(text, "@"));
	*pattern = (struct ht_symbol_pattern){
		.glob = ht_glob_from_wildcards(symbol),
		/* Rust's symbols do not number closures as its debug information does. */
		.bare_glob = ht_starts_with(symbol, "{closure#")
				     ? ht_copy_string("{*closure*}")
				     : glob_of(symbol, strcspn(symbol, "<"), ""),
	};
	if (!strpbrk(symbol, "*?"))
		pattern->demangled = ht_name_demangle(symbol);
	else if (ht_starts_with(symbol, "_Z") && before_parameters(symbol) < strlen(symbol))
		pattern->scopes_glob = glob_of(symbol, before_parameters(symbol), "*");
	else
		pattern->scopes_glob = ht_glob_from_wildcards(symbol);
}

void ht_symbol_pattern_deinit(struct ht_symbol_pattern *pattern)
{
	free(pattern->glob);
	free(pattern->demangled);
	free(pattern->scopes_glob);
	free(pattern->bare_glob);
}

static size_t scope_length(const char *scope)
{
	const char *end = strstr(scope, "::");
	return end ? (size_t)(end - scope) : strlen(scope);
}

/* Appends the scopes of a name whose template arguments are empty. `variant` is a constructor's. */
static void mangle_scopes(const char *name, char variant, struct ht_text *out)
{
	struct ht_slice class = { "", 0 };
	for (const char *at = name; *at; at += scope_length(at), at += *at ? strlen("::") : 0) {
		struct ht_slice word = { at, strcspn(at, "<[:") };
		if (at == name && ht_slice_is(word, "std"))
			ht_text_printf(out, "St");
		else if (ht_slice_is(word, ANONYMOUS))
			ht_text_printf(out, "12_GLOBAL__N_1");
		else if (*at == '~')
			ht_text_printf(out, "D%c", variant);
		else if (!at[scope_length(at)] && word.length == class.length &&
			 !memcmp(word.bytes, class.bytes, word.length))
			ht_text_printf(out, "C%c", variant);
		else
			ht_text_printf(out, "%zu%.*s", word.length, (int)word.length, word.bytes);
		if (at[word.length] == '<')
			ht_text_printf(out, "I_E");
		class = word;
	}
}

static void add_mangling(struct ht_symbol_spellings *spellings, const char *prefix,
			 const char *name, char variant, const char *suffix)
{
	struct ht_text text = { 0 };
	ht_text_printf(&text, "%s", prefix);
	mangle_scopes(name, variant, &text);
	ht_text_printf(&text, "%s", suffix);
	ht_push(&spellings->manglings, ht_copy_string(ht_text_string(&text)));
	ht_text_deinit(&text);
}

static void add_manglings(struct ht_symbol_spellings *spellings, const char *name)
{
	const char *scope = strstr(name, "::");
	bool has_parameters = strchr(spellings->demangled, '(') != NULL;
	bool is_nested = scope && !(ht_starts_with(name, "std::") && !strstr(scope + 2, "::"));
	if (scope && !has_parameters)
		add_mangling(spellings, "_ZN", name, '1', "17h0000000000000000E"); /* Rust */
	if (is_nested) {
		const char *prefix = ht_ends_with(spellings->demangled, " const") ? "_ZNK" : "_ZN";
		add_mangling(spellings, prefix, name, '1', "Ev");
		add_mangling(spellings, prefix, name, '2', "Ev");
	} else if (has_parameters) {
		add_mangling(spellings, "_Z", name, '1', "v");
		add_mangling(spellings, "_ZL", name, '1', "v");
	}
}

void ht_symbol_spellings_init(struct ht_symbol_spellings *spellings, const char *name)
{
	char *demangled = ht_name_demangle(name);
	*spellings = (struct ht_symbol_spellings){ .recorded = name,
						   .demangled = demangled ? demangled
									  : ht_copy_string(name) };
	struct ht_text plain = { 0 };
	ht_name_empty_generics(spellings->demangled, &plain);
	struct ht_slice slice = ht_name_qualified(ht_text_string(&plain));
	HT_AUTO_FREE char *qualified = copy_part(slice.bytes, slice.length);
	ht_text_deinit(&plain);
	add_manglings(spellings, qualified);

	/* An operator keeps its template arguments, which have scopes of their own. */
	const char *last = qualified;
	for (const char *at = qualified;
	     !ht_starts_with(last, "operator") && (at = strstr(at, "::"));) {
		at += strlen("::");
		last = *at == '<' ? last : at; /* Rust's `name::<>` */
	}
	size_t length = strcspn(last, "<:");
	const char *tag = strstr(last, "[abi");
	spellings->bare = copy_part(last, tag ? (size_t)(tag - last) : length);
}

void ht_symbol_spellings_deinit(struct ht_symbol_spellings *spellings)
{
	free(spellings->demangled);
	free(spellings->bare);
	ht_patterns_deinit(&spellings->manglings);
}

/* Debug information may give a function that is local to its file no parameters. */
static bool is_same_function(const char *demangled, const char *name)
{
	return !strcmp(demangled, name) || ht_slice_is(ht_name_qualified(demangled), name);
}

bool ht_symbol_matches(const struct ht_symbol_pattern *pattern,
		       const struct ht_symbol_spellings *name, bool is_inlined)
{
	if (!fnmatch(pattern->glob, name->recorded, 0) ||
	    !fnmatch(pattern->glob, name->demangled, 0) ||
	    (pattern->demangled && is_same_function(pattern->demangled, name->demangled)) ||
	    (is_inlined && *name->bare && !fnmatch(pattern->bare_glob, name->bare, 0)))
		return true;
	for (size_t i = 0; pattern->scopes_glob && i < name->manglings.count; i++)
		if (!fnmatch(pattern->scopes_glob, name->manglings.items[i], 0))
			return true;
	return false;
}
