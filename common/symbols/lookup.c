#include "common/symbols/lookup.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "common/base/index_map.h"

#define NAME_LATER "heaptrace-analyze --sysroot=/ can add the names"

enum {
	/* After this many failures in a row for which no module is to blame, we pause. */
	MAX_BLAMELESS_FAILURES = 3,
	FIRST_PAUSE_S = 1,
	MAX_WARNINGS = 20,
};

struct expected_address {
	uint64_t address;
	struct ht_module *module;
};

struct ht_lookup {
	const struct ht_symbol_search *search;
	struct ht_modules modules;
	struct ht_worker worker;
	struct ht_rights rights;
	bool has_rights;
	bool seeks_variables;
	struct ht_name_lender *lender; /* May be NULL. */
	bool has_reached_lender;       /* At the last attempt. */

	/* Those before `next` are done. The reply's unread part answers the first of the rest. */
	HT_ARRAY(struct expected_address) expected;
	size_t next;
	struct ht_worker_question questions[HT_MAX_QUESTIONS];
	struct ht_text reply;
	size_t reply_read;

	struct ht_index_map depths; /* Of the builds that have failed, in case they are reloaded. */
	unsigned blameless_failures;
	time_t pause_s; /* It doubles each time. */
	time_t paused_until_s;

	struct ht_index_map warned; /* The hashes of the messages so far. */
	struct ht_text warnings;    /* Each ends with a NUL. */
	size_t warnings_read;
};

struct ht_lookup *ht_lookup_create(const struct ht_symbol_search *search)
{
	struct ht_lookup *lookup = calloc(1, sizeof(*lookup));
	if (!lookup)
		return NULL;
	lookup->search = search;
	lookup->pause_s = FIRST_PAUSE_S;
	return lookup;
}

void ht_lookup_destroy(struct ht_lookup *lookup)
{
	if (!lookup)
		return;
	ht_worker_stop(&lookup->worker);
	ht_modules_deinit(&lookup->modules);
	ht_rights_deinit(&lookup->rights);
	free(lookup->expected.items);
	ht_text_deinit(&lookup->reply);
	ht_index_map_deinit(&lookup->depths);
	ht_index_map_deinit(&lookup->warned);
	ht_text_deinit(&lookup->warnings);
	free(lookup);
}

/* Takes over the message. */
static void warn(struct ht_lookup *lookup, struct ht_error *message)
{
	const char *text = message->message;
	uint64_t hash = ht_hash_bytes(text, strlen(text));
	if (lookup->warned.count <= MAX_WARNINGS && !ht_index_map_get(&lookup->warned, hash) &&
	    ht_index_map_put(&lookup->warned, hash, 1)) {
		if (lookup->warned.count > MAX_WARNINGS)
			text = "more modules have lost names than these warnings list";
		ht_text_append(&lookup->warnings, text, strlen(text) + 1);
	}
	ht_error_destroy(message);
}

const char *ht_lookup_next_warning(struct ht_lookup *lookup)
{
	if (lookup->warnings_read == lookup->warnings.length)
		return NULL;
	const char *text = lookup->warnings.bytes + lookup->warnings_read;
	lookup->warnings_read += strlen(text) + 1;
	return text;
}

static void forget_expected(struct ht_lookup *lookup)
{
	lookup->expected.count = lookup->next = 0;
	lookup->reply.length = lookup->reply_read = 0;
}

static void unload_range(struct ht_lookup *lookup, uint64_t start, uint64_t end)
{
	forget_expected(lookup);
	for (struct ht_module *module; (module = ht_modules_take(&lookup->modules, start, end));) {
		if (!ht_worker_unload(&lookup->worker, module))
			ht_worker_stop(&lookup->worker);
		ht_module_destroy(module);
	}
}

static uint64_t build_key(const struct ht_module_info *info)
{
	if (info->build_id_size)
		return ht_hash_bytes((const char *)info->build_id, info->build_id_size);
	return ht_hash_bytes(info->path, strlen(info->path)) ^ ht_hash_word(info->version.size);
}

