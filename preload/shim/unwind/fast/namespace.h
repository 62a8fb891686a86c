/*
 * Loads a library into a linker namespace of its own, at no cost to the program's static TLS.
 *
 * A new namespace gets a second C library, whose thread-local variables must lie at a fixed
 * distance from each thread's descriptor. The loader takes such room from a small reserve, which
 * the program's plugins may need to the last byte. So the second C library is given a part of the
 * shim's own thread-local block instead: the loader's mark of how much room is in use is moved
 * there for that one load. On arm64 this picture is mirrored.
 *
 *     | reserve        | libc | shim, with `lent_room` | program | thread descriptor
 *                      ^ the mark                   ^ the mark during the load
 */
#pragma once

/* As dlmopen(LM_ID_NEWLM, path, RTLD_NOW). Call within the shim's scope. */
void *ht_open_in_new_namespace(const char *path);
