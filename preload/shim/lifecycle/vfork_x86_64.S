/*
 * The child of vfork returns first, on its parent's stack, and would overwrite the frame of a
 * wrapper in C. So this hook keeps no frame, and jumps to the real function.
 */
#include "preload/shim/processor/asm_x86_64.inc"

function vfork
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call ht_before_vfork
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	jmp *%rax
end vfork
