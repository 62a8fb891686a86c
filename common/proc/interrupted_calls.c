#include "common/proc/interrupted_calls.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/base/compiler.h"
#include "common/proc/file.h"

enum {
	/* The futex value with which a thread waits for one of glibc's internal locks. */
	CONTENDED_LOCK = 2
};

/* See "Interruption of system calls and library functions by stop signals" in signal(7). */
bool ht_syscall_needs_restarting(long number)
{
	switch (number) {
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_epoll_pwait:
#ifdef SYS_epoll_pwait2
	case SYS_epoll_pwait2:
#endif
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_io_getevents:
	case SYS_io_pgetevents:
	case SYS_io_uring_enter:
	case SYS_preadv2:
	case SYS_pwritev2:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmmsg:
	case SYS_recvmsg:
	case SYS_rt_sigtimedwait:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_sendfile:
	case SYS_sendmmsg:
	case SYS_sendmsg:
	case SYS_sendto:
	case SYS_splice:
	case SYS_write:
	case SYS_writev:
		return true;
	default:
		return false;
	}
}

bool ht_syscall_is_waiting(const struct ht_thread_call *call)
{
	long number = call->number;
	int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
	switch (number) {
	case SYS_futex:
		return operation == FUTEX_WAIT_BITSET ||
		       (operation == FUTEX_WAIT && (int)call->arguments[2] != CONTENDED_LOCK);
	case SYS_clock_nanosleep:
	case SYS_fcntl:
	case SYS_flock:
	case SYS_ioctl:
	case SYS_mq_timedreceive:
	case SYS_mq_timedsend:
	case SYS_msgrcv:
	case SYS_msgsnd:
	case SYS_nanosleep:
	case SYS_openat:
	case SYS_ppoll:
	case SYS_pread64:
	case SYS_pselect6:
	case SYS_pwrite64:
	case SYS_restart_syscall:
	case SYS_rt_sigsuspend:
	case SYS_wait4:
	case SYS_waitid:
#ifdef SYS_poll
	case SYS_pause:
	case SYS_poll:
	case SYS_select:
#endif
		return true;
	default:
		return ht_syscall_needs_restarting(number);
	}
}

static bool may_transfer_part(long number, const unsigned long arguments[static 4])
{
	switch (number) {
	case SYS_write:
	case SYS_sendto:
		return arguments[2] > PIPE_BUF;
	case SYS_sendfile:
	case SYS_sendmmsg:
	case SYS_sendmsg:
	case SYS_writev:
		return true;
	case SYS_recvfrom:
		return arguments[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return arguments[2] & MSG_WAITALL;
	default:
		return false;
	}
}

/* The file gives the number and the arguments of the system call, or -1, or "running". */
struct ht_thread_call ht_read_blocked_call(int directory, const char *path)
{
	char text[256], *at;
	struct ht_thread_call call = { .number = HT_NO_CALL };
	if (!ht_proc_read_value(directory, path, text, sizeof(text)) || *text == 'r')
		return call;
	call.number = strtol(text, &at, 10);
	for (size_t i = 0; i < HT_COUNT(call.arguments); i++)
		call.arguments[i] = strtoul(at, &at, 16);
	return call;
}

bool ht_thread_is_in_long_transfer(int directory, const char *path)
{
	struct ht_thread_call call = ht_read_blocked_call(directory, path);
	return may_transfer_part(call.number, call.arguments);
}

/*
 * With ERESTARTNOHAND in place of EINTR, the kernel restarts the call unless a signal handler runs,
 * which is what would have happened without the stop.
 */
long ht_result_without_stop(long number, long result)
{
	return result == -EINTR && ht_syscall_needs_restarting(number) ? -HT_ERESTARTNOHAND
								       : result;
}
