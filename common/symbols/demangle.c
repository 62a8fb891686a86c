#include "common/symbols/demangle.h"

#include <setjmp.h>
#include <stdint.h>
#include <string.h>

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* Back references let a short symbol stand for an exponentially long name. */
#define MAX_DEMANGLED_LENGTH (256 << 10)
/* The C++ demangler takes some 200 bytes of stack for each byte of the symbol. */
#define MAX_CXX_SYMBOL_LENGTH (8 << 10)
#define RUST_HASH_DIGITS 16
#define MIN_CRATE_HASH_DIGITS 8
#define LOWER_HEX "0123456789abcdef"
#define BASE_62 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static size_t count_leading(const char *at, const char *end, const char *set)
{
	const char *start = at;
	while (at < end && *at && strchr(set, *at))
		at++;
	return (size_t)(at - start);
}

static bool ends_with(const char *name, size_t length, const char *suffix)
{
	size_t size = strlen(suffix);
	return length >= size && memcmp(name + length - size, suffix, size) == 0;
}

/* Link-time optimisation appends `.llvm.N`, which a C++ demangler shows as ` [clone .llvm.N]`. */
static size_t without_llvm_suffix(const char *name, size_t length)
{
	bool in_brackets = ends_with(name, length, "]");
	const char *marker = in_brackets ? " [clone .llvm." : ".llvm.";
	size_t end = length - in_brackets;
	while (end && count_leading(name + end - 1, name + end, "0123456789ABCDEF"))
		end--;
	if (end == length - in_brackets || end == strlen(marker) || !ends_with(name, end, marker))
		return length;
	return end - strlen(marker);
}

static size_t without_rust_hash(const char *name, size_t length)
{
	if (length <= RUST_HASH_DIGITS + strlen("::h"))
		return length;
	size_t digits = length - RUST_HASH_DIGITS;
	if (!ends_with(name, digits, "::h") ||
	    count_leading(name + digits, name + length, LOWER_HEX) != RUST_HASH_DIGITS)
		return length;
	return digits - strlen("::h");
}

struct demangler_sink {
	struct ht_text *text;
	jmp_buf too_long;
};

static void sink_append(const char *bytes, size_t length, void *context)
{
	struct demangler_sink *sink = context;
	if (sink->text->length + length > MAX_DEMANGLED_LENGTH)
		longjmp(sink->too_long, 1);
	ht_text_append(sink->text, bytes, length);
}

/*
 * In a Rust symbol, `G` and a number give the count of lifetimes in a `for<...>`, and libiberty
 * loops that many times, however large it is. The same letters can also occur inside a name. So
 * this replaces each `G` that would start a huge count, for a trial run: if the symbol still
 * parses, they were all parts of names, and the original is safe to demangle.
 */
static bool defuse_huge_binders(char *symbol)
{
	bool has_changed = false;
	for (char *at = symbol + 1; (at = strchr(at, 'G')); at++) {
		size_t digits = at[-1] == 'F' || at[-1] == 'D' ? strspn(at + 1, BASE_62) : 0;
		if (digits > 2 && at[1 + digits] == '_') {
			*at = 'Z';
			has_changed = true;
		}
	}
	return has_changed;
}

static bool run_libiberty(const char *symbol, struct ht_text *out)
{
	struct demangler_sink sink = { .text = out };
	if (setjmp(sink.too_long))
		return false;

	/* Rust goes first, because its older symbols are also valid C++. */
	out->length = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, sink_append, &sink))
		return true;
	out->length = 0;
	return strlen(symbol) <= MAX_CXX_SYMBOL_LENGTH &&
	       cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
					  sink_append, &sink);
}

static void append_code_point(struct ht_text *out, uint32_t point)
{
	static const unsigned char lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	size_t tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
	char bytes[4];
	for (size_t i = tail; i > 0; i--, point >>= 6)
		bytes[i] = (char)(0x80 | (point & 0x3f));
	bytes[0] = (char)(lead[tail] | point);
	ht_text_append(out, bytes, tail + 1);
}

