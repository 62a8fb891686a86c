#!/bin/sh
# usage: tests/cross/check_arm64.sh short|full [OPTIONS FOR emulate.py]
# Runs those of the usual tests that need nothing but C and C++ in an emulated arm64 system.
# Run `tests/cross/build.sh arm64 build/cross/arm64` first.
set -eu
cross=$(dirname "$0")
extent=$1
shift
attach=tests/attach/test_attach.py
verified=tests/unwinding/test_verified_programs.py
processes=tests/tracing/test_processes.py

case $extent in
short)
	exec "$cross/emulate.py" "$@" pytest -q \
		"$verified::test_churn[-O2]" "$verified::test_churn[-mbranch-protection=standard]" \
		"$verified::test_exceptions[-mbranch-protection=standard]" $verified::test_sqlite \
		'tests/unwinding/test_odd_frames.py::test_random_stacks_are_exact[kinds0-flags1]' \
		'tests/tracing/test_stacks.py::test_those_rules_agree_with_libunwind[signal_handler]' \
		tests/memory/test_mappings.py::test_arenas_and_stacks_are_charged_to_their_creators \
		'tests/tracing/test_cases.py::test_case[vfork_spawn]' \
		'tests/tracing/test_endings.py::test_killed_at_a_random_moment[0]' \
		$processes::test_exec_hands_the_name_on_and_rotates_once \
		"$processes::test_a_followed_child_releases_inherited_blocks[fork]" \
		tests/tracing/test_sampling.py::test_blocks_far_above_the_interval_are_exact \
		$attach::test_old_and_new_threads_have_records_and_true_stacks \
		"$attach::test_interrupted_thread_notices_nothing[epoll]" \
		"$attach::test_interrupted_thread_notices_nothing[spin]" \
		"$attach::test_unsafe_thread_is_left_alone_until_it_comes_out[handler]" \
		"$attach::test_signal_that_comes_meanwhile_ends_the_wait[sleep]" \
		"$attach::test_launcher_killed_at_each_step[marked_sleep]"
	;;
full)
	# The deselected tests record more calls than the emulated Python can read in time.
	rounds=$attach::test_rounds_count_exactly_and_leave_nothing_behind
	exec "$cross/emulate.py" "$@" pytest -q -k 'not cargo and not rust' \
		--deselect "${rounds}[8]" --deselect "${rounds}[3 loading]" \
		--deselect tests/long_runs/test_zoom.py::test_zooms_into_busy_threads_miss_no_release \
		tests/tracing/test_cases.py tests/tracing/test_endings.py $processes \
		tests/tracing/test_sampling.py tests/attach tests/long_runs/test_zoom.py \
		$verified tests/unwinding/test_odd_frames.py tests/unwinding/test_reloaded_frames.py \
		tests/tracing/test_stacks.py tests/memory/test_mappings.py
	;;
*)
	echo "usage: $0 short|full [OPTIONS FOR emulate.py]" >&2
	exit 2
	;;
esac
