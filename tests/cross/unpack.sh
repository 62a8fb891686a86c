#!/bin/sh
# usage: tests/cross/unpack.sh DEBIAN-ARCHITECTURE RELEASE DIRECTORY PACKAGE...
# Unpacks Debian's packages, and those that they depend on, into DIRECTORY, unless it holds them
# already. This machine's own packages and architectures stay as they are. RELEASE is a name such
# as `trixie`, or empty for the sources of this machine. Of a kernel, only the image is unpacked.
set -eu
architecture=$1
release=$2
root=$(realpath -m "$3")
shift 3
apt=$root.apt
contents="$architecture $release $*"
[ "$(cat "$root/.contents" 2>/dev/null)" != "$contents" ] || exit 0

mirror() {
	# shellcheck disable=SC2016 # For apt to expand.
	apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$' ||
		echo http://deb.debian.org/debian/
}

rm -rf "$root" "$apt"
mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$apt/none" "$root"
: >"$apt/status"
cat >"$apt/settings" <<TEXT
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
APT::Sandbox::User "$(id -un)";
Debug::NoLocking "true";
Dir::Cache "$apt";
Dir::State "$apt";
Dir::State::status "$apt/status";
TEXT
if [ -n "$release" ]; then
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(mirror) $release main" \
		>"$apt/sources.list"
	printf 'Dir::Etc::SourceList "%s";\nDir::Etc::SourceParts "%s";\n' \
		"$apt/sources.list" "$apt/none" >>"$apt/settings"
fi

apt-get -qq -c "$apt/settings" update ||
	echo "some package lists are missing; trying with the others" >&2
case $1 in
linux-image-*)
	image=$(apt-cache -c "$apt/settings" depends "$1" | grep -om 1 'linux-image-[0-9][^ >]*')
	(cd "$apt/archives" && apt-get -qq -c "$apt/settings" download "$image")
	;;
*) apt-get -qq -c "$apt/settings" install -y --download-only --no-install-recommends "$@" ;;
esac

for name in bin lib sbin; do
	mkdir -p "$root/usr/$name"
	ln -s "usr/$name" "$root/$name"
done
# dpkg-query can then tell `make portable` where each library came from.
database=$root/var/lib/dpkg
mkdir -p "$database/info"
for package in "$apt"/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -xv --keep-directory-symlink -C "$root" >"$apt/files"
	sed 's|^\./$|/.|; s|^\.||; s|/$||' "$apt/files" \
		>"$database/info/$(dpkg-deb --field "$package" Package).list"
	dpkg-deb --field "$package" Package Version Source Architecture Maintainer Description
	printf 'Status: install ok installed\n\n'
done >"$database/status"
find "$root" -type l -lname '/*' | while read -r link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done
rm -r "$apt"
echo "$contents" >"$root/.contents"
