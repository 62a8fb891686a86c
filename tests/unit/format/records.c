/* The table of records, through the emitter and the decoder, and against the manual page. */
#include <limits.h>
#include <stdio.h>

#include "common/format/decode.h"
#include "common/format/emit.h"
#include "common/format/format.h"
#include "tests/lib/unit.h"

#define TEXT(literal)                        \
	{                                    \
		literal, sizeof(literal) - 1 \
	}

enum {
	DEFINED = 0x10, /* Indices below this are valid in every series. */
	PAGE_BYTES = 0x1000
};

static const struct ht_frame_fields lone_frame[] = { { 3, 0, 0 } };
static const struct ht_frame_fields inlined_frames[] = { { 3, 4, 0x2a }, { 5, 0, 0 } };
static const struct ht_segment_fields segments[] = { { 0, 0x600 }, { 0x1000, 0x20 } };

/* Fields have distinct values, so that a row which confuses two of them fails. */
static const struct {
	const char *line;
	struct ht_record record;
} examples[] = {
	{ "v 10400 3", { HT_RECORD_VERSION, .version = { 0x10400, 3 } } },
	{ "#heaptrace 1", { HT_RECORD_EXTENSIONS, .extensions_version = 1 } },
	{ "X ./a  b\\x0a\\xff", { HT_RECORD_COMMAND, .command = TEXT("./a  b\n\xff") } },
	{ "X ", { HT_RECORD_COMMAND, .command = { NULL, 0 } } },
	{ "I 1000 abc", { HT_RECORD_SYSTEM, .system = { 0x1000, 0xabc } } },
	{ "#process 4d2 host", { HT_RECORD_PROCESS, .process = { 1234, TEXT("host") } } },
	{ "#run ab", { HT_RECORD_RUN, .run_id = 0xab } },
	{ "#clock 4", { HT_RECORD_CLOCK, .clock_ns = 4 } },
	{ "#date 1a", { HT_RECORD_DATE, .date_ms = 26 } },
	{ "S leak:foo", { HT_RECORD_SUPPRESSION, .suppression = TEXT("leak:foo") } },
	{ "A ", { .type = HT_RECORD_ATTACHED } },
	{ "#sample 80000", { HT_RECORD_SAMPLE, .sample_bytes = 0x80000 } },
	{ "#allocator je malloc", { HT_RECORD_ALLOCATOR, .allocator = TEXT("je malloc") } },
	{ "#part 2 3e8", { HT_RECORD_PART, .part = { 2, 1000 } } },
	{ "#restated", { .type = HT_RECORD_RESTATED } },
	{ "s b f(int, int)", { HT_RECORD_STRING, .string = TEXT("f(int, int)") } },
	{ "#module 1 2 3 0aff /a b",
	  { HT_RECORD_MODULE,
	    .module = { 1, 2, 3, { (const uint8_t *)"\x0a\xff", 2, 9 }, TEXT("/a b") } } },
	{ "#module 1 2 3 -9 /a",
	  { HT_RECORD_MODULE, .module = { 1, 2, 3, { NULL, 0, 9 }, TEXT("/a") } } },
	{ "#module 1 2 3 - /a", { HT_RECORD_MODULE, .module = { 1, 2, 3, { 0 }, TEXT("/a") } } },
	{ "#unload ffffffffffffffff", { HT_RECORD_UNLOAD, .unload_start = UINT64_MAX } },
	{ "#unnamed", { .type = HT_RECORD_UNNAMED } },
	{ "#inferred", { .type = HT_RECORD_INFERRED } },
	{ "i 1 2", { HT_RECORD_IP, .ip = { 1, 2, { NULL, 0 } } } },
	{ "i 1 2 3", { HT_RECORD_IP, .ip = { 1, 2, { lone_frame, 1 } } } },
	{ "i 1 2 3 4 2a 5 0 0", { HT_RECORD_IP, .ip = { 1, 2, { inlined_frames, 2 } } } },
	{ "#alias __strdup", { HT_RECORD_ALIAS, .alias = TEXT("__strdup") } },
	{ "#late-name 1 void A.b()",
	  { HT_RECORD_LATE_NAME, .late_name = { 1, TEXT("void A.b()") } } },
	{ "t 1 2", { HT_RECORD_TRACE, .trace = { 1, 2 } } },
	{ "a 1 2", { HT_RECORD_ALLOCATION_INFO, .allocation_info = { 1, 2, 0 } } },
	{ "a 1 2 3", { HT_RECORD_ALLOCATION_INFO, .allocation_info = { 1, 2, 3 } } },
	{ "#realloc", { .type = HT_RECORD_REALLOC } },
	{ "+ 1 2", { HT_RECORD_ALLOCATION, .allocation = { .info = 1, .thread = 2 } } },
	{ "- 5 4 3 2 1", { HT_RECORD_RELEASE, .release = { 5, 4, 3, 2, 1 } } },
	{ "- 5 0 3 2", { HT_RECORD_RELEASE, .release = { 5, 0, 3, 2, 0 } } },
	{ "#size 1f", { HT_RECORD_SIZE, .true_size = 31 } },
	{ "c a", { HT_RECORD_TIME, .time_ms = 10 } },
	{ "R b", { HT_RECORD_RSS, .rss_pages = 11 } },
	{ "#mark ", { HT_RECORD_MARK, .mark = TEXT("") } },
	{ "#thread 1 2 3 4", { HT_RECORD_THREAD, .thread = { 1, 2, 3, 4 } } },
	{ "#thread 1 2 0 0", { HT_RECORD_THREAD, .thread = { 1, 2, 0, 0 } } },
	{ "#thread-name 2 a b", { HT_RECORD_THREAD_NAME, .thread_name = { 2, TEXT("a b") } } },
	{ "#thread-end 2", { HT_RECORD_THREAD_END, .thread_end = 2 } },
	{ "#stack 1 2", { HT_RECORD_STACK, .stack = { 1, 2 } } },
	{ "#stack-used 1 2 at-most",
	  { HT_RECORD_STACK_USED, .stack_used = { 1, 2, HT_BOUND_AT_MOST } } },
	{ "#map 1 2 3 file 4 5 /a b",
	  { HT_RECORD_MAP, .map = { 1, 2, 3, HT_MAPPING_FILE, 4, 5, TEXT("/a b") } } },
	{ "#map 1 2 3 arena 0 0",
	  { HT_RECORD_MAP, .map = { 1, 2, 3, HT_MAPPING_ARENA, 0, 0, TEXT("") } } },
	{ "#unmap 1 2 3", { HT_RECORD_UNMAP, .unmap = { 1, 2, 3 } } },
	{ "#protect 1 2 3 4", { HT_RECORD_PROTECT, .protect = { 1, 2, 3, 4 } } },
	{ "#discard 1 2 3", { HT_RECORD_DISCARD, .discard = { 1, 2, 3 } } },
	{ "#pages all", { HT_RECORD_PAGES, .pages = HT_COVERAGE_ALL } },
	{ "#area own 1 name", { HT_RECORD_AREA, .area = { HT_MAPPING_OWN, 1, TEXT("name") } } },
	{ "#area heap 0", { HT_RECORD_AREA, .area = { HT_MAPPING_HEAP, 0, TEXT("") } } },
	{ "#usage 1 4 3 2", { HT_RECORD_USAGE, .usage = { 1, 4, 3, 2 } } },
	{ "#memory 4 3 2 5", { HT_RECORD_MEMORY, .memory = { 4, 3, 2, 5 } } },
	{ "#unsampled No way", { HT_RECORD_UNSAMPLED, .unsampled = TEXT("No way") } },
	{ "#scan exit 9 40 3", { HT_RECORD_SCAN, .scan = { HT_SCAN_AT_EXIT, 9, { 64, 3 } } } },
	{ "#unreachable 1 8 1 10 2",
	  { HT_RECORD_UNREACHABLE, .unreachable = { 1, { 8, 1 }, { 16, 2 } } } },
	{ "#holder global 0 0 0 20 2 a::cache",
	  { HT_RECORD_HOLDER,
	    .holder = { HT_ROOT_GLOBAL, 0, 0, 0, { 32, 2 }, TEXT("a::cache") } } },
	{ "#held 1 1 20 2 8 1", { HT_RECORD_HELD, .held = { 1, 1, { 32, 2 }, { 8, 1 } } } },
	{ "#scan-end", { .type = HT_RECORD_SCAN_END } },
	{ "#unscanned request No way",
	  { HT_RECORD_UNSCANNED, .unscanned = { HT_SCAN_ON_REQUEST, TEXT("No way") } } },
	{ "#warning look out", { HT_RECORD_WARNING, .warning = TEXT("look out") } },
	{ "#lost 7", { HT_RECORD_LOST, .lost_events = 7 } },
	{ "#children 2 1", { HT_RECORD_CHILDREN, .children = { 2, 1 } } },
	{ "#verified 2 1", { HT_RECORD_VERIFIED, .verified = { 2, 1 } } },
	{ "#end exit", { HT_RECORD_END, .end = TEXT(HT_END_EXIT) } },
	{ "x 4 /a b", { HT_RECORD_RAW_EXECUTABLE, .raw_executable = TEXT("/a b") } },
	{ "m 4 /a 1 7 0 600 1000 20",
	  { HT_RECORD_RAW_MODULE, .raw_module = { TEXT("/a 1"), 7, { segments, 2 } } } },
	{ "t 1234 2", { HT_RECORD_RAW_TRACE, .raw_trace = { 0x1234, 2 } } },
	{ "+ 1 2 3", { HT_RECORD_RAW_ALLOCATION, .raw_allocation = { 1, 2, 3 } } },
	{ "- 1234", { HT_RECORD_RAW_RELEASE, .raw_release_pointer = 0x1234 } },
};

