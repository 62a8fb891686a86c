/*
 * The child of vfork returns first, on its parent's stack, and would overwrite the frame of a
 * wrapper in C. So this hook keeps no frame, and jumps to the real function.
 */
	.text
	.globl vfork
	.type vfork, %function
vfork:
	.cfi_startproc
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	bl ht_before_vfork
	ldp x29, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	mov x16, x0
	br x16
	.cfi_endproc
	.size vfork, . - vfork

	.section .note.GNU-stack, "", %progbits
