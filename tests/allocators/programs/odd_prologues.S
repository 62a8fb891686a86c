/*
 * The standard functions in front of those of own_malloc.c, which -D renames to bump_*. Each begins
 * with instructions that are awkward to move. With -DLOOPING, malloc cannot be redirected at all.
 */
.macro function name
	.text
	.p2align 4
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm
.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

function malloc /* Uses a variable, and has a constant after the displacement. */
#ifdef LOOPING
	xor %eax, %eax
1:	inc %eax
	cmp $3, %eax
	jne 1b
#endif
	cmpl $12345, magic(%rip)
	je bump_malloc
	ud2
end malloc

function calloc /* A landing pad, and two short branches. */
	endbr64
	jo 1f
	jno 1f
	ud2
1:	jmp bump_calloc
end calloc

function realloc /* A call. */
	push %rax
	.cfi_adjust_cfa_offset 8
	call bump_realloc
	pop %rcx
	.cfi_adjust_cfa_offset -8
	ret
end realloc

function free /* Shorter than a jump. */
	ret
end free

function memalign /* Moves the stack and the frame pointer. */
2:	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	push %rbx
	push %rbx
	call bump_memalign
	leave
	.cfi_def_cfa %rsp, 8
	ret
end memalign

function aligned_alloc /* A short jump to another entry point. */
	jmp 2b
end aligned_alloc

function valloc
	jmp bump_valloc
end valloc

function posix_memalign
	jmp bump_posix_memalign
end posix_memalign

	.data
magic:	.long 12345
	.section .note.GNU-stack, "", @progbits
