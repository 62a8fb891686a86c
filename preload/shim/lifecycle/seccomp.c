#include "preload/shim/lifecycle/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "preload/protocol/call_trial.h"
#include "preload/shim/base/filters.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/lifecycle/connection.h"
#include "preload/shim/record/notes.h"

enum {
	MAX_NAMED_CALLS = 6
};

/* What the environment says of the inherited filters. */
static const char *named_text;
static struct ht_call_set named;
static bool awaits_trial;
/* What the filters of a child of vfork forbid. They must not enter its parent's list. */
static struct ht_call_set forbidden_in_vfork_child;

/* A sanitizer's string functions crash this early, so this uses none. */
static const char *find_named_calls(char *const *environment)
{
	static const char prefix[] = HT_FORBIDDEN_CALLS_NAME "=";
	for (; environment && *environment; environment++) {
		size_t same = 0;
		while (prefix[same] && (*environment)[same] == prefix[same])
			same++;
		if (!prefix[same])
			return *environment + same;
	}
	return NULL;
}

void ht_seccomp_init(char *const *environment)
{
	named_text = find_named_calls(environment);
	if (!named_text && !ht_has_seccomp_filter(ht_unchecked_call))
		return;
	ht_has_inherited_filter = awaits_trial = true;
	ht_add_untried_calls(&ht_inherited_forbidden, 0);
}

void ht_seccomp_read_settings(void)
{
	ht_add_named_calls(&named, named_text);
	ht_add_named_calls(&ht_inherited_forbidden, named_text);
}

void ht_seccomp_trust_launcher(void)
{
	if (awaits_trial)
		ht_inherited_forbidden = named;
	awaits_trial = false;
}

static unsigned needs_of_recording(void)
{
	return HT_NEED_RECORDING | (ht_settings.unwind == HT_UNWIND_FAST ? 0 : HT_NEED_LIBUNWIND);
}

static unsigned needs_of_new_session(void)
{
	return HT_NEEDS_OF_NEW_SESSION | needs_of_recording();
}

/* By the filters that the program has installed. */
static struct ht_call_set find_forbidden(void)
{
	struct ht_call_set forbidden = { 0 };
	if (ht_self.is_confined_vfork_child)
		forbidden = forbidden_in_vfork_child;
	ht_filters_add_forbidden(ht_own_pid(), &forbidden);
	return forbidden;
}

struct call_names {
	char text[128];
};

/* The first few of the calls in the set that have one of these needs. It is empty if none has. */
static struct call_names name_calls(struct ht_call_set set, unsigned needs)
{
	struct call_names names = { "" };
	const struct ht_system_call *row;
	for (size_t count = 0, used = 0; (row = ht_first_needed(&set, needs)); count++) {
		bool is_too_many = count == MAX_NAMED_CALLS;
		used += strlen(ht_join(names.text + used, sizeof(names.text) - used,
				       !count	     ? ""
				       : is_too_many ? " and "
						     : ", ",
				       is_too_many ? "more" : row->name));
		for (size_t i = 0; i < ht_system_call_count; i++)
			set.has[i] &=
				!is_too_many && strcmp(ht_system_calls[i].name, row->name) != 0;
	}
	return names;
}

const char *ht_seccomp_check_start(const struct ht_session_start *start)
{
	struct call_names names = name_calls(find_forbidden(), needs_of_new_session());
	if (awaits_trial && !*names.text) {
		struct ht_call_set forbidden = named;
		const struct ht_system_call *obstacle = ht_try_calls(
			&forbidden, needs_of_new_session(), ht_own_pid(), ht_unchecked_call);
		ht_join(names.text, sizeof(names.text), obstacle ? obstacle->name : "");
		ht_inherited_forbidden = forbidden;
		awaits_trial = false;
	}
	static char text[256];
	const char *subject =
		start->causes == HT_AT_FORK ? "cannot follow a child, since its" : "the process's";
	if (*names.text)
		return ht_join(text, sizeof(text), subject, " seccomp filter forbids ", names.text,
			       HT_SANDBOX_REMEDY);
	/* A filter that a bare system call installs passes our hooks by. */
	if (start->causes == HT_AT_FORK && ht_may_be_sandboxed && !ht_has_inherited_filter &&
	    !ht_filters_exist() && ht_has_seccomp_filter(ht_unchecked_call))
		return "cannot follow a child, since its seccomp filter may forbid starting a "
		       "writer";
	return NULL;
}

bool ht_seccomp_before_exec(char variable[static HT_VERDICT_BYTES])
{
	struct ht_call_set forbidden = find_forbidden();
	struct call_names names = name_calls(forbidden, needs_of_new_session());
	if (!*names.text)
		return false;
	static atomic_bool has_warned;
	if (ht_is_traced_process() && !atomic_exchange(&has_warned, true))
		ht_record_text(
			HT_NOTE_WARNING,
			ht_join(variable, HT_VERDICT_BYTES,
				"the program called exec under a seccomp filter that forbids ",
				names.text, ", so the next program is not traced"));

	size_t used = strlen(ht_join(variable, HT_VERDICT_BYTES, HT_FORBIDDEN_CALLS_NAME "="));
	for (size_t i = 0; i < ht_system_call_count; i++)
		if (forbidden.has[i] || named.has[i])
			used += strlen(ht_join(variable + used, HT_VERDICT_BYTES - used,
					       ht_system_calls[i].name, ","));
	variable[used - 1] = '\0';
	return true;
}

