/* Only data here: injected_call.c copies it into the target. See processor.h. */
#include <sys/syscall.h>

#define SIG_SETMASK 2
/* In a signal frame. */
#define SIGNAL_MASK 168
#define X0 312
#define SP 560
#define PC 568
#define PSTATE 576
#define FPSR 600
#define FPCR 604
#define V0 608

	.section .rodata
	.globl ht_trampolines, ht_sleep_trampoline, ht_plain_trampoline, ht_trampolines_end
	.balign 16
ht_trampolines:
ht_sleep_trampoline:
	mov x8, SYS_getpid
	svc 0

	mov x0, SIG_SETMASK
	add x1, sp, SIGNAL_MASK
	mov x2, 0
	mov x3, 8
	mov x8, SYS_rt_sigprocmask
	svc 0

	/* No system call preserves what SVE adds to these registers. */
	add x0, sp, V0
	.irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, v16.2d-v19.2d, \
		v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
	ld1 {\four}, [x0], 64
	.endr
	ldr w0, [sp, FPSR]
	msr fpsr, x0
	ldr w0, [sp, FPCR]
	msr fpcr, x0
	ldr x0, [sp, PSTATE]
	msr nzcv, x0

	add x0, sp, X0 + 8
	.irp pair, "x1, x2", "x3, x4", "x5, x6", "x7, x8", "x9, x10", "x11, x12", "x13, x14", \
		"x15, x16", "x17, x18", "x19, x20", "x21, x22", "x23, x24", "x25, x26", \
		"x27, x28", "x29, x30"
	ldp \pair, [x0], 16
	.endr
	/* x0 is free, since restart_syscall takes no argument. Unlike br, ret needs no landing pad. */
	ldr x0, [sp, PC]
	ldr x8, [sp, SP]
	mov sp, x8
	mov x8, SYS_restart_syscall
	ret x0

	.balign 16, 0
ht_plain_trampoline:
	mov x8, SYS_rt_sigreturn
	svc 0
	.balign 16, 0
ht_trampolines_end:

	.section .note.GNU-stack, "", %progbits
