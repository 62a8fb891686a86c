#!/bin/sh
# usage: tests/cross/build.sh DEBIAN-ARCHITECTURE DIRECTORY
# Cross-builds heaptrace into DIRECTORY/installed. The libraries are unpacked from Debian's
# packages into DIRECTORY/root.
set -eu
architecture=$1
mkdir -p "$2"
directory=$(realpath "$2")
source=$(realpath "$(dirname "$0")/../..")
root=$directory/root
triplet=$(dpkg-architecture -a "$architecture" -q DEB_HOST_GNU_TYPE 2>/dev/null)
multiarch=$(dpkg-architecture -a "$architecture" -q DEB_HOST_MULTIARCH 2>/dev/null)

LIBRARIES='libc6-dev libdeflate-dev libdw-dev libelf-dev libiberty-dev liblzma-dev libstdc++6
	libncurses-dev libunwind-dev libzstd-dev zlib1g-dev'

# shellcheck disable=SC2086 # A list.
"$source/tests/cross/unpack.sh" "$architecture" '' "$root" $LIBRARIES
mkdir -p "$directory/build"
cd "$directory/build"
[ -f Makefile ] || PKG_CONFIG_SYSROOT_DIR=$root \
	PKG_CONFIG_LIBDIR=$root/usr/lib/$multiarch/pkgconfig "$source/configure" --quiet \
	--host="$triplet" --prefix="$directory/installed" --enable-werror PKG_CONFIG=pkg-config \
	CC="$triplet-gcc --sysroot=$root" \
	LDFLAGS="-Wl,-rpath-link,$root/lib/$multiarch:$root/usr/lib/$multiarch"
make -s -j "$(nproc)"
make -s install >/dev/null
