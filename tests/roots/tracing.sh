#!/bin/sh
# usage: tests/roots/run.sh SUITE DIRECTORY tests/roots/tracing.sh
# Builds heaptrace and runs the tests that depend most on glibc, libunwind and the compiler. It
# installs only what those need, and so is much quicker than ./bootstrap check.
set -eu
cd "$(dirname "$0")/../.."

PACKAGES='
	cargo clang default-jdk-headless g++ git heaptrack libc6-dbg libclang-rt-dev
	libgoogle-perftools-dev libjemalloc-dev libmimalloc-dev librust-rayon-dev nodejs perl
	python3-pytest sqlite3 valgrind zstd'

./bootstrap ensure "$PACKAGES"
./bootstrap build --enable-werror CFLAGS='-O2 -g1'
tests=$(echo tests/tracing/test_*.py tests/attach/test_*.py tests/unwinding/test_*.py \
	tests/memory/test_*.py tests/leaks/test_runtime_blocks.py)
# None of them uses the test programs that make would build.
VERBOSE=1 make -s -C build -j "$(nproc)" check TESTS="$tests" check_PROGRAMS=
