/*
 * Each function calls its first argument with its second, from a frame that is described as in
 * hand-written assembly. Most realign the stack, so that sp alone cannot find the caller.
 */
.macro function name
	.text
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro end name
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

.macro call_argument
	mov x16, x0
	mov x0, x1
	blr x16
.endm

.macro push register
	stp \register, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset \register, -16
	.cfi_offset x30, -8
.endm

.macro pop register
	ldp \register, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore \register
	.cfi_restore x30
.endm

.macro realign
	mov x9, sp
	sub x9, x9, 16
	and sp, x9, -64
.endm

/* The return address lies `gap` bytes below the frame's top, and the frame has no frame record. */
.macro with_gap name, gap
function \name
	sub sp, sp, \gap
	str x30, [sp, -16]!
	.cfi_def_cfa_offset \gap + 16
	.cfi_offset x30, -(\gap + 16)
	call_argument
	ldr x30, [sp], 16
	add sp, sp, \gap
	.cfi_def_cfa_offset 0
	.cfi_restore x30
end \name
.endm
with_gap through_sp, 0
with_gap through_gap, 48
with_gap through_long_gap, 0x11000
with_gap through_longest_gap, 0x21000

.macro based_on number, register
function through_base\number
	push \register
	mov \register, sp
	.cfi_def_cfa_register \register
	realign
	call_argument
	mov sp, \register
	pop \register
end through_base\number
.endm
based_on 1, x19
based_on 2, x20
based_on 3, x21
based_on 4, x22
based_on 5, x28

/* CFA = *(sp + 8) + 16. */
function through_load
	push x29
	mov x10, sp
	realign
	str x10, [sp, 8]
	.cfi_escape 0x0f, 5, 0x8f, 8, 0x06, 0x23, 16
	call_argument
	ldr x10, [sp, 8]
	mov sp, x10
	pop x29
end through_load

/* CFA = **x19 + 16. */
function through_two_loads
	push x19
	mov x10, sp
	realign
	mov x19, sp
	add x11, sp, 8
	stp x11, x10, [sp]
	.cfi_escape 0x0f, 6, 0x83, 0, 0x06, 0x06, 0x23, 16
	call_argument
	ldr x10, [sp, 8]
	mov sp, x10
	pop x19
end through_two_loads

/* The caller's x19 is kept in x20, and its x29 far from where a frame record would have it. */
function through_moved_register
	sub sp, sp, 272
	.cfi_def_cfa_offset 272
	stp x20, x29, [sp]
	str x30, [sp, 200]
	.cfi_offset x20, -272
	.cfi_offset x29, -264
	.cfi_offset x30, -72
	mov x20, x19
	.cfi_register x19, x20
	mov x19, 0
	mov x29, 0
	call_argument
	mov x19, x20
	ldp x20, x29, [sp]
	ldr x30, [sp, 200]
	add sp, sp, 272
	.cfi_def_cfa_offset 0
end through_moved_register

/* CFA = sp + 8 * x19 + 16. */
function through_sum
	push x19
	mov x19, sp
	realign
	mov x9, sp
	sub x19, x19, x9
	lsr x19, x19, 3
	.cfi_escape 0x0f, 9, 0x8f, 0, 0x83, 0, 0x38, 0x1e, 0x22, 0x23, 16
	call_argument
	add sp, sp, x19, lsl 3
	pop x19
end through_sum

/* Operands in its table have the value of the opcode that says so, 0x2d. */
function through_signed
	hint 25 /* paciasp */
	.cfi_negate_ra_state
	sub sp, sp, 0x2d * 8 + 8
	.cfi_def_cfa_offset 0x2d * 8 + 8
	str x30, [sp, 8]
	.cfi_offset x30, -0x2d * 8
	call_argument
	ldr x30, [sp, 8]
	add sp, sp, 0x2d * 8 + 8
	hint 29 /* autiasp */
	.cfi_negate_ra_state
end through_signed

/* No unwind table, and the frame record is at the bottom of the frame, where gcc puts it. */
.macro record_only name, bytes
	.globl \name
	.type \name, %function
\name:
	sub sp, sp, \bytes
	stp x29, x30, [sp, -16]!
	mov x29, sp
	call_argument
	ldp x29, x30, [sp], 16
	add sp, sp, \bytes
	ret
	.size \name, . - \name
.endm
record_only through_record_only, 80
record_only through_long_record_only, 0x5000

/* Its CFA depends on the length of SVE's vectors, which the unwinder does not know. */
function through_unknown
	push x29
	.cfi_escape 0x0f, 3, 0x92, 46, 0
	call_argument
	pop x29
end through_unknown

	.section .note.GNU-stack, "", %progbits