/* Check runs each test in a process of its own. */
static struct ht_decoder decoder;
static struct ht_record decoded;
static struct ht_text input, output;

static void start_decoder(bool is_raw)
{
	ht_decoder_deinit(&decoder);
	ht_decoder_init(&decoder, is_raw);
	decoder.format = HT_FORMAT_VERSION;
	decoder.is_heaptrace = !is_raw;
	decoder.page_size = PAGE_BYTES;
	for (size_t series = 0; series < HT_SERIES_COUNT; series++)
		decoder.next_index[series] = DEFINED;
}

/* Returns the record's line without its newline. */
static const char *emit(const struct ht_record *record)
{
	output.length = 0;
	ht_record_emit(&output, record);
	ck_assert(!output.failed);
	ck_assert_ptr_eq(strchr(output.bytes, '\n'), output.bytes + output.length - 1);
	output.bytes[output.length - 1] = '\0';
	return output.bytes;
}

/* Returns the line that the decoded record gives, or the error message. */
static const char *reread(const char *line)
{
	input.length = 0;
	ht_text_printf(&input, "%s\n", line);
	struct ht_cursor cursor = { input.bytes };
	enum ht_record_type type = ht_record_type_of(&decoder, ht_cursor_word(&cursor));
	if (type == HT_RECORD_UNKNOWN)
		return "unknown";
	memset(&decoded, 0xee, sizeof(decoded));
	struct ht_error *error = ht_record_decode(&decoder, type, &cursor, &decoded);
	if (!error)
		return emit(&decoded);
	output.length = 0;
	ht_text_printf(&output, "%s", error->message);
	ht_error_destroy(error);
	return output.bytes;
}

