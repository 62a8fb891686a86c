/*
 * Other libraries, such as libfaketime and the sanitizers, replace functions of the C library that
 * the shim calls. They are not ready for calls made before their constructors or from inside
 * malloc.
 */
#pragma once

/*
 * Binds the shim's own imports straight to the C library. Call within the shim's scope, once the C
 * library is initialized.
 */
void ht_bypass_interposers(void);
