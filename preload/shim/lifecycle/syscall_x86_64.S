/*
 * The hook for syscall(). Rust's locks go through it, and a clone that it makes may return on
 * another stack, so it keeps no frame, and jumps to the real function.
 */
#include <sys/syscall.h>

#include "preload/shim/processor/asm_x86_64.inc"

function syscall
	cmp $SYS_seccomp, %rdi
	je ht_on_syscall
	cmp $SYS_prctl, %rdi
	je ht_on_syscall
	cmp $SYS_execve, %rdi
	je ht_on_syscall
	cmp $SYS_execveat, %rdi
	je ht_on_syscall
	cmp $SYS_mlockall, %rdi
	je ht_on_syscall
	mov ht_real(%rip), %r11 /* Its first member. */
	test %r11, %r11
	jz ht_on_syscall
	jmp *%r11
end syscall
