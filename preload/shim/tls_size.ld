/*
 * Pads the shim's thread-local block to a multiple of 64 bytes. The loader rounds the whole static
 * TLS area up to that, and what the rounding adds is room for the program's plugins. A block of any
 * other size would change how much that is.
 */
SECTIONS {
	.tbss : {
		*(.tbss .tbss.*)
		. = ALIGN(. + ALIGN(SIZEOF(.tdata), ALIGNOF(.tbss)), 64) -
		    ALIGN(SIZEOF(.tdata), ALIGNOF(.tbss));
	}
} INSERT AFTER .tdata;
