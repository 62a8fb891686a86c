/* The kernel stops a thread before it decides on a restart, so the registers tell everything. */
#include <errno.h>

#include "common/proc/thread_stop.h"

static struct ht_thread_call call_in(const struct user_regs_struct *registers)
{
	return (struct ht_thread_call){
		(long)registers->orig_rax < 0 ? HT_NO_CALL : (long)registers->orig_rax,
		{ registers->rdi, registers->rsi, registers->rdx, registers->r10 }
	};
}

struct ht_thread_call ht_call_being_entered(const struct user_regs_struct *registers)
{
	return (long)registers->rax == -ENOSYS ? call_in(registers)
					       : (struct ht_thread_call){ .number = HT_NO_CALL };
}

bool ht_thread_interrupt(struct ht_thread_stop *stop, pid_t tid)
{
	*stop = (struct ht_thread_stop){ .tid = tid };
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
		return false;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	return true;
}

bool ht_thread_has_stopped(struct ht_thread_stop *stop, int wait_status)
{
	(void)wait_status;
	struct user_regs_struct *registers = &stop->registers;
	if (!ht_get_general_registers(stop->tid, registers))
		return false;
	stop->thread_pointer = registers->fs_base;
	stop->call = call_in(registers);
	if (stop->call.number == HT_NO_CALL)
		return true;
	stop->result = ht_result_without_stop(stop->call.number, (long)registers->rax);
	if (stop->result != (long)registers->rax) {
		registers->rax = (unsigned long)stop->result;
		ht_set_general_registers(stop->tid, registers);
	}
	return true;
}
