ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -include $(top_builddir)/config.h -I$(top_srcdir)
# ASan replaces malloc, so code that runs inside a traced program is never built with it.
UNSANITIZED_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS)
AM_CFLAGS = $(UNSANITIZED_CFLAGS) $(SANITIZER_CFLAGS)

# The shim finds its helpers relative to itself, so an installed tree can be moved.
helperdir = $(pkglibdir)

bin_PROGRAMS =
helper_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
helper_LTLIBRARIES =
noinst_LIBRARIES =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md bootstrap
TESTS =

include common/base/Makemodule.am
include common/proc/Makemodule.am
include common/format/Makemodule.am
include common/symbols/Makemodule.am
include common/symbols/elf/Makemodule.am
include common/symbols/dwarf/Makemodule.am
include common/symbols/code/Makemodule.am
include preload/protocol/Makemodule.am
include preload/shim/Makemodule.am
include preload/writer/Makemodule.am
include preload/launcher/Makemodule.am
include preload/launcher/attach/Makemodule.am
include analyzer/Makemodule.am
include analyzer/base/Makemodule.am
include analyzer/read/Makemodule.am
include analyzer/rewrite/Makemodule.am
include analyzer/report/html/Makemodule.am
include analyzer/live/Makemodule.am
include include/Makemodule.am
include man/Makemodule.am
include contrib/Makemodule.am
include tests/Makemodule.am
include tests/lib/Makemodule.am
include tests/unit/analyzer/Makemodule.am
include tests/unit/base/Makemodule.am
include tests/unit/proc/Makemodule.am
include tests/unit/format/Makemodule.am
include tests/unit/shim/Makemodule.am
include tests/unit/symbols/Makemodule.am
include tests/unit/writer/Makemodule.am
include tests/symbols/Makemodule.am
include tests/generated/Makemodule.am
include tests/bootstrap/Makemodule.am
include tests/launcher/Makemodule.am
include tests/leaks/Makemodule.am
include tests/scan/Makemodule.am
include tests/attach/Makemodule.am
include tests/long_runs/Makemodule.am
include tests/cross/Makemodule.am
include tests/roots/Makemodule.am
include tests/tracing/Makemodule.am
include tests/disruption/Makemodule.am
include tests/html/Makemodule.am
include tests/analyzer/Makemodule.am
include tests/allocators/Makemodule.am
include tests/memory/Makemodule.am
include tests/neighbours/Makemodule.am
include tests/ordering/Makemodule.am
include tests/portable/Makemodule.am
include tests/unwinding/Makemodule.am
include tests/sandboxes/Makemodule.am
include tests/sanitizers/Makemodule.am
