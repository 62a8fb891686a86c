#include "analyzer/cli/option_values.h"

#include <ctype.h>
#include <time.h>

#include "common/base/duration.h"

struct ht_error *ht_set_flag(struct ht_analyzer_options *options, void *field, const char *value)
{
	(void)options, (void)value;
	*(bool *)field = true;
	return NULL;
}

enum ht_choice ht_choice_of(const char *word)
{
	static const char *const words[] = { "0",  "1",	    "no",   "yes",   "off",
					     "on", "false", "true", "never", "always" };
	for (size_t i = 0; i < HT_COUNT(words); i++)
		if (!strcasecmp(word, words[i]))
			return i % 2 ? HT_YES : HT_NO;
	return HT_DEFAULT;
}

struct ht_error *ht_parse_choice(struct ht_analyzer_options *options, void *field,
				 const char *value)
{
	(void)options;
	enum ht_choice choice = value ? ht_choice_of(value + (*value == '=')) : HT_YES;
	*(enum ht_choice *)field = choice;
	return choice || !strcmp(value, "auto") ? NULL : ht_error_create("expected yes or no");
}

struct ht_error *ht_parse_string(struct ht_analyzer_options *options, void *field,
				 const char *value)
{
	(void)options;
	*(const char **)field = value;
	return *value ? NULL : ht_error_create("expected a value");
}

struct ht_error *ht_parse_list_item(struct ht_analyzer_options *options, void *field,
				    const char *value)
{
	(void)options;
	ht_push((struct ht_words *)field, value);
	return NULL;
}

struct ht_error *ht_parse_count(struct ht_analyzer_options *options, void *field, const char *value)
{
	(void)options;
	char *end;
	unsigned long long count = strtoull(value, &end, 10);
	if (!isdigit((unsigned char)*value) || *end)
		return ht_error_create("expected a whole number");
	*(uint32_t *)field = count < INT32_MAX ? (uint32_t)count : INT32_MAX;
	return NULL;
}

struct ht_error *ht_parse_positive(struct ht_analyzer_options *options, void *field,
				   const char *value)
{
	struct ht_error *error = ht_parse_count(options, field, value);
	return error || *(uint32_t *)field ? error : ht_error_create("expected a number above 0");
}

