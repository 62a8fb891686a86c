#!/bin/sh
# usage: tests/cross/build.sh DEBIAN-ARCHITECTURE DIRECTORY
# Cross-builds heaptrace into DIRECTORY/installed. The libraries are unpacked from Debian's
# packages into DIRECTORY/root, so this machine's own packages and architectures stay as they are.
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

private_apt_get() {
	apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o Dir::State="$directory/apt" -o Dir::State::status="$directory/apt/status" \
		-o Dir::Cache="$directory/apt" -o APT::Sandbox::User="$(id -un)" \
		-o Debug::NoLocking=true "$@"
}

unpack_libraries() {
	mkdir -p "$directory/apt/lists/partial" "$directory/apt/archives/partial" "$root"
	: >"$directory/apt/status"
	private_apt_get update || echo "some package lists are missing; trying with the others" >&2
	# shellcheck disable=SC2086 # A list.
	private_apt_get install -y --download-only --no-install-recommends $LIBRARIES
	for package in "$directory"/apt/archives/*.deb; do
		dpkg-deb -x "$package" "$root"
	done
	[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
	find "$root" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$root$(readlink "$link")" "$link"
	done
	rm -r "$directory/apt"
}

if [ ! -d "$root" ] || [ -d "$directory/apt" ]; then
	unpack_libraries
fi
mkdir -p "$directory/build"
cd "$directory/build"
[ -f Makefile ] || PKG_CONFIG_SYSROOT_DIR=$root \
	PKG_CONFIG_LIBDIR=$root/usr/lib/$multiarch/pkgconfig "$source/configure" --quiet \
	--host="$triplet" --prefix="$directory/installed" --enable-werror PKG_CONFIG=pkg-config \
	CC="$triplet-gcc --sysroot=$root" \
	LDFLAGS="-Wl,-rpath-link,$root/lib/$multiarch:$root/usr/lib/$multiarch"
make -s -j "$(nproc)"
make -s install >/dev/null
