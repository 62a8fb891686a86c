/*
 * Other libraries, such as libfaketime and the sanitizers, replace functions of the C library that
 * the shim calls. They are not ready for calls made before their constructors or from inside
 * malloc.
 */
#pragma once

/*
 * Binds the shim's own imports straight to the C library. Call it before anything else. It reads
 * the symbol tables itself, since even dlsym and strcmp may be another library's.
 */
void ht_bypass_interposers(void);