struct ht_error *ht_parse_percent(struct ht_analyzer_options *options, void *field,
				  const char *value)
{
	(void)options;
	char *end;
	double percent = strtod(value, &end);
	if (end == value || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return ht_error_create("expected a percentage from 0 to 100, such as 0.5");
	*(double *)field = percent;
	return NULL;
}

struct ht_error *ht_parse_cost(struct ht_analyzer_options *options, void *field, const char *value)
{
	options->report.has_cost |= field == &options->report.cost;
	value = !strcmp(value, "calls") ? "allocations" : !strcmp(value, "live") ? "leaked" : value;
	for (enum ht_cost cost = 0; cost < HT_COST_COUNT; cost++) {
		if (!strcmp(value, ht_cost_infos[cost].name) ||
		    !strcmp(value, ht_cost_infos[cost].key)) {
			*(enum ht_cost *)field = cost;
			return NULL;
		}
	}
	return ht_error_create("expected peak, allocations, allocated, temporary, temporary-bytes, "
			       "leaked or unreachable");
}

struct ht_error *ht_parse_grouping(struct ht_analyzer_options *options, void *field,
				   const char *value)
{
	(void)options;
	for (enum ht_grouping by = HT_BY_CRATE; by < HT_GROUPING_COUNT; by++) {
		if (!strcmp(value, ht_grouping_names[by])) {
			*(enum ht_grouping *)field = by;
			return NULL;
		}
	}
	return ht_error_create("expected crate, module, file, function, site, thread or process");
}

/* 14:30, 14:30:05 or 14:30:05.25, perhaps after a date such as 2026-12-31 and a space or a T. */
static bool parse_time_of_day(const char *text, struct ht_time *time)
{
	struct tm local = { .tm_isdst = -1 };
	const char *date_end = strptime(text, "%Y-%m-%d", &local), *at = date_end;
	if (!at || *at)
		at = strptime(!at ? text : at + (*at == 'T'), "%H:%M", &local);
	if (at && *at == ':')
		at = strptime(at, ":%S", &local);
	if (!at || (*at && (*at != '.' || at[1 + strspn(at + 1, "0123456789")])))
		return false;
	time->base = date_end ? HT_UNIX_TIME : HT_TIME_OF_DAY;
	int64_t seconds = date_end ? (int64_t)mktime(&local)
				   : (local.tm_hour * 60 + local.tm_min) * 60 + local.tm_sec;
	time->ms = seconds * 1000 + (int64_t)(strtod(at, NULL) * 1000 + 0.001);
	return true;
}

/* Names of marks could always have these forms, so a mark comes first. */
static bool has_days_or_several_units(const char *duration)
{
	const char *unit = duration + strspn(duration, "0123456789. ");
	return *unit == 'd' || strpbrk(unit, "0123456789");
}

struct ht_error *ht_parse_time(struct ht_analyzer_options *options, void *field, const char *value)
{
	(void)options;
	struct ht_time *time = field;
	if (time->text)
		return ht_error_create("this end of the window is already %s", time->text);
	*time = (struct ht_time){ .text = value, .occurrence = 1 };
	if (*value == '-' && ht_parse_duration(value + 1, HT_DURATION_PLAIN_NUMBER, &time->ms)) {
		time->base = HT_BEFORE_END;
		return NULL;
	}
	if (ht_parse_duration(value, HT_DURATION_PLAIN_NUMBER, &time->ms)) {
		time->may_be_mark = has_days_or_several_units(value);
		return NULL;
	}
	if ((time->may_be_mark = parse_time_of_day(value, time)))
		return NULL;
	time->mark = ht_slice_of(value +
				 (strncmp(value, "mark:", strlen("mark:")) ? 0 : strlen("mark:")));
	const char *hash = strrchr(time->mark.bytes, '#');
	if (time->mark.bytes == value && hash && hash[1] &&
	    !hash[1 + strspn(hash + 1, "0123456789")]) {
		time->occurrence = strtoull(hash + 1, NULL, 10);
		time->mark.length = (size_t)(hash - time->mark.bytes);
	}
	if (!time->mark.length || (*value == '-' && isdigit((unsigned char)value[1])))
		return ht_error_create(
			"expected a time since the start (1.5s), one before the end (-10m), a time "
			"of day (14:30), or a mark");
	return NULL;
}

struct ht_error *ht_parse_moment(struct ht_analyzer_options *options, void *field,
				 const char *value)
{
	struct ht_error *error = ht_parse_time(options, field, value);
	options->query.earliest = options->query.to;
	return error;
}

struct ht_error *ht_parse_interval(struct ht_analyzer_options *options, void *field,
				   const char *value)
{
	(void)options;
	return ht_parse_duration(value, HT_DURATION_PLAIN_NUMBER, field) && *(int64_t *)field
		       ? NULL
		       : ht_error_create("expected a time such as 500ms, 10s or 5m");
}

struct ht_error *ht_parse_format(struct ht_analyzer_options *options, void *field,
				 const char *value)
{
	(void)options;
	const struct ht_format *named = *(const struct ht_format **)field = ht_format_named(value);
	if (named)
		return NULL;
	struct ht_text names = { 0 };
	for (const struct ht_format *const *format = ht_formats; *format; format++)
		ht_text_printf(&names, "%s%s",
			       !names.length ? ""
			       : format[1]   ? ", "
					     : " or ",
			       (*format)->name);
	struct ht_error *error = ht_error_create("expected %s", ht_text_string(&names));
	ht_text_deinit(&names);
	return error;
}

struct ht_error *ht_parse_pattern(struct ht_analyzer_options *options, void *field,
				  const char *value)
{
	(void)options;
	ht_push((struct ht_patterns *)field, ht_copy_string(value));
	return NULL;
}

struct ht_error *ht_parse_crates(struct ht_analyzer_options *options, void *field,
				 const char *value)
{
	(void)options;
	HT_AUTO_FREE char *list = ht_copy_string(value);
	/* Cargo's names have dashes where the code's have underscores. */
	bool in_range = false;
	for (char *at = list; *at; at++) {
		in_range = *at == '[' || (in_range && *at != ']');
		*at = *at == '-' && !in_range ? '_' : *at;
	}
	char *rest = list;
	for (const char *crate; (crate = strsep(&rest, ", \t\r\n"));)
		if (*crate)
			ht_push((struct ht_patterns *)field, ht_copy_string(crate));
	return NULL;
}