/* Decodes `$LT$` or `$u7b$` at `at`. Returns the bytes consumed, or 0. */
static size_t append_rust_escape(const char *at, const char *end, struct ht_text *out)
{
	static const struct {
		char escape[5];
		char meaning;
	} escapes[] = {
		{ "$LT$", '<' }, { "$GT$", '>' }, { "$LP$", '(' }, { "$RP$", ')' },
		{ "$RF$", '&' }, { "$BP$", '*' }, { "$SP$", '@' }, { "$C$", ',' },
	};
	size_t available = (size_t)(end - at);
	for (size_t i = 0; i < HT_COUNT(escapes); i++) {
		size_t size = strlen(escapes[i].escape);
		if (size <= available && memcmp(at, escapes[i].escape, size) == 0) {
			ht_text_append(out, &escapes[i].meaning, 1);
			return size;
		}
	}
	if (available < 4 || at[1] != 'u')
		return 0;
	size_t digits = count_leading(at + 2, end, LOWER_HEX);
	if (digits > 6 || digits + 2 == available || at[digits + 2] != '$')
		return 0;
	unsigned long point = strtoul(at + 2, NULL, 16);
	if (point < ' ' || point > 0x10ffff)
		return 0;
	append_code_point(out, (uint32_t)point);
	return digits + 3;
}

static void unescape_rust(const char *name, size_t length, struct ht_text *out)
{
	const char *end = name + length;
	for (const char *at = name; at < end;) {
		size_t consumed = *at == '$' ? append_rust_escape(at, end, out) : 0;
		bool has_next = at + 1 < end;
		if (consumed) {
			at += consumed;
		} else if (has_next && at[0] == '.' && at[1] == '.') {
			ht_text_append(out, "::", 2);
			at += 2;
		} else if (has_next && at[0] == '_' && at[1] == '$' &&
			   (at == name || at[-1] == ':')) {
			at++; /* It only kept the path segment from starting with `$`. */
		} else {
			ht_text_append(out, at++, 1);
		}
	}
}

/* The next `[hash]` of a `crate[hash]::` at or after `from`, or NULL. */
static const char *find_crate_hash(const char *from, const char *end, size_t *size)
{
	for (const char *at = from; (at = memchr(at, '[', (size_t)(end - at))); at++) {
		size_t digits = count_leading(at + 1, end, LOWER_HEX);
		*size = digits + 2;
		if (digits >= MIN_CRATE_HASH_DIGITS && digits <= RUST_HASH_DIGITS &&
		    (size_t)(end - at) > digits + 3 && memcmp(at + 1 + digits, "]::", 3) == 0)
			return at;
	}
	return NULL;
}

static bool has_rust_escapes(const char *name, size_t length)
{
	const char *dollar = memchr(name, '$', length);
	if (!dollar)
		return false;
	size_t rest = length - (size_t)(dollar - name);
	return memmem(dollar, rest, "$LT$", 4) || memmem(dollar, rest, "$u7b$", 5);
}

/* Cleans a name that is no longer a symbol. Returns false, leaving out alone, if it is clean. */
static bool tidy(const char *name, size_t length, struct ht_text *out)
{
	size_t unhashed = without_rust_hash(name, length);
	if (unhashed != length || has_rust_escapes(name, length)) {
		out->length = 0;
		unescape_rust(name, unhashed, out);
		return true;
	}

	const char *end = name + length;
	size_t size;
	const char *hash = find_crate_hash(name, end, &size);
	if (!hash)
		return false;
	out->length = 0;
	for (; hash; hash = find_crate_hash(name, end, &size)) {
		ht_text_append(out, name, (size_t)(hash - name));
		name = hash + size;
	}
	ht_text_append(out, name, (size_t)(end - name));
	return true;
}

static bool demangle_symbol(const char *name, size_t length, struct ht_text *out)
{
	if (length < 3 || name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') ||
	    memchr(name, '\0', length))
		return false;
	HT_AUTO_FREE char *symbol = strndup(name, length);
	if (!symbol ||
	    (name[1] == 'R' && defuse_huge_binders(symbol) && !run_libiberty(symbol, out)))
		return false;
	memcpy(symbol, name, length);
	if (!run_libiberty(symbol, out) || !out->length)
		return false;

	/* libiberty treats a Rust symbol as C++ if its hash has too few distinct digits. */
	struct ht_text tidied = { 0 };
	if (tidy(out->bytes, out->length, &tidied)) {
		ht_text_deinit(out);
		*out = tidied;
	}
	return true;
}

bool ht_demangle(const char *name, size_t length, struct ht_text *out)
{
	if (!length)
		return false;
	out->failed = false;
	size_t kept = without_llvm_suffix(name, length);
	if (!demangle_symbol(name, kept, out) && !tidy(name, kept, out)) {
		if (kept == length)
			return false;
		out->length = 0;
		ht_text_append(out, name, kept);
	}
	return !out->failed && out->length;
}