bool ht_lookup_add_module(struct ht_lookup *lookup, const struct ht_module_info *info)
{
	if (info->start >= info->end) {
		ht_close_at(&info->fd);
		return true;
	}
	unload_range(lookup, info->start, info->end);
	struct ht_module *module = ht_module_create(info);
	if (!module)
		return false;
	module->depth = ht_index_map_get(&lookup->depths, build_key(info));
	return ht_modules_add(&lookup->modules, module);
}

bool ht_lookup_remove_module(struct ht_lookup *lookup, uint64_t start)
{
	const struct ht_module *module = ht_modules_find(&lookup->modules, start);
	if (!module || module->info.start != start)
		return false;
	unload_range(lookup, start, module->info.end);
	return true;
}

void ht_lookup_reset(struct ht_lookup *lookup)
{
	unload_range(lookup, 0, UINT64_MAX);
	ht_index_map_deinit(&lookup->depths);
	ht_index_map_deinit(&lookup->warned);
	lookup->warnings.length = lookup->warnings_read = 0;
	lookup->blameless_failures = 0;
	lookup->paused_until_s = 0;
	lookup->pause_s = FIRST_PAUSE_S;
}

bool ht_lookup_set_rights(struct ht_lookup *lookup, const struct ht_rights *rights)
{
	if (rights ? lookup->has_rights && ht_rights_equal(rights, &lookup->rights)
		   : !lookup->has_rights)
		return true;
	ht_worker_stop(&lookup->worker);
	lookup->has_rights = rights != NULL;
	return !rights || ht_rights_copy(rights, &lookup->rights);
}

void ht_lookup_rest(struct ht_lookup *lookup)
{
	ht_worker_stop(&lookup->worker);
}

struct ht_worker_usage ht_lookup_usage(const struct ht_lookup *lookup)
{
	return ht_worker_usage(&lookup->worker);
}

