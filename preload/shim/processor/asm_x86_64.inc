/* What every x86-64 assembly file of the shim begins with. */
#include <cet.h>

.macro function name
	.text
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

/* The stack need not be executable. */
	.section .note.GNU-stack, "", @progbits
