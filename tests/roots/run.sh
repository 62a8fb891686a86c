#!/bin/sh
# usage: tests/roots/run.sh SUITE DIRECTORY COMMAND...
# Runs the command in a bare root of that Debian suite, such as trixie, which is made in DIRECTORY
# unless it is there already. The command starts in /heaptrace, a copy of the checkout that is
# renewed each time, apart from what was built in it. Needs debootstrap, git and root's rights.
set -eu
if [ $# -lt 3 ]; then
	echo "usage: $0 SUITE DIRECTORY COMMAND..." >&2
	exit 2
fi
[ "$(id -u)" = 0 ] || exec sudo --preserve-env=http_proxy,https_proxy,no_proxy "$0" "$@"
suite=$1
root=$(realpath -m "$2")
shift 2
source=$(realpath "$(dirname "$0")/../..")

fail() {
	echo "$0: $*" >&2
	exit 1
}

# Whatever the command mounts or starts ends with it.
isolated() {
	unshare --mount --pid --fork --kill-child "$@"
}

# The mirror that this machine uses. If it has none of Debian's, debootstrap knows the public one.
mirror() {
	# shellcheck disable=SC2016 # apt expands it.
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
}

make_root() (
	[ -z "$(ls -A "$root" 2>/dev/null)" ] || fail "$root is not empty, and is no finished root"
	mkdir -p "$root"
	eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
	export http_proxy https_proxy
	echo "Making a root of Debian $suite in $root"
	# shellcheck disable=SC2046 # No word if there is no mirror.
	log=$(isolated --mount-proc debootstrap --variant=minbase "$suite" "$root" $(mirror) 2>&1) ||
		fail "$log"
	apt-config dump | grep -E '^Acquire::(https?::|Check-|Retries|Languages)' |
		grep -v ' "";$' >"$root/etc/apt/apt.conf.d/50from-host" || true
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/no-sync"
	# Packages must not start their servers, since the network is this machine's.
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
	mkdir "$root/heaptrace"
	: >"$root/heaptrace.files"
	echo "$suite" >"$root/heaptrace.suite"
)

# The files keep their times, so make builds only what has changed.
copy_checkout() (
	files=$(git -C "$source" ls-files --cached --others --exclude-standard)
	mkdir -p "$root/heaptrace"
	cd "$root/heaptrace"
	rm -f configure Makefile.in # The copy has no .git, so bootstrap would take these as they are.
	echo "$files" | grep -vxFf - ../heaptrace.files | xargs -rd '\n' rm -f --
	echo "$files" >../heaptrace.files
	tar -C "$source" -c --ignore-failed-read -T "$root/heaptrace.files" | tar -x --no-same-owner
)

[ -e "$root/heaptrace.suite" ] || make_root
[ "$(cat "$root/heaptrace.suite")" = "$suite" ] || fail "$root holds another suite than $suite"
cp --remove-destination /etc/hosts /etc/resolv.conf "$root/etc"
copy_checkout

# The kernel refuses user namespaces after chroot, and some tests need them; hence pivot_root.
# The kernel's settings are read-only, since packages would apply theirs to the whole machine.
# The shell stays as process 1, to reap orphans.
# shellcheck disable=SC2016
isolated env -i HOME=/root LANG=C.UTF-8 TERM="${TERM:-dumb}" PATH=/usr/sbin:/usr/bin:/sbin:/bin \
	${http_proxy:+"http_proxy=$http_proxy"} ${https_proxy:+"https_proxy=$https_proxy"} \
	${no_proxy:+"no_proxy=$no_proxy"} container=heaptrace sh -euc '
	mount --bind "$1" "$1"
	cd "$1"
	shift
	mount -t proc proc proc
	mount --bind -o ro proc/sys proc/sys
	mount --bind -o ro /sys sys
	mount -t devpts -o ptmxmode=666 devpts dev/pts
	mount -t tmpfs tmpfs dev/shm
	pivot_root . mnt
	umount --lazy /mnt
	cd /heaptrace
	"$@"
	exit' sh "$root" "$@"