static time_t now_s(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

/* No naming process is tried for a while, and frames get offsets. */
static void pause_naming(struct ht_lookup *lookup, const char *cause)
{
	warn(lookup, ht_error_create("frames have offsets in place of names, since the process "
				     "that reads symbols cannot run (%s); " NAME_LATER,
				     cause));
	lookup->blameless_failures = 0;
	lookup->paused_until_s = now_s() + lookup->pause_s;
	lookup->pause_s *= 2;
}

static bool has_worker(struct ht_lookup *lookup)
{
	if (lookup->worker.pid)
		return true;
	if (now_s() < lookup->paused_until_s)
		return false;
	struct ht_error *error = ht_worker_start(&lookup->worker, lookup->search,
						 lookup->has_rights ? &lookup->rights : NULL);
	if (!error)
		return true;
	pause_naming(lookup, error->message);
	ht_error_destroy(error);
	return false;
}

void ht_lookup_prepare(struct ht_lookup *lookup)
{
	has_worker(lookup);
}

static bool has_changed(const struct ht_module *module)
{
	struct stat status;
	return module->info.fd >= 0 && fstat(module->info.fd, &status) == 0 &&
	       !ht_file_version_matches(&module->info.version, &status);
}

static void warn_of_change(struct ht_lookup *lookup, const struct ht_module *module)
{
	warn(lookup, ht_error_create("%s was changed or removed while it was loaded, so some of "
				     "its frames have only offsets; to name them, point "
				     "heaptrace-analyze --extra-paths at the build that ran",
				     module->info.path));
}

static void blame(struct ht_lookup *lookup, struct ht_module *module, enum ht_worker_end end)
{
	static const char *const causes[] = { [HT_WORKER_CRASHED] = "crashed",
					      [HT_WORKER_TOO_SLOW] = "took too long",
					      [HT_WORKER_TOO_LARGE] = "took too much memory",
					      [HT_WORKER_BLOCKED] = "stalled" };
	module->depth++;
	if (has_changed(module)) {
		warn_of_change(lookup, module);
		return;
	}
	if (lookup->search->offsets_only)
		module->depth = HT_READ_NOTHING;
	ht_index_map_put(&lookup->depths, build_key(&module->info), module->depth);
	bool has_symbols = module->depth == HT_READ_SYMBOLS;
	warn(lookup,
	     ht_error_create(
		     "reading the %s of %s %s, so its frames may have only %s; %s",
		     has_symbols ? "debug information" : "symbols", module->info.path, causes[end],
		     has_symbols ? "the names in its symbol table" : "offsets",
		     end == HT_WORKER_BLOCKED
			     ? "once its files can be read, " NAME_LATER
			     : "rebuild it, or replace its debug file, which may be damaged"));
}

/* The process has failed while `asked` addresses from `next` on were with it. */
static void recover(struct ht_lookup *lookup, size_t asked)
{
	struct ht_worker_failure failure = ht_worker_stop(&lookup->worker);
	lookup->reply.length = lookup->reply_read = 0;
	if (failure.end == HT_WORKER_KEPT_RIGHTS)
		pause_naming(lookup, "it cannot become the program's user");
	else if (failure.question && failure.question <= asked)
		blame(lookup, lookup->expected.items[lookup->next + failure.question - 1].module,
		      failure.end);
	else if (++lookup->blameless_failures == MAX_BLAMELESS_FAILURES)
		pause_naming(lookup, "it is killed or stopped each time");
}

static uint64_t hash_module(const struct ht_module_info *info)
{
	return ht_hash_word(build_key(info) ^ ht_hash_word(info->bias)) ^
	       ht_hash_bytes(info->path, strlen(info->path));
}

static bool may_borrow(const struct ht_lookup *lookup, const struct ht_module *module)
{
	return lookup->lender && !lookup->seeks_variables && !module->is_unknown_to_lender;
}

/* Returns whether the lender has answered for the next address, and perhaps for more. */
static bool borrow(struct ht_lookup *lookup)
{
	const struct expected_address *first = &lookup->expected.items[lookup->next];
	struct ht_loan_question questions[HT_MAX_QUESTIONS];
	size_t left = lookup->expected.count - lookup->next, count = 0;
	for (; count < left && count < HT_MAX_QUESTIONS && may_borrow(lookup, first[count].module);
	     count++)
		questions[count] =
			(struct ht_loan_question){ first[count].address,
						   hash_module(&first[count].module->info) };
	if (!count)
		return false;
	lookup->reply.length = lookup->reply_read = 0;
	lookup->has_reached_lender =
		lookup->lender->ask(lookup->lender, questions, count, &lookup->reply);
	if (!lookup->has_reached_lender)
		lookup->reply.length = 0;
	first->module->is_unknown_to_lender = lookup->has_reached_lender && !lookup->reply.length;
	return lookup->reply.length != 0;
}

/* Asks for the next addresses, up to the first whose module is not to be read here. */
static void ask(struct ht_lookup *lookup)
{
	const struct expected_address *first = &lookup->expected.items[lookup->next];
	size_t left = lookup->expected.count - lookup->next, count = 0;
	for (; count < left && count < HT_MAX_QUESTIONS; count++) {
		struct ht_module *module = first[count].module;
		if (module->depth == HT_READ_NOTHING ||
		    (count && lookup->has_reached_lender && may_borrow(lookup, module)))
			break;
		if (!ht_worker_load(&lookup->worker, module)) {
			recover(lookup, 0);
			return;
		}
		lookup->questions[count] =
			(struct ht_worker_question){ module->number,
						     first[count].address - module->info.bias,
						     lookup->seeks_variables };
	}
	lookup->reply_read = 0;
	if (!ht_worker_ask(&lookup->worker, lookup->questions, count, &lookup->reply)) {
		recover(lookup, count);
		return;
	}
	/* Without a build id, nothing else shows that a file changed while it was being read. */
	for (size_t i = 0; i < count; i++) {
		struct ht_module *module = first[i].module;
		if (!module->info.build_id_size && (!i || module != first[i - 1].module) &&
		    has_changed(module)) {
			warn_of_change(lookup, module);
			module->depth = HT_READ_NOTHING;
			lookup->reply.length = 0;
		}
	}
}

/* Gets the frames of the next expected address. Returns false if they are not to be had. */
static bool read_next(struct ht_lookup *lookup, struct ht_named_frames *out)
{
	struct ht_module *module = lookup->expected.items[lookup->next].module;
	for (;;) {
		if (lookup->reply_read == lookup->reply.length && !borrow(lookup)) {
			if (module->depth == HT_READ_NOTHING || !has_worker(lookup))
				return false;
			ask(lookup);
		} else if (ht_reply_read_answer(&lookup->reply, &lookup->reply_read, out)) {
			lookup->blameless_failures = 0;
			return true;
		} else {
			ht_named_frames_clear(out);
			module->is_unknown_to_lender = true;
			recover(lookup, 0);
		}
	}
}

static void name_by_offset(const struct ht_module *module, uint64_t address,
			   struct ht_named_frames *out)
{
	char *name;
	if (asprintf(&name, "%s+0x%" PRIx64, ht_base_name(module->info.path),
		     address - module->info.bias) >= 0 &&
	    ht_named_frames_push(out,
				 (struct ht_named_frame){ .function = name, .built_name = name }))
		out->detail = HT_DETAIL_OFFSET;
	out->is_demangled = true;
}

void ht_lookup_expect(struct ht_lookup *lookup, uint64_t address)
{
	struct expected_address expected = { address, ht_modules_find(&lookup->modules, address) };
	if (!ht_lookup_is_expecting(lookup))
		forget_expected(lookup);
	if (expected.module)
		(void)ht_array_push(&lookup->expected, expected);
}

void ht_lookup_seek_variables(struct ht_lookup *lookup, bool seeks_variables)
{
	forget_expected(lookup);
	lookup->seeks_variables = seeks_variables;
}

bool ht_lookup_is_expecting(const struct ht_lookup *lookup)
{
	return lookup->next < lookup->expected.count;
}

const char *ht_lookup_frames(struct ht_lookup *lookup, uint64_t address,
			     struct ht_named_frames *out)
{
	const struct ht_module *module = ht_modules_find(&lookup->modules, address);
	if (!module)
		return NULL;
	if (!ht_lookup_is_expecting(lookup) ||
	    lookup->expected.items[lookup->next].address != address) {
		forget_expected(lookup);
		ht_lookup_expect(lookup, address);
	}
	bool is_expected = ht_lookup_is_expecting(lookup); /* Unless memory has run out. */
	if (!is_expected || !read_next(lookup, out))
		name_by_offset(module, address, out);
	lookup->next += is_expected;
	if (out->lacks_file && module->info.version.is_known)
		warn_of_change(lookup, module);
	return module->info.path;
}

void ht_lookup_set_lender(struct ht_lookup *lookup, struct ht_name_lender *lender)
{
	lookup->lender = lender;
}

static bool can_lend(const struct ht_lookup *lookup, struct ht_loan_question question)
{
	const struct ht_module *module = ht_modules_find(&lookup->modules, question.address);
	return module && module->depth == HT_READ_EVERYTHING &&
	       hash_module(&module->info) == question.module_hash;
}

void ht_lookup_lend(struct ht_lookup *lookup, const struct ht_loan_question *questions,
		    size_t count, struct ht_text *reply)
{
	struct ht_named_frames frames = { 0 };
	forget_expected(lookup);
	for (size_t i = 0; i < count && can_lend(lookup, questions[i]); i++)
		ht_lookup_expect(lookup, questions[i].address);
	/* Whatever would deserve a warning is left to the borrower, so that its file gets one. */
	for (size_t i = 0;
	     ht_lookup_is_expecting(lookup) && reply->length < HT_FULL_REPLY_BYTES &&
	     read_next(lookup, &frames) && can_lend(lookup, questions[i]) &&
	     !(frames.lacks_file && lookup->expected.items[i].module->info.version.is_known);
	     i++, lookup->next++) {
		ht_reply_begin_answer(reply, &frames);
		for (size_t frame = 0; frame < frames.list.count; frame++)
			ht_reply_add_frame(reply, &frames.list.items[frame]);
		for (size_t alias = 0; alias < frames.aliases.count; alias++)
			ht_reply_add_string(reply, frames.aliases.items[alias]);
		ht_named_frames_clear(&frames);
	}
	forget_expected(lookup);
	ht_named_frames_deinit(&frames);
}
