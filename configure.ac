AC_PREREQ([2.69])
AC_INIT([heaptrace], [0.1.0])
AC_CONFIG_SRCDIR([common/format/format.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Werror dist-xz tar-ustar])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_CC
AC_PROG_AWK
AM_PROG_AS
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
LT_INIT([disable-static])

HT_WARNINGS
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
HT_SANITIZERS

PKG_CHECK_MODULES([UNWIND], [libunwind-generic])
PKG_CHECK_MODULES([DW], [libdw libelf])
PKG_CHECK_MODULES([UNPACK], [libdeflate liblzma])
PKG_CHECK_MODULES([ELF], [libelf])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4.0])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([CURSES], [ncursesw])
AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
	[AC_MSG_ERROR([libiberty is missing: install libiberty-dev (Debian) or binutils-devel])])
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [break])
# Only x86-64 code is decoded, so other machines can do without Zydis. Version 3 lacks this function.
AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeInstruction],
	[AC_SUBST([ZYDIS_LIBS], [-lZydis]) AC_DEFINE([HAVE_ZYDIS], [1], [Define if Zydis 4 is there.])],
	[AS_IF([test "$host_cpu" = x86_64],
		[AC_MSG_ERROR([Zydis 4 is missing: install libzydis-dev (Debian) or zydis-devel])])])

# Only the tests need these, so their absence fails `make check` and not configure.
PKG_CHECK_MODULES([CHECK], [check], [], [CHECK_LIBS=-lcheck])
AC_ARG_VAR([PYTHON], [Python 3 with pytest, for the tests])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

# gold and mold cannot add to the default linker script. The shim then does without.
ht_saved_ldflags=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,-T,$srcdir/preload/shim/tls_size.ld"
AC_LINK_IFELSE([AC_LANG_PROGRAM([_Thread_local int probe;], [return probe;])], [ht_inserts=yes])
LDFLAGS=$ht_saved_ldflags
AM_CONDITIONAL([HAVE_LINKER_INSERT], [test "$ht_inserts" = yes])

# Some distributions pack relocations, which needs glibc 2.36 in the traced program. The flag
# against that goes among the libraries, so that it comes after the user's LDFLAGS.
LDFLAGS="$LDFLAGS -Wl,--fatal-warnings -Wl,-z,nopack-relative-relocs"
AC_LINK_IFELSE([AC_LANG_PROGRAM], [AC_SUBST([PLAIN_RELOCATIONS], [-Wl,-z,nopack-relative-relocs])])
LDFLAGS=$ht_saved_ldflags

AM_CONDITIONAL([CAN_STOP_THREADS], [test "$host_cpu" = x86_64 || test "$host_cpu" = aarch64])
AM_CONDITIONAL([FAST_WALK], [test "$host_cpu" = x86_64 || test "$host_cpu" = aarch64])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
