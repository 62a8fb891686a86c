/* Stores the caller's preserved registers in an array, indexed by their DWARF numbers. */
#include "preload/shim/processor/asm_x86_64.inc"

	.hidden ht_capture_registers
function ht_capture_registers
	mov %rbx, 3 * 8(%rdi)
	mov %rbp, 6 * 8(%rdi)
	lea 8(%rsp), %rax
	mov %rax, 7 * 8(%rdi)
	mov %r12, 12 * 8(%rdi)
	mov %r13, 13 * 8(%rdi)
	mov %r14, 14 * 8(%rdi)
	mov %r15, 15 * 8(%rdi)
	mov (%rsp), %rax
	mov %rax, 16 * 8(%rdi)
	ret
end ht_capture_registers
