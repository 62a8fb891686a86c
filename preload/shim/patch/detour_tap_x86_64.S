/* Saves four arguments in the struct ht_detour that the thunk has put in r11, and jumps on. */
#include "preload/shim/base/asm_x86_64.inc"

	.hidden ht_detour_tap
function ht_detour_tap
	mov %rdi, 2 * 8(%r11)
	mov %rsi, 3 * 8(%r11)
	mov %rdx, 4 * 8(%r11)
	mov %rcx, 5 * 8(%r11)
	jmp *8(%r11)
end ht_detour_tap
