/*
 * descend(n) calls itself n times and then allocates. Each frame takes FRAME_BYTES, and the code's
 * addresses do not depend on that.
 */
	.text
	.globl descend
	.protected descend
	.type descend, %function
descend:
	.cfi_startproc
	str x30, [sp, -16]!
	sub sp, sp, (FRAME_BYTES - 16) >> 12, lsl 12
	sub sp, sp, (FRAME_BYTES - 16) & 0xfff
	.cfi_def_cfa_offset FRAME_BYTES
	.cfi_offset x30, -16
	subs w0, w0, 1
	b.mi 1f
	bl descend
	b 2f
1:	mov x0, 24
	bl malloc
2:	add sp, sp, (FRAME_BYTES - 16) >> 12, lsl 12
	add sp, sp, (FRAME_BYTES - 16) & 0xfff
	ldr x30, [sp], 16
	ret
	.cfi_endproc
	.size descend, . - descend
	.section .note.GNU-stack, "", %progbits
