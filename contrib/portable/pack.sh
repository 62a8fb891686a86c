#!/bin/sh
# usage: pack.sh NAME SOURCE-TARBALL
# Turns an installation into NAME.tar.gz, with the libraries that it needs beyond glibc. `make
# portable` runs this, with STAGE set to the DESTDIR of that installation, and with PREFIX,
# HELPERDIR, CC and LINK_FLAGS as configured. It runs nothing that was built, so cross builds work.
#
# The libraries go beside the helpers, unchanged. Our programs and the unwinder find them by
# DT_RPATH, which unlike DT_RUNPATH also serves the libraries' own needs. The shim gets no search
# path, and the unwinder has a linker namespace of its own, so the traced program never sees them.
set -eu
export LC_ALL=C
NEWEST_GLIBC=2.34
name=$1 source_tarball=$2
tree=$STAGE$PREFIX
bundle=$STAGE$HELPERDIR
licences=$tree/share/doc/heaptrace/licenses
here=$(dirname "$0")

fail() {
	echo "cannot make $name.tar.gz: $*" >&2
	exit 1
}

elf_files() {
	find "$tree" -type f | sort | while read -r file; do
		[ "$(head -c 4 "$file" | tr -d '\0')" != "$(printf '\177ELF')" ] || echo "$file"
	done
}

needed_beyond_glibc() {
	readelf -dW "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
		grep -vE '^(ld-linux.*|lib(c|m|dl|pthread|rt))\.so\.[0-9]+$' || true
}

# Besides the numbered versions there are names such as GLIBC_ABI_DT_RELR, which all came later.
versions_too_new() {
	readelf -VW "$1" | sed -n '/^Version needs/,$s/.*Name: GLIBC_\([^ ]*\).*/\1/p' |
		{ cat && echo $NEWEST_GLIBC; } | sort -uV | sed "0,/^$NEWEST_GLIBC\$/d"
}

# Prints the file that the linker would take.
find_library() {
	for flag in $LINK_FLAGS; do
		if [ "$flag" != "${flag#-L}" ] && [ -e "${flag#-L}/$1" ]; then
			realpath "${flag#-L}/$1"
			return
		fi
	done
	found=$($CC -print-file-name="$1")
	[ "$found" != "$1" ] || fail "the compiler does not find $1"
	realpath "$found"
}

query() {
	dpkg-query --admindir="$sysroot/var/lib/dpkg" "$@"
}

# dpkg may know a file in /usr/lib as one in /lib.
package_of() {
	path=${1#"$sysroot"}
	owner=$(query -S "$path" 2>/dev/null || query -S "${path#/usr}" 2>/dev/null) ||
		fail "$1 is from no Debian package, so its licence and its source are unknown"
	echo "${owner%%: *}"
}

# usage: credit LABEL FILE
credit() {
	package=$(package_of "$2")
	notice=$licences/${package%:*}.txt
	cp "$sysroot/usr/share/doc/${package%:*}/copyright" "$notice"
	# The notices leave out the common licences, and version 3 of the LGPL only amends the GPL.
	grep -oE 'common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$notice" |
		sed -E 's|.*/||; /^LGPL(-3)?$/a GPL-3' | while read -r text; do
		[ ! -e "/usr/share/common-licenses/$text" ] ||
			cp "/usr/share/common-licenses/$text" "$licences/$text.txt"
	done
	# shellcheck disable=SC2016 # dpkg-query expands it.
	printf '%-24s %-24s %s\n' "$1" "${notice##*/}" \
		"$(query -W -f '${source:Package}=${source:Version}' "$package")" >>"$licences/README"
}

bundle_needs_of() {
	for soname in $(needed_beyond_glibc "$1"); do
		[ ! -e "$bundle/$soname" ] || continue
		original=$(find_library "$soname")
		install -m 644 "$original" "$bundle/$soname"
		credit "$soname" "$original"
		bundle_needs_of "$bundle/$soname"
	done
}

check_glibc_versions() {
	excess=$(elf_files | while read -r file; do
		versions_too_new "$file" | sed "s|^|  ${file##*/} needs GLIBC_|"
	done)
	[ -z "$excess" ] || fail "these files need more than glibc $NEWEST_GLIBC;" \
		"build on an older system, such as Debian 12
$excess"
}

rm -f "$name.tar.gz"
for tool in dpkg-query patchelf readelf; do
	command -v $tool >/dev/null || fail "$tool is not installed"
done
[ -z "$(find "$STAGE" -type f ! -path "$tree/*")" ] ||
	fail "some files are configured to be installed outside $PREFIX"
[ -e "$bundle/heaptrace-unwinder.so" ] ||
	fail "on this processor libunwind would have to be loaded among the program's own libraries"
sysroot=$(echo "$CC" | sed -n 's/.*--sysroot=\([^ ]*\).*/\1/p')

find "$tree" -name '*.la' -delete
rm -rf "$tree/share/pkgconfig" # It names the prefix.
mkdir -p "$licences"
cp "$here/../../LICENSE" "$licences/heaptrace.txt"
cp "$here/README" "$tree"
cp "$source_tarball" "$licences/.."
# shellcheck disable=SC1091
system=$(. /etc/os-release && echo "$PRETTY_NAME")
sed "s|@SYSTEM@|$system|" "$here/licenses.in" >"$licences/README"

elf_files | while read -r ours; do
	[ -n "$(needed_beyond_glibc "$ours")" ] || continue
	(bundle_needs_of "$ours")
	patchelf --force-rpath --set-rpath \
		"\$ORIGIN/$(realpath --relative-to="${ours%/*}" "$bundle")" "$ours"
done
archive=$(find_library libiberty.a)
credit libiberty.a "$archive"
check_glibc_versions

tar -C "$tree" --transform="s|^\.|$name|" --sort=name --owner=0 --group=0 --mode=go-w,a+rX \
	-czf "$name.tmp" .
mv "$name.tmp" "$name.tar.gz"
echo "$name.tar.gz is ready"
