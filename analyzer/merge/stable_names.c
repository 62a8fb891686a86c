#include "analyzer/merge/stable_names.h"

#include <ctype.h>

#include "analyzer/base/alloc.h"
#include "analyzer/profile/names.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

enum {
	RUST_HASH_DIGITS = 16,
	LEAST_CRATE_HASH_DIGITS = 8
};

static bool is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* The suffixes of clones, as in f.constprop.0, f.llvm.123 and f(int) [clone .cold]. */
static bool starts_clone_suffix(const char *at)
{
	static const char *const kinds[] = { "llvm", "constprop", "isra",   "part",
					     "cold", "lto_priv",  "__uniq", "localalias" };
	if (ht_starts_with(at, " [clone ") || ht_starts_with(at, " (.llvm."))
		return true;
	if (*at++ != '.')
		return false;
	for (size_t i = 0; i < HT_COUNT(kinds); i++)
		if (ht_starts_with(at, kinds[i]) && !is_in_word(at[strlen(kinds[i])]))
			return true;
	return *at && !at[strspn(at, DIGITS)];
}

/* How many bytes from `at` on differ between builds, or 0. */
static size_t unstable_length(const char *name, const char *at)
{
	size_t digits = *at == '#' ? strspn(at + 1, DIGITS) : 0;
	if (digits && at[1 + digits] == '}')
		return 1 + digits; /* {closure#1}, {impl#2}, {lambda(int)#3} */
	if (at - name >= 2 && at[-2] == '$' && at[-1] == '_')
		return strspn(at, DIGITS); /* clang's lambda $_0 */
	digits = ht_starts_with(at, "::h") ? strspn(at + 3, HEX_DIGITS) : 0;
	if (digits == RUST_HASH_DIGITS && !is_in_word(at[3 + digits]))
		return 3 + digits;
	digits = *at == '[' ? strspn(at + 1, HEX_DIGITS) : 0;
	if (digits >= LEAST_CRATE_HASH_DIGITS && ht_starts_with(at + 1 + digits, "]::"))
		return 2 + digits;
	return at > name && starts_clone_suffix(at) ? strlen(at) : 0;
}

static bool starts_crate(const char *name, const char *at, struct ht_slice crate)
{
	return crate.length && (at == name || !(is_in_word(at[-1]) || at[-1] == ':')) &&
	       !strncmp(at, crate.bytes, crate.length) &&
	       (at[crate.length] == ':' || at[crate.length] == '[');
}

void ht_append_stable_name(struct ht_text *out, const char *name, struct ht_crate_renaming renaming)
{
	HT_AUTO_FREE char *demangled = ht_name_demangle(name);
	name = demangled && *demangled ? demangled : name;
	for (const char *at = name; *at;) {
		size_t length = unstable_length(name, at);
		if (length) {
			at += length;
		} else if (starts_crate(name, at, renaming.from)) {
			ht_text_append(out, renaming.to.bytes, renaming.to.length);
			at += renaming.from.length;
		} else if (ht_starts_with(at, "{{closure}}")) {
			/* An inlined closure has the other spelling. */
			ht_text_printf(out, "{closure}");
			at += strlen("{{closure}}");
		} else {
			ht_text_append(out, at++, 1);
		}
	}
}
