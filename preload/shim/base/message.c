#include "preload/shim/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "preload/shim/base/filters.h"
#include "preload/shim/base/signals.h"

enum {
	MAX_PARTS = 10
};

struct file_identity {
	dev_t device;
	ino_t inode;
};

static struct file_identity original_stderr;

static bool examine_stderr(struct stat *status)
{
	/* Which call fstat makes depends on the release of glibc, but the loader has made it too.
	 */
	if (!ht_filters_exist())
		return fstat(STDERR_FILENO, status) == 0;
#ifdef SYS_newfstatat
	return ht_syscall(SYS_newfstatat, STDERR_FILENO, "", status, AT_EMPTY_PATH) == 0 ||
	       ht_syscall(SYS_fstat, STDERR_FILENO, status) == 0;
#else
	return false;
#endif
}

static struct file_identity identify_stderr(void)
{
	int saved = errno;
	struct stat status;
	bool is_open = examine_stderr(&status);
	errno = saved;
	return is_open ? (struct file_identity){ status.st_dev, status.st_ino }
		       : (struct file_identity){ 0 };
}

void ht_message_init(void)
{
	original_stderr = identify_stderr();
}

static struct iovec piece(const char *text)
{
	return (struct iovec){ (void *)text, strlen(text) };
}

/* Writing to a closed pipe or a full-sized file raises a signal, which is taken back here. */
static void write_without_signals(const struct iovec *pieces, size_t count)
{
	ht_signal_mask previous = ht_block_signals(), pending = ht_pending_signals();
	ht_unblock_harmless_signals(); /* stderr may be a full pipe. */
	long result = ht_syscall(SYS_writev, STDERR_FILENO, pieces, count);
	/* A seccomp filter may allow only write. */
	for (size_t i = result == -EPERM ? 0 : count; i < count; i++)
		result =
			ht_syscall(SYS_write, STDERR_FILENO, pieces[i].iov_base, pieces[i].iov_len);
	if (result == -EPIPE || result == -EFBIG) {
		ht_signal_mask ours = { ht_signal_bit(result == -EPIPE ? SIGPIPE : SIGXFSZ) &
					~pending.bits };
		struct timespec at_once = { 0 };
		ht_syscall(SYS_rt_sigtimedwait, &ours, NULL, &at_once, sizeof(ours));
	}
	ht_restore_signals(previous);
}

void ht_say_parts(const char *const *parts)
{
	struct file_identity now = identify_stderr();
	if (now.device != original_stderr.device || now.inode != original_stderr.inode)
		return;

	struct iovec pieces[MAX_PARTS + 2];
	size_t count = 0;
	pieces[count++] = piece("heaptrace: ");
	while (*parts && count <= MAX_PARTS)
		pieces[count++] = piece(*parts++);
	pieces[count++] = piece("\n");
	write_without_signals(pieces, count);
}

char *ht_join_parts(char *buffer, size_t size, const char *const *parts)
{
	size_t used = 0;
	for (; *parts; parts++) {
		size_t length = strnlen(*parts, size - 1 - used);
		memcpy(buffer + used, *parts, length);
		used += length;
	}
	buffer[used] = '\0';
	return buffer;
}

struct ht_decimal ht_decimal(uint64_t value)
{
	struct ht_decimal result = { 0 };
	size_t length = 1;
	for (uint64_t rest = value; rest >= 10; rest /= 10)
		length++;
	for (; length; value /= 10)
		result.text[--length] = (char)('0' + value % 10);
	return result;
}

uint64_t ht_parse_decimal(const char **text)
{
	uint64_t value = 0;
	for (; **text >= '0' && **text <= '9'; ++*text)
		value = value > (UINT64_MAX - 9) / 10 ? UINT64_MAX : value * 10 + (**text - '0');
	return value;
}

const char *ht_error_text(int errnum)
{
	/* Unlike strerror, this neither translates nor allocates. */
	const char *text = strerrordesc_np(errnum);
	return text ? text : "unknown error";
}
