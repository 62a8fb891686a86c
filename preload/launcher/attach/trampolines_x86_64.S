/* Only data here: injected_call.c copies it into the target. See processor.h. */
#include <cet.h>
#include <sys/syscall.h>

#define SIG_SETMASK 2
/* In a ucontext_t. */
#define GENERAL_REGISTERS 40
#define VECTOR_POINTER 224
#define SIGNAL_MASK 296

	.section .rodata
	.globl ht_trampolines, ht_sleep_trampoline, ht_plain_trampoline, ht_trampolines_end
	.balign 16
ht_trampolines:
ht_sleep_trampoline:
	mov %rax, %rdi
	mov $SYS_getpid, %eax
	syscall

	mov $SIG_SETMASK, %edi
	lea SIGNAL_MASK(%rsp), %rsi
	xor %edx, %edx
	mov $8, %r10d
	mov $SYS_rt_sigprocmask, %eax
	syscall

	mov VECTOR_POINTER(%rsp), %rcx
	or $-1, %eax
	or $-1, %edx
	xrstor64 (%rcx)
	add $GENERAL_REGISTERS, %rsp
	.irp name, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
	pop %\name
	.endr
	/* rsp, rip and the flags are left. rcx is free, since the syscall instruction destroys it. */
	mov 8(%rsp), %rcx
	push 16(%rsp)
	popf
	pop %rsp
	notrack jmp *%rcx

	.balign 16, 0
ht_plain_trampoline:
	mov %rax, %rdi
	mov $SYS_rt_sigreturn, %eax
	syscall
	.balign 16, 0
ht_trampolines_end:

	.section .note.GNU-stack, "", @progbits
