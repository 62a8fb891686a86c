#include "preload/launcher/base/journal_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/base/compiler.h"

/* Others may pass through the directory but not list it, and may write the file but not read it. */
static int create_public_file(struct ht_journal_files *journal, const char *parent)
{
	char *path = journal->public_path;
	uint64_t secret[2];
	int length = snprintf(path, sizeof(journal->public_path), "%s/heaptrace-XXXXXX", parent);
	if (getrandom(secret, sizeof(secret), GRND_NONBLOCK) != sizeof(secret) || !mkdtemp(path)) {
		*path = '\0';
		return -1;
	}
	bool is_open = chmod(path, 0711) == 0;
	snprintf(path + length, sizeof(journal->public_path) - (size_t)length,
		 "/%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
	int fd = is_open ? open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
	if (fd >= 0 && fchmod(fd, 0622) == 0)
		return fd;
	ht_close_at(&fd);
	ht_journal_files_unlink(journal);
	return -1;
}

struct ht_error *ht_journal_files_init(struct ht_journal_files *journal, bool with_public_file)
{
	/* In a PID namespace, /proc may know us by another number than getpid() gives. */
	char pid[16] = "", path[64];
	if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
		return ht_error_from_errno(errno, "/proc must be mounted: cannot read /proc/self");
	int fd = memfd_create(HT_JOURNAL_NAME, MFD_CLOEXEC);
	if (fd < 0)
		return ht_error_from_errno(errno, "cannot create a file in memory");
	*journal = (struct ht_journal_files){ .files = { { .fd = fd }, { .fd = -1 } } };
	snprintf(path, sizeof(path), "/proc/%s/fd/%d", pid, fd);

	static const char *const parents[] = { "/dev/shm", "/tmp" };
	for (size_t i = 0; with_public_file && !*journal->public_path && i < HT_COUNT(parents); i++)
		journal->files[1].fd = create_public_file(journal, parents[i]);
	if (setenv(HT_JOURNAL_VARIABLE, path, true) == 0 &&
	    setenv(HT_PUBLIC_JOURNAL_VARIABLE, journal->public_path, true) == 0)
		return NULL;
	ht_journal_files_deinit(journal);
	return &ht_no_memory;
}

void ht_journal_files_unlink(struct ht_journal_files *journal)
{
	char *slash = strrchr(journal->public_path, '/');
	if (!slash)
		return;
	unlink(journal->public_path);
	*slash = '\0';
	rmdir(journal->public_path);
	*journal->public_path = '\0';
}

void ht_journal_files_deinit(struct ht_journal_files *journal)
{
	ht_journal_files_unlink(journal);
	for (size_t i = 0; i < HT_COUNT(journal->files); i++)
		ht_close_at(&journal->files[i].fd);
}

bool ht_journal_files_next(struct ht_journal_files *journal, struct ht_journal_entry *ret)
{
	for (size_t i = 0; i < HT_COUNT(journal->files); i++) {
		struct ht_journal_file *file = &journal->files[i];
		if (file->fd < 0 ||
		    pread(file->fd, ret, sizeof(*ret), file->bytes_read) != sizeof(*ret))
			continue;
		file->bytes_read += (off_t)sizeof(*ret);
		ret->program[sizeof(ret->program) - 1] = '\0';
		ret->text[sizeof(ret->text) - 1] = '\0';
		return true;
	}
	return false;
}

bool ht_journal_files_has_writer(const struct ht_journal_files *journal, uint64_t writer)
{
	for (size_t i = 0; i < HT_COUNT(journal->files); i++) {
		struct flock lock = { .l_type = F_RDLCK, .l_start = (off_t)writer, .l_len = 1 };
		if (fcntl(journal->files[i].fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
			return true;
	}
	return false;
}
