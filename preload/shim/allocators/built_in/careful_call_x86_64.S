/*
 * A compiler that has seen both a function and its caller may keep values in any register that the
 * function leaves alone, and need not align the stack. This handler hides the shim from such a
 * caller. It asks ht_choose_wrapper(), and calls that wrapper or else jumps to the function.
 *
 * The detour has saved %r11 just below the stack pointer, where no signal handler writes.
 */
#include "preload/shim/processor/asm_x86_64.inc"

/* The members of struct ht_detour. */
#define ORIGINAL 8
#define VECTOR_STATES 16
#define KEEPS_RAX 20

/* Offsets from the frame pointer. */
#define SAVED_R11 -8
#define TARGET -16
#define DETOUR -24
#define SAVED_RAX -32
#define SAVED_RDX -40
#define FRAME_BYTES 96

/* fxsave writes 512 bytes. xsave adds a header, and then the wider registers. */
#define LEGACY_BYTES 512
#define HEADER_BYTES 64
#define AVX_BYTES 256
#define AVX_512_BYTES 1856
#define AVX_512_STATES 0xe0

.macro each_other_register action
	.set .Lplace, SAVED_RDX
	.irp name, rcx, rsi, rdi, r8, r9, r10
	.set .Lplace, .Lplace - 8
	\action \name
	.endr
.endm
.macro save name
	mov %\name, .Lplace(%rbp)
.endm
.macro load name
	mov .Lplace(%rbp), %\name
.endm

	.hidden ht_careful_call
function ht_careful_call
	push -8(%rsp) /* These three put the saved %r11 below the saved %rbp. */
	.cfi_adjust_cfa_offset 8
	push (%rsp)
	.cfi_adjust_cfa_offset 8
	mov %rbp, 8(%rsp)
	.cfi_offset %rbp, -16
	lea 8(%rsp), %rbp
	.cfi_def_cfa %rbp, 16
	lea -FRAME_BYTES(%rbp), %rsp
	mov %r11, DETOUR(%rbp)
	mov %rax, SAVED_RAX(%rbp)
	mov %rdx, SAVED_RDX(%rbp)
	each_other_register save

	mov VECTOR_STATES(%r11), %eax
	xor %edx, %edx
	sub $LEGACY_BYTES, %rsp
	and $-64, %rsp
	test %eax, %eax
	jnz 1f
	fxsave (%rsp)
	jmp 2f
1:	sub $(HEADER_BYTES + AVX_BYTES), %rsp
	test $AVX_512_STATES, %eax
	jz 7f
	sub $AVX_512_BYTES, %rsp
7:
	.set .Lplace, LEGACY_BYTES
	.rept HEADER_BYTES / 8
	mov %rdx, .Lplace(%rsp)
	.set .Lplace, .Lplace + 8
	.endr
	xsave (%rsp)

2:	mov %r11, %rdi
	mov 8(%rbp), %rsi
	call ht_choose_wrapper
	mov %rax, TARGET(%rbp)
	test %rax, %rax
	jz 3f
	each_other_register load
	mov SAVED_RDX(%rbp), %rdx
	movq DETOUR(%rbp), %xmm0
	call *%rax
	mov %rdx, SAVED_RDX(%rbp) /* Either a result, or what the function has left there. */
	mov DETOUR(%rbp), %r11
	cmpb $0, KEEPS_RAX(%r11)
	jne 3f
	mov %rax, SAVED_RAX(%rbp)

3:	mov DETOUR(%rbp), %r11
	mov VECTOR_STATES(%r11), %eax
	xor %edx, %edx
	test %eax, %eax
	jnz 4f
	fxrstor (%rsp)
	jmp 5f
4:	xrstor (%rsp)
5:	each_other_register load
	mov SAVED_RAX(%rbp), %rax
	mov SAVED_RDX(%rbp), %rdx
	cmpq $0, TARGET(%rbp)
	mov ORIGINAL(%r11), %r11
	mov %r11, TARGET(%rbp)
	mov SAVED_R11(%rbp), %r11
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	jz 6f
	ret
6:	jmp *(TARGET - 8)(%rsp)
end ht_careful_call
