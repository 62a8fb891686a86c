#include "common/proc/rights.h"

#include <dirent.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/array.h"
#include "common/base/compiler.h"

/* glibc's wrapper would change every thread. The plain call has 16-bit ids on some processors. */
#ifdef SYS_setgroups32
#define SET_THREAD_GROUPS SYS_setgroups32
#else
#define SET_THREAD_GROUPS SYS_setgroups
#endif

#define READING_CAPABILITIES (1u << CAP_DAC_OVERRIDE | 1u << CAP_DAC_READ_SEARCH)

static struct ht_proc_status own_status(struct ht_group_ids *groups)
{
	return ht_proc_status_read_with_groups(AT_FDCWD, "/proc/thread-self/status", groups);
}

/* Takes over the groups. */
static bool fill(const struct ht_proc_status *status, struct ht_group_ids *groups,
		 struct ht_rights *ret)
{
	if (!status->is_read || !status->has_memory) {
		free(groups->items);
		return false;
	}
	ht_rights_deinit(ret);
	*ret = (struct ht_rights){ status->file_user, status->file_group, *groups,
				   status->effective_capabilities };
	return true;
}

bool ht_rights_read_own(struct ht_rights *ret)
{
	struct ht_group_ids groups = { 0 };
	struct ht_proc_status status = own_status(&groups);
	return fill(&status, &groups, ret);
}

static bool shares_user_namespace(int proc_fd)
{
	struct stat ours, theirs;
	if (stat("/proc/self/ns/user", &ours) != 0) /* The kernel has none. */
		return true;
	return fstatat(proc_fd, "ns/user", &theirs, 0) == 0 && ours.st_dev == theirs.st_dev &&
	       ours.st_ino == theirs.st_ino;
}

static bool read_thread(int directory, struct ht_rights *ret)
{
	struct ht_group_ids groups = { 0 };
	struct ht_proc_status status =
		ht_proc_status_read_with_groups(directory, "status", &groups);
	if (status.effective_capabilities && !shares_user_namespace(directory))
		status.effective_capabilities = 0;
	return fill(&status, &groups, ret);
}

bool ht_rights_read(int proc_fd, struct ht_rights *ret)
{
	if (read_thread(proc_fd, ret))
		return true;
	/* A main thread that has ended keeps its old ids, whatever the others have done since. */
	int fd = openat(proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *threads = fd < 0 ? NULL : fdopendir(fd);
	if (!threads) {
		ht_close_at(&fd);
		return false;
	}
	bool is_read = false;
	for (struct dirent *entry; !is_read && (entry = readdir(threads));) {
		if (entry->d_name[0] == '.')
			continue;
		HT_AUTO_CLOSE int thread = openat(fd, entry->d_name, O_PATH | O_CLOEXEC);
		is_read = read_thread(thread, ret);
	}
	closedir(threads);
	return is_read;
}

bool ht_rights_copy(const struct ht_rights *rights, struct ht_rights *ret)
{
	struct ht_group_ids groups = ret->groups;
	if (!ht_array_reserve(&groups, rights->groups.count))
		return false;
	for (groups.count = 0; groups.count < rights->groups.count; groups.count++)
		groups.items[groups.count] = rights->groups.items[groups.count];
	*ret = *rights;
	ret->groups = groups;
	return true;
}

void ht_rights_deinit(struct ht_rights *rights)
{
	free(rights->groups.items);
	*rights = (struct ht_rights){ 0 };
}

static bool are_same_groups(const struct ht_group_ids *a, const struct ht_group_ids *b)
{
	return a->count == b->count &&
	       (!a->count || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

bool ht_rights_equal(const struct ht_rights *a, const struct ht_rights *b)
{
	return a->user == b->user && a->group == b->group && a->capabilities == b->capabilities &&
	       are_same_groups(&a->groups, &b->groups);
}

/* Makes those of `wanted` effective that are permitted. Unless is_final, the rest stay permitted.
 */
static bool set_capabilities(uint64_t wanted, bool is_final)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capget, &header, words) != 0)
		return false;
	for (size_t i = 0; i < HT_COUNT(words); i++) {
		uint32_t effective = words[i].permitted & (uint32_t)(wanted >> 32 * i);
		if (is_final)
			words[i] = (struct __user_cap_data_struct){ .permitted = effective };
		words[i].effective = effective;
	}
	return syscall(SYS_capset, &header, words) == 0;
}

/* Setting the groups can be forbidden even if they are the same, as in a user namespace. */
static bool set_groups(const struct ht_group_ids *wanted)
{
	if (syscall(SET_THREAD_GROUPS, wanted->count, wanted->items) == 0)
		return true;
	struct ht_group_ids own = { 0 };
	bool are_same = own_status(&own).is_read && are_same_groups(&own, wanted);
	free(own.items);
	return are_same;
}

bool ht_rights_borrow(const struct ht_rights *rights)
{
	if (!set_capabilities(UINT64_MAX, false) || !set_groups(&rights->groups))
		return false;
	/* These report no error. Each returns the id from before, and -1 changes nothing. */
	setfsgid(rights->group);
	setfsuid(rights->user);
	return (gid_t)setfsgid((gid_t)-1) == rights->group &&
	       (uid_t)setfsuid((uid_t)-1) == rights->user &&
	       set_capabilities(rights->capabilities, false);
}

bool ht_rights_assume(const struct ht_rights *rights)
{
	prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
	return set_capabilities(UINT64_MAX, false) && set_groups(&rights->groups) &&
	       setresgid(rights->group, rights->group, rights->group) == 0 &&
	       setresuid(rights->user, rights->user, rights->user) == 0 &&
	       set_capabilities(rights->capabilities & READING_CAPABILITIES, true);
}
