/* The function's parameters are unknown, so every register that may hold one is saved. */
#include "preload/shim/base/asm_x86_64.inc"

/* 8 vectors and 9 integers, which leaves the stack aligned for a call. */
#define FRAME_BYTES (8 * 16 + 9 * 8)

.macro each_register vector_action, integer_action
	.irp number, 0, 1, 2, 3, 4, 5, 6, 7
	\vector_action \number
	.endr
	.set .Lplace, 8 * 16
	.irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	\integer_action \name
	.set .Lplace, .Lplace + 8
	.endr
.endm

.macro save_vector number
	movups %xmm\number, \number * 16(%rsp)
.endm
.macro save_integer name
	mov %\name, .Lplace(%rsp)
.endm
.macro load_vector number
	movups \number * 16(%rsp), %xmm\number
.endm
.macro load_integer name
	mov .Lplace(%rsp), %\name
.endm

	.hidden ht_tripwire
function ht_tripwire
	sub $(FRAME_BYTES), %rsp
	.cfi_adjust_cfa_offset FRAME_BYTES
	each_register save_vector, save_integer
	mov %r11, %rdi
	mov FRAME_BYTES(%rsp), %rsi
	call ht_on_tripwire
	each_register load_vector, load_integer
	add $(FRAME_BYTES), %rsp
	.cfi_adjust_cfa_offset -FRAME_BYTES
	jmp *8(%r11) /* The detour's `original`. */
end ht_tripwire