START_TEST(every_record_round_trips)
{
	bool is_covered[HT_RECORD_UNKNOWN] = { 0 };
	for (size_t i = 0; i < HT_COUNT(examples); i++) {
		enum ht_record_type type = examples[i].record.type;
		ck_assert_str_eq(emit(&examples[i].record), examples[i].line);
		start_decoder(ht_record_is_raw(type));
		ck_assert_str_eq(reread(examples[i].line), examples[i].line);
		ck_assert_int_eq(decoded.type, type);
		is_covered[type] = true;
	}
	for (size_t type = 0; type < HT_RECORD_UNKNOWN; type++)
		ck_assert_msg(is_covered[type], "no example of `%s`", ht_record_layouts[type].tag);
}

START_TEST(bad_fields_are_refused)
{
	static const char *const cases[][2] = {
		{ "c", "expected a time as a hexadecimal number; the file is damaged" },
		{ "c 1x", "expected a time" },
		{ "c 10000000000000000", "expected a time" },
		{ "c 100000000001",
		  "a time of 0x100000000001 is over the limit of 0x100000000000" },
		{ "I 40000001 1", "a page size of 0x40000001 is over the limit" },
		{ "R 1000000000001", "a count of pages of 0x1000000000001 is over the limit" },
		{ "t 10 0", "an address index of 0x10 is not defined; the file is damaged" },
		{ "t 1 10", "a stack index of 0x10 is not defined" },
		{ "a 1 1 z", "expected a requested size" },
		{ "+ 10", "an allocation index of 0x10 is not defined" },
		{ "+ 0 100000000", "a thread number is over the limit of 32 bits" },
		{ "- 0 0 1 100000000", "a thread number is over the limit of 32 bits" },
		{ "- 0 z", "expected an age or a thread" },
		{ "s z", "expected a string's length" },
		{ "s 4 abc", "a string is shorter than its length" },
		{ "i 1", "expected a string index" },
		{ "i 1 1 1 10", "a string index of 0x10 is not defined" },
		{ "i 1 1 1 1 z", "expected a line number" },
		{ "#module 1 2 3 abc /a", "expected a build id" },
		{ "#module 1 2 3 -z /a", "expected a build id" },
		{ "#module 1 2 3", "expected a build id" },
		{ "#thread 1 2 3 10", "a stack index of 0x10 is not defined" },
		{ "#map 1 2 100 anon 0 0", "a protection of 0x100 is over the limit of 0xff" },
		{ "#usage 10 1 1 1", "an area of 0x10 is not defined" },
		{ "#usage 1 4 5 1", "accessible bytes of 0x5 is over the limit of 0x4" },
		{ "#memory 4 1 5 0", "resident bytes of 0x5 is over the limit of 0x4" },
		{ "x 5 /a b", "a string is shorter than its length" },
		{ "m 2 /a 0 1000", "expected a segment" },
	};
	for (size_t i = 0; i < HT_COUNT(cases); i++) {
		start_decoder(false);
		const char *message = reread(cases[i][0]);
		ck_assert_msg(strstr(message, cases[i][1]) == message, "`%s` gives `%s`",
			      cases[i][0], message);
	}
}

