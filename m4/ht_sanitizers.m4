# Handles --enable-sanitizers: sets SANITIZER_CFLAGS, SANITIZER_LDFLAGS and the conditionals
# SANITIZERS and THREAD_SANITIZER.
AC_DEFUN([HT_SANITIZERS], [
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers],
	[for testing: build everything but the preloaded libraries with ASan and UBSan, or with
	"thread" as the value, with TSan])])
AS_IF([test "${enable_sanitizers:-no}" != no], [
	SANITIZER_CFLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all'
	AS_IF([test "$enable_sanitizers" = thread], [SANITIZER_CFLAGS=-fsanitize=thread])
	SANITIZER_CFLAGS="$SANITIZER_CFLAGS -fno-omit-frame-pointer"
	# Kernels that randomize 32 bits of an address may load a position-independent program
	# where older versions of ASan keep their heap.
	SANITIZER_LDFLAGS=-no-pie
	ht_saved_cflags=$CFLAGS
	# As shared libraries, GCC's two runtimes each have their own log, and UBSan's ignores
	# log_path. Clang links them statically anyway, and does not know these flags.
	ht_flag='-static-libasan -static-libubsan'
	CFLAGS="$ht_saved_cflags $SANITIZER_CFLAGS $ht_flag"
	AC_LINK_IFELSE([AC_LANG_PROGRAM()], [SANITIZER_LDFLAGS="$SANITIZER_LDFLAGS $ht_flag"])
	CFLAGS="$ht_saved_cflags $SANITIZER_CFLAGS $SANITIZER_LDFLAGS"
	AC_LINK_IFELSE([AC_LANG_PROGRAM()], [],
		[AC_MSG_ERROR([$CC cannot link with the sanitizers: install their runtime libraries])])
	CFLAGS=$ht_saved_cflags
])
AC_SUBST([SANITIZER_CFLAGS])
AC_SUBST([SANITIZER_LDFLAGS])
AM_CONDITIONAL([SANITIZERS], [test -n "$SANITIZER_CFLAGS"])
AM_CONDITIONAL([THREAD_SANITIZER], [test "$enable_sanitizers" = thread])
])
