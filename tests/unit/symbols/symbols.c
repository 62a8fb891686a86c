#include <string.h>

#include "common/symbols/demangle.h"
#include "common/symbols/dwarf/source_path.h"
#include "common/symbols/elf/intervals.h"
#include "common/symbols/rust_closure.h"
#include "tests/lib/unit.h"

START_TEST(demangles)
{
	static const char *const cases[][2] = {
		{ "_Znwm", "operator new(unsigned long)" },
		{ "_ZNKSt6vectorIiSaIiEE4sizeEv",
		  "std::vector<int, std::allocator<int> >::size() const" },
		{ "_ZN4shop3payEm.llvm.1234", "shop::pay(unsigned long)" },
		{ "_ZN3app4main17h0123456789abcdefE", "app::main" },
		{ "_ZN3app4main17h0000000000000000E", "app::main" },
		{ "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.99",
		  "app::main::{{closure}}" },
		{ "_RNvCs1234abcd_3app4main", "app::main" },
		{ "_RNvCs1234abcd_3app4main.llvm.42", "app::main" },
		{ "_$LT$a..B$LT$T$C$U$GT$$u20$as$u20$c..D$GT$::f::h0123456789abcdef",
		  "<a::B<T,U> as c::D>::f" },
		{ "a::_$LT$impl$u20$$RF$b$GT$::caf$ue9$::h0123456789abcdef [clone .llvm.7]",
		  "a::<impl &b>::caf\xc3\xa9" },
		{ "std[8f2a61c09b7d3e45]::f::<app[1b2c3d4e5f607182]::T, [u8; 4]>",
		  "std::f::<app::T, [u8; 4]>" },
		{ "_RNvNtCs1FGabcd_3app3CFG9new_block", "app::CFG::new_block" },
		{ "helper.llvm.123", "helper" },
	};
	struct ht_text out = { 0 };
	for (size_t i = 0; i < HT_COUNT(cases); i++) {
		ck_assert_msg(ht_demangle(cases[i][0], strlen(cases[i][0]), &out), "%s",
			      cases[i][0]);
		ck_assert_str_eq(out.bytes, cases[i][1]);
	}
	ht_text_deinit(&out);
}
END_TEST

START_TEST(leaves_other_names_alone)
{
	static const char *const names[] = {
		"",
		"main",
		"i",
		"_Z",
		"_Reset",
		"_Zebra",
		".llvm.1",
		"f[abi:cxx11](int, ...)",
		"main::$_0::operator()() const",
		"f(int) [clone .cold]",
		"a::habcdef",
		"_RINvC1a1fFGzzzzzzzzzz_EuE",
		"_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g",
	};
	struct ht_text out = { 0 };
	for (size_t i = 0; i < HT_COUNT(names); i++)
		ck_assert_msg(!ht_demangle(names[i], strlen(names[i]), &out), "%s", names[i]);
	ht_text_deinit(&out);
}
END_TEST

START_TEST(demangles_long_symbols_but_not_explosive_ones)
{
	struct ht_text symbol = { 0 }, out = { 0 };
	ht_text_printf(&symbol, "_Z1f");
	for (int i = 0; i < 300; i++)
		ht_text_printf(&symbol, "9Parameter");
	ck_assert(ht_demangle(symbol.bytes, symbol.length, &out));
	ck_assert_uint_eq(out.length, strlen("f()") + 300 * strlen("Parameter, ") - strlen(", "));

	/* Each parameter holds the previous one twice. */
	symbol.length = 0;
	ht_text_printf(&symbol, "_Z1f1AIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		ht_text_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);
	ck_assert(!ht_demangle(symbol.bytes, symbol.length, &out));
	ht_text_deinit(&symbol);
	ht_text_deinit(&out);
}
END_TEST

START_TEST(ranges_yield_every_holder_innermost_first)
{
	uint64_t seed = 1;
	for (uint32_t count = 1; count < 5000; count *= 4) {
		struct ht_intervals ranges = { 0 };
		for (uint32_t i = 0; i < count; i++) {
			uint64_t start = 0x7f000000 + next_random(&seed) % 3000;
			uint64_t size = 1 + next_random(&seed) % (i % 50 ? 8 : 900);
			ck_assert(ht_intervals_add(&ranges, start, start + size, i));
		}
		ht_intervals_sort(&ranges);
		for (uint64_t address = 0x7effffff; address < 0x7f001000; address += 7) {
			const struct ht_interval *found = ht_intervals_find(&ranges, address);
			for (size_t i = count; i-- > 0;) {
				const struct ht_interval *range = &ranges.list.items[i];
				if (address < range->start || address >= range->end)
					continue;
				ck_assert_ptr_eq(found, range);
				found = ht_intervals_next(&ranges, found, address);
				ck_assert(
					!found || found->start < range->start ||
					(found->start == range->start && found->end >= range->end));
			}
			ck_assert_ptr_null(found);
		}
		ht_intervals_deinit(&ranges);
	}
}
END_TEST

START_TEST(joins_source_paths)
{
	static const char *const cases[][4] = {
		{ "/no/build", "../src", "./a.c", "/no/src/a.c" },
		{ "/no/build", "/no//include/", "a.h", "/no/include/a.h" },
		{ "/no/build", "src", "/no/a.c", "/no/a.c" },
		{ "./csu", "../sysdeps", "a.h", "sysdeps/a.h" },
		{ NULL, "../..", "x/../a.c", "../../a.c" },
		{ NULL, NULL, "..a", "..a" },
	};
	for (size_t i = 0; i < HT_COUNT(cases); i++) {
		HT_AUTO_FREE char *path = ht_source_path(cases[i][0], cases[i][1], cases[i][2]);
		ck_assert_str_eq(path, cases[i][3]);
	}
}
END_TEST

START_TEST(qualifies_a_closure_only_when_certain)
{
	static const char *const cases[][3] = {
		{ "{closure#0}", "map<u8, &mut a::f::{closure_env#0}>", "a::f::{closure#0}" },
		{ "{closure#1}", "g<a::f::{closure_env#0}, b::{closure_env#1}>", "b::{closure#1}" },
		{ "{closure#0}<u8>", "g<a::{closure_env#0}, b::{closure_env#0}<u8>>",
		  "b::{closure#0}<u8>" },
		{ "{closure#0}", "g<a::{closure_env#0}, b::{closure_env#0}>", NULL },
		{ "{closure#0}<a::{closure_env#0}>", "g<a::{closure_env#0}>", NULL },
		{ "next", "g<a::{closure_env#0}>", NULL },
	};
	for (size_t i = 0; i < HT_COUNT(cases); i++) {
		HT_AUTO_FREE char *name = ht_qualify_rust_closure(cases[i][0], cases[i][1]);
		ck_assert_pstr_eq(name, cases[i][2]);
	}
}
END_TEST

int main(void)
{
	const TTest *const tests[] = {
		demangles,
		leaves_other_names_alone,
		demangles_long_symbols_but_not_explosive_ones,
		ranges_yield_every_holder_innermost_first,
		joins_source_paths,
		qualifies_a_closure_only_when_certain,
		NULL,
	};
	return run_unit_tests("symbols", tests);
}
