/*
 * Each function calls its first argument with its second, from a frame that is described as in
 * hand-written assembly. All realign the stack, so that rsp alone cannot find the caller.
 */
.macro function name
	.text
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

.macro call_argument
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax
.endm

function through_sp
	push %rax
	.cfi_def_cfa_offset 16
	call_argument
	pop %rax
	.cfi_def_cfa_offset 8
end through_sp

/* As in the loader's _dl_runtime_resolve. */
.macro based_on number, register
function through_base\number
	push %\register
	.cfi_def_cfa_offset 16
	.cfi_offset %\register, -16
	mov %rsp, %\register
	.cfi_def_cfa_register %\register
	and $-64, %rsp
	call_argument
	mov %\register, %rsp
	.cfi_def_cfa_register %rsp
	pop %\register
	.cfi_def_cfa_offset 8
end through_base\number
.endm
based_on 1, rbx
based_on 2, r12
based_on 3, r13
based_on 4, r14
based_on 5, r15

/* As in OpenSSL: CFA = *(rsp + 8) + 8. */
function through_load
	mov %rsp, %rax
	sub $16, %rsp
	and $-64, %rsp
	mov %rax, 8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8
	call_argument
	mov 8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
end through_load

/* CFA = **rbx + 16, and rbx is saved at the old top of the stack. */
function through_two_loads
	push %rbx
	mov %rsp, %rax
	and $-64, %rsp
	push %rax
	push %rsp
	mov %rsp, %rbx
	.cfi_escape 0x0f, 6, 0x73, 0, 0x06, 0x06, 0x23, 16
	.cfi_offset %rbx, -16
	call_argument
	mov 8(%rsp), %rsp
	pop %rbx
	.cfi_def_cfa %rsp, 8
end through_two_loads

/* The caller's rbx is kept in r12, and its r12 and rbp far down in the frame. */
function through_moved_register
	sub $264, %rsp
	.cfi_def_cfa_offset 272
	mov %r12, (%rsp)
	.cfi_offset %r12, -272
	mov %rbp, 8(%rsp)
	.cfi_offset %rbp, -264
	mov %rbx, %r12
	.cfi_register %rbx, %r12
	xor %ebx, %ebx
	xor %ebp, %ebp
	call_argument
	mov %r12, %rbx
	mov (%rsp), %r12
	mov 8(%rsp), %rbp
	add $264, %rsp
	.cfi_def_cfa_offset 8
end through_moved_register

/* CFA = rsp + 8 * rbx + 16, as in OpenSSL's multiplications. */
function through_sum
	push %rbx
	mov %rsp, %rbx
	and $-64, %rsp
	sub %rsp, %rbx
	shr $3, %rbx
	.cfi_escape 0x0f, 9, 0x77, 0, 0x73, 0, 0x38, 0x1e, 0x22, 0x23, 16
	.cfi_offset %rbx, -16
	call_argument
	lea (%rsp, %rbx, 8), %rsp
	pop %rbx
	.cfi_def_cfa %rsp, 8
end through_sum

	.section .note.GNU-stack, "", @progbits
