/*
 * Symbol versions. A hook that is exported without one takes the calls to every version of its
 * name. That is wrong where glibc's versions behave differently, so there each gets its own hook.
 */
#pragma once

/* The version of the functions that glibc has always had on this processor. */
#if defined(__x86_64__)
#define HT_FIRST_VERSION "GLIBC_2.2.5"
#elif defined(__arm__)
#define HT_FIRST_VERSION "GLIBC_2.4"
#elif defined(__aarch64__)
#define HT_FIRST_VERSION "GLIBC_2.17"
#endif

/* Before this version, posix_spawn and posix_spawnp gave a file of unknown format to the shell. */
#if defined(__x86_64__) || defined(__arm__)
#define HT_SPAWN_VERSION "GLIBC_2.15"
#endif

/* Exports a function, which is marked HT_EXPORT and has a name in ht_, as "name@version". */
#if __has_attribute(symver)
#define HT_EXPORT_VERSION(function, symbol) \
	extern __typeof__(function) function __attribute__((symver(symbol)))
#else
#define HT_EXPORT_VERSION(function, symbol) __asm__(".symver " #function ", " symbol)
#endif

/*
 * Exports it in place of glibc's first version of `name`. The loader binds calls to it, but dlsym
 * passes over it, since dlsym takes only default versions.
 */
#ifdef HT_FIRST_VERSION
#define HT_EXPORT_FOR_CALLS(function, name) HT_EXPORT_VERSION(function, #name "@" HT_FIRST_VERSION)
#else
#define HT_EXPORT_FOR_CALLS(function, name) \
	HT_EXPORT __typeof__(name) name __attribute__((alias(#function)))
#endif
