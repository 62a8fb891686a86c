/*
 * descend(n) calls itself n times and then allocates. Each frame takes FRAME_BYTES, and the code's
 * addresses do not depend on that.
 */
	.text
	.globl descend
	.protected descend
	.type descend, @function
descend:
	.cfi_startproc
	sub $(FRAME_BYTES - 8), %rsp
	.cfi_adjust_cfa_offset FRAME_BYTES - 8
	sub $1, %edi
	js 1f
	call descend
	jmp 2f
1:	mov $24, %edi
	call malloc@PLT
2:	add $(FRAME_BYTES - 8), %rsp
	.cfi_adjust_cfa_offset 8 - FRAME_BYTES
	ret
	.cfi_endproc
	.size descend, . - descend
	.section .note.GNU-stack, "", @progbits
