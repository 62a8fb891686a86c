#include "common/proc/ptrace_stops.h"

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
	case SYS_epoll_wait:
	case SYS_io_getevents:
	case SYS_io_uring_enter:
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

bool ht_syscall_is_waiting(const struct user_regs_struct *registers)
{
	long number = (long)registers->orig_rax;
	int operation = (int)registers->rsi & FUTEX_CMD_MASK;
	switch (number) {
	case SYS_futex:
		return operation == FUTEX_WAIT_BITSET ||
		       (operation == FUTEX_WAIT && (int)registers->rdx != CONTENDED_LOCK);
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
	case SYS_pause:
	case SYS_poll:
	case SYS_ppoll:
	case SYS_pread64:
	case SYS_pselect6:
	case SYS_pwrite64:
	case SYS_restart_syscall:
	case SYS_rt_sigsuspend:
	case SYS_select:
	case SYS_wait4:
	case SYS_waitid:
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

/* The file gives the number and the arguments of the system call. */
bool ht_thread_is_in_long_transfer(int directory, const char *path)
{
	char text[256], *at;
	if (!ht_proc_read_value(directory, path, text, sizeof(text)))
		return false;
	long number = strtol(text, &at, 10);
	unsigned long arguments[4];
	for (size_t i = 0; i < HT_COUNT(arguments); i++)
		arguments[i] = strtoul(at, &at, 16);
	return may_transfer_part(number, arguments);
}

/*
 * With ERESTARTNOHAND in place of EINTR, the kernel restarts the call unless a signal handler runs,
 * which is what would have happened without the stop.
 */
void ht_tracee_keep_call(pid_t tid, struct user_regs_struct *registers)
{
	if ((long)registers->rax != -EINTR ||
	    !ht_syscall_needs_restarting((long)registers->orig_rax))
		return;
	registers->rax = (unsigned long)-HT_ERESTARTNOHAND;
	ptrace(PTRACE_SETREGS, tid, 0, registers);
}