START_TEST(loose_lines_are_accepted)
{
	static const char *const cases[][2] = {
		{ " t\t 0A  02 later\r", "t a 2" },
		{ "v 10200", "v 10200 1" },
		{ "s 1 edited", "s 6 edited" },
		{ "i 1 2 3 4 80000000", "i 1 2 3 4 0" },
		{ "#thread 1 2", "#thread 1 2 0 0" },
		{ "#children 2 z", "#children 2 0" },
		{ "#stack-used 1 2 roughly", "#stack-used 1 2 about" },
		{ "#area novel 0", "#area anon 0" },
		{ "#pages", "#pages interposed" },
		{ "#stacks 1", "unknown" },
		{ "ss 1", "unknown" },
		{ "\xf3 1", "unknown" },
		{ "# strings: 4", "unknown" },
	};
	start_decoder(false);
	for (size_t i = 0; i < HT_COUNT(cases); i++)
		ck_assert_str_eq(reread(cases[i][0]), cases[i][1]);
}

START_TEST(earlier_records_matter)
{
	start_decoder(false);
	ck_assert_str_eq(reread("+ 0"), "+ 0 1");
	ck_assert_str_eq(reread("- 0 0 7 2"), "- 0 0 7 2");
	ck_assert_str_eq(reread("- 0"), "- 0 0 7 7");
	ck_assert_str_eq(reread("t 0 0"), "t 0 0");
	ck_assert_str_eq(reread("t 0 10"), "t 0 10");
	ck_assert_str_eq(reread("I 1 1"), "I 1 1");
	ck_assert_str_eq(reread("R 1000000000001"), "R 1000000000001");
}

START_TEST(heaptrack_files_differ)
{
	start_decoder(false);
	decoder.is_heaptrace = false;
	decoder.format = 2;
	ck_assert_str_eq(reread("a 1 2 z"), "a 1 2");
	ck_assert_str_eq(reread("+ 1 9"), "+ 1 1");
	ck_assert_str_eq(reread("s 4 main"), "s 6 4 main");
	ck_assert_str_eq(reread("x /a b"), "x 4 /a b");
	ck_assert_str_eq(reread("m /a b c/d 7 0 600"), "m 8 /a b c/d 7 0 600");
}

/* The page has a line `.It Ic TAG` for each record, in the order of the table. */
START_TEST(the_manual_lists_the_same_records)
{
	/* `make check` sets srcdir. Without it, run this from the top of the source tree. */
	const char *top = getenv("srcdir");
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/man/heaptrace-format.5", top ? top : ".");
	FILE *page = fopen(path, "re");
	ck_assert_msg(page, "cannot open %s", path);
	size_t type = 0;
	for (char line[256], tag[32]; fgets(line, sizeof(line), page);) {
		if (sscanf(line, ".It Ic %31s", tag) != 1)
			continue;
		ck_assert_msg(type < HT_RECORD_UNKNOWN, "the table lacks `%s`", tag);
		ck_assert_str_eq(tag, ht_record_layouts[type].tag);
		type++;
	}
	fclose(page);
	ck_assert_uint_eq(type, HT_RECORD_UNKNOWN);
}

int main(void)
{
	return run_unit_tests("records",
			      (const TTest *[]){ every_record_round_trips, bad_fields_are_refused,
						 loose_lines_are_accepted, earlier_records_matter,
						 heaptrack_files_differ,

						 the_manual_lists_the_same_records, NULL });
}