/* The mode that the call would set: SECCOMP_MODE_STRICT, SECCOMP_MODE_FILTER, or 0 for none. */
static long mode_set_by(const struct ht_kernel_call *call)
{
	int operation = (int)call->arguments[0];
	long second = call->arguments[1];
	if (call->number == SYS_prctl)
		return operation == PR_SET_SECCOMP && (second == SECCOMP_MODE_STRICT ||
						       second == SECCOMP_MODE_FILTER)
			       ? second
			       : 0;
	if (operation == SECCOMP_SET_MODE_STRICT)
		return (unsigned)second || call->arguments[2] ? 0 : SECCOMP_MODE_STRICT;
	return operation == SECCOMP_SET_MODE_FILTER && call->arguments[2] ? SECCOMP_MODE_FILTER : 0;
}

static bool is_readable(const void *start, size_t size)
{
	uintptr_t page = (uintptr_t)getpagesize(), end = (uintptr_t)start + size;
	for (uintptr_t at = (uintptr_t)start & -page; at < end; at += page)
		if (!ht_is_readable(at))
			return false;
	return start && end >= size;
}

/* It has no code if it is the strict mode, or cannot be read. */
static struct ht_filter read_filter(const struct ht_kernel_call *call)
{
	const struct sock_fprog *program = (const void *)call->arguments[2];
	if (mode_set_by(call) == SECCOMP_MODE_STRICT || !is_readable(program, sizeof(*program)) ||
	    !is_readable(program->filter, program->len * sizeof(*program->filter)))
		return (struct ht_filter){ 0 };
	return (struct ht_filter){ .length = program->len, .code = program->filter };
}

/* A recording should not end for a filter that the kernel then rejects. This is a good guess. */
static bool will_be_accepted(const struct ht_kernel_call *call, const struct ht_filter *filter)
{
	if (mode_set_by(call) == SECCOMP_MODE_STRICT)
		return !ht_has_inherited_filter && !ht_filters_exist();
	if (!filter->length || filter->length > BPF_MAXINSNS ||
	    BPF_CLASS(filter->code[filter->length - 1].code) != BPF_RET ||
	    ht_filter_judge(filter, &(struct ht_kernel_call){ 0 }) == HT_VERDICT_INVALID)
		return false;
	/* The kernel checks the flags and the caller's rights before it reads the code. */
	struct sock_fprog unreadable = { 1, (void *)sizeof(*filter->code) };
	long result = ht_syscall(call->number, call->arguments[0], call->arguments[1], &unreadable);
	return result == -EFAULT || result == -EPERM;
}

static bool was_accepted(const struct ht_kernel_call *call, long result)
{
	/* Otherwise a positive result is the id of a thread that could not be given the filter. */
	bool gives_descriptor = call->number != SYS_prctl &&
				(call->arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER);
	return result == 0 || (result > 0 && gives_descriptor);
}

static struct call_names name_obstacles_to_recording(const struct ht_filter *filter)
{
	struct ht_call_set forbidden = { 0 };
	ht_filter_add_forbidden(filter, ht_own_pid(), &forbidden);
	return name_calls(forbidden, needs_of_recording());
}

static void end_session(const struct ht_filter *filter, struct call_names names)
{
	char cause[192], text[320];
	if (filter->length)
		ht_join(cause, sizeof(cause), "installed a seccomp filter that forbids ",
			names.text);
	else
		ht_join(cause, sizeof(cause), "entered seccomp's strict mode");
	ht_record_text(HT_NOTE_WARNING,
		       ht_join(text, sizeof(text), "the recording ends where the program ", cause,
			       "; whatever was live then stays so in reports"));
	ht_connection_end(ht_join(text, sizeof(text), "the program has ", cause,
				  filter->length ? HT_SANDBOX_REMEDY : ""));
}

/* The child shares its parent's memory, so it may leave no lasting mark there. */
static long install_in_vfork_child(const struct ht_kernel_call *call,
				   const struct ht_filter *filter, ht_filter_installer *install)
{
	if (!ht_self.is_confined_vfork_child)
		forbidden_in_vfork_child = (struct ht_call_set){ 0 };
	ht_filter_add_forbidden(filter, ht_own_pid(), &forbidden_in_vfork_child);
	/* The kernel clears this word when the child exits or calls exec. */
	if (ht_syscall(SYS_set_tid_address, &ht_self.is_confined_vfork_child) > 0)
		ht_self.is_confined_vfork_child = true;
	return install(call);
}

long ht_seccomp_forward(const struct ht_kernel_call *call, ht_filter_installer *install)
{
	if (call->number == SYS_prctl && (int)call->arguments[0] == PR_SET_NO_NEW_PRIVS)
		ht_may_be_sandboxed = true;
	if (!mode_set_by(call))
		return install(call);
	ht_may_be_sandboxed = true;

	/* A sandbox often comes right after a raw clone. That must not start a session. */
	bool is_traced = ht_is_initialized() && ht_session_is_connected();
	struct ht_filter filter = read_filter(call), *announced = NULL;
	if (is_traced && ht_syscall(SYS_getpid) != ht_session.pid)
		return install_in_vfork_child(call, &filter, install);

	if (will_be_accepted(call, &filter)) {
		struct call_names obstacles = name_obstacles_to_recording(&filter);
		if (is_traced && *obstacles.text)
			end_session(&filter, obstacles);
		announced = ht_filters_announce(&filter);
		ht_wait_for_calls_in_progress(*obstacles.text);
	}
	long result = install(call);
	bool is_installed = was_accepted(call, result);
	if (announced) {
		ht_filters_settle(announced, is_installed);
	} else if (is_installed) {
		/* It is too late to map a copy, or to end the recording in an orderly way. */
		ht_filters_settle(ht_filters_announce(&(struct ht_filter){ 0 }), true);
		if (is_traced)
			ht_session_give_up(NULL);
	}
	return result;
}
