/* Stores the caller's preserved registers in an array, indexed by their DWARF numbers. */
	.text
	.globl ht_capture_registers
	.hidden ht_capture_registers
	.type ht_capture_registers, %function
ht_capture_registers:
	.cfi_startproc
	stp x18, x19, [x0, 18 * 8]
	stp x20, x21, [x0, 20 * 8]
	stp x22, x23, [x0, 22 * 8]
	stp x24, x25, [x0, 24 * 8]
	stp x26, x27, [x0, 26 * 8]
	stp x28, x29, [x0, 28 * 8]
	mov x1, sp
	stp x30, x1, [x0, 30 * 8]
	str x30, [x0, 32 * 8]
	ret
	.cfi_endproc
	.size ht_capture_registers, . - ht_capture_registers

	.section .note.GNU-stack, "", %progbits
