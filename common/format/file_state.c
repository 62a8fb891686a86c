#include "common/format/file_state.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	WRITER_BYTE,
	PROGRAM_BYTE
};
enum {
	NOTICE_DEATH_MS = 100,
	POLL_MS = 1
};

static bool set_lock(int fd, off_t byte, bool held)
{
	struct flock lock = { .l_type = held ? F_WRLCK : F_UNLCK, .l_start = byte, .l_len = 1 };
	return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

static bool is_locked(int fd, off_t byte)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = byte, .l_len = 1 };
	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool ht_file_state_set(int fd, enum ht_file_state state)
{
	return set_lock(fd, PROGRAM_BYTE, state == HT_FILE_RECORDING) &&
	       set_lock(fd, WRITER_BYTE, state != HT_FILE_AT_REST);
}

enum ht_file_state ht_file_state_get(int fd)
{
	if (is_locked(fd, PROGRAM_BYTE))
		return HT_FILE_RECORDING;
	return is_locked(fd, WRITER_BYTE) ? HT_FILE_FINISHING : HT_FILE_AT_REST;
}

enum ht_file_state ht_file_state_wait(int fd, unsigned patience_ms)
{
	for (unsigned waited_ms = 0;; waited_ms += POLL_MS) {
		enum ht_file_state state = ht_file_state_get(fd);
		unsigned limit_ms = state == HT_FILE_RECORDING ? NOTICE_DEATH_MS : patience_ms;
		if (state == HT_FILE_AT_REST || waited_ms >= limit_ms)
			return state;
		usleep(POLL_MS * 1000);
	}
}
