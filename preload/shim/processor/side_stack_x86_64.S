/* ht_call_on_stack(), which arch.h describes. rbp keeps the old stack pointer. */
#include "preload/shim/processor/asm_x86_64.inc"

	.hidden ht_call_on_stack
function ht_call_on_stack
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rdx, %rsp
	call *%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
end ht_call_on_stack
