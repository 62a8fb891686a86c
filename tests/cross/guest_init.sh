#!/busybox sh
# shellcheck shell=dash
# The first process of the system that emulate.py starts. The root file system stays in memory,
# and Debian's programs come from the host. If a step fails, the kernel halts.
set -eu

# usage: share TAG DIRECTORY OPTIONS
share() {
	/busybox mkdir -p "$2"
	/busybox mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

/busybox mkdir -p /dev /proc /sys /root /run /tmp /etc /var/tmp
/busybox chmod 1777 /tmp /var/tmp
/busybox mount -t devtmpfs none /dev
/busybox mount -t proc none /proc
/busybox mount -t sysfs none /sys
for module in /modules/*; do
	/busybox insmod "$module"
done
/busybox mkdir /dev/pts /dev/shm
/busybox mount -t devpts none /dev/pts
/busybox mount -t tmpfs none /dev/shm
/busybox ln -s /proc/self/fd /dev/fd
/busybox ln -s fd/0 /dev/stdin
/busybox ln -s fd/1 /dev/stdout
/busybox ln -s fd/2 /dev/stderr
/busybox ln -s usr/bin usr/lib usr/sbin /

share usr /usr ro,cache=loose
share etc /etc ro,cache=loose
share bytecode /bytecode cache=loose
share scratch /host cache=none
while read -r tag path; do
	share "$tag" "$path" ro,cache=loose
done </shares

until /busybox ln -s /dev/vport*p1 /dev/output && /busybox ln -s /dev/vport*p2 /dev/control &&
	[ -e /dev/output ] && [ -e /dev/control ]; do
	/busybox rm -f /dev/output /dev/control
	/busybox sleep 0.1
done

status=0
/bin/sh /command </dev/null >/dev/output 2>&1 || status=$?
/busybox sync
echo "$status" >/dev/control
/busybox poweroff -f
