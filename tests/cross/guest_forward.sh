#!/busybox sh
# shellcheck shell=dash
# Stands for a compiler or a similar tool in the emulated system, and has emulate.py run the host's.
# The host has a directory with the path of our $TMPDIR, which we see as /host. The current
# directory and those that the arguments name are copied there, and what is new is copied back.
set -eu
exec 3</command
/usr/bin/flock 3
exec 4<>/dev/control

directories=.anchor
for word in "$PWD" "$@"; do
	case $word in *"$TMPDIR"/*) ;; *) continue ;; esac
	path=$TMPDIR/${word#*"$TMPDIR"/}
	[ -d "$path" ] || path=${path%/*}
	[ ! -d "$path" ] || directories="$directories .${path#"$TMPDIR"}"
done
[ "$PWD" != "$TMPDIR" ] || directories=.

printf '%s\0' "$PWD" "${0##*/}" "$@" >/host/.request
cd "$TMPDIR"
: >.anchor # An archive must not be empty.
# shellcheck disable=SC2086 # A list.
/busybox tar -cf /host/.files $directories
echo run >&4
read -r status <&4
/busybox tar -xof /host/.files
/busybox cat /host/.stdout
/busybox cat /host/.stderr >&2
exit "$status"
