#!/bin/bash
# Folders that killed jobs leave, and file systems whose locks are missing or reach only one host.
# strace stands in for those file systems: it makes flock fail, or succeed without locking.
. "$(dirname "$0")/lib.sh"

set_up() {
    mkdir o
    printf '%s\n' b a >in
}

# spoiling CALL:HOW COMMAND...
spoiling() {
    # The leak check cannot run under strace.
    # shellcheck disable=SC2031
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 \
        strace -f -o /dev/null -e trace="${1%%:*}" -e inject="$1" "${@:2}"
}

has_mark() {
    compgen -G "$1/.quern-lock" >/dev/null
}

# start_waiting CALL:HOW ARGUMENT...: sorts what is written to descriptor 9, until `finish`.
start_waiting() {
    mkfifo pipe
    spoiling "$1" quern sort "${@:2}" <pipe &
    job=$!
    exec 9>pipe
    rm pipe
}

finish() {
    cat in >&9
    exec 9>&-
    wait "$job"
}

# Makes the owner named in a mark a process of another machine.
move_to_other_host() {
    printf '%s' 'elsewhere another-boot' | cat - <(printf '%90s' '') 1<>"$1"
}

# As a job on another host leaves it when it is killed.
leave_folder() {
    mkdir -p "$1"
    echo 'elsewhere another-boot pid:[1] 1 1' >"$1/.quern-lock"
    touch "$1/run"
}

test_a_kill_while_a_folder_is_made_or_deleted_leaves_nothing_for_good() {
    local output call
    for output in '-o o/out' '--replace -O o/out'; do
        for call in flock rename,renameat,renameat2 unlink,unlinkat ftruncate; do
            # shellcheck disable=SC2086
            run_with_status 137 spoiling $call:signal=KILL quern sort in $output
            # shellcheck disable=SC2086
            run quern sort in $output
            expect_equal out "$(ls -A o)"
        done
        rm -r o/out
    done
    rm -f ../tmp/tsan.rodata.* # TSan's own, when the kill meets its unlink at the start
}

test_a_job_whose_new_folder_is_swept_makes_another() {
    spoiling flock:delay_enter=1000000:when=1 quern sort in -O o/slow &
    wait_until compgen -G 'o/.quern-*/.quern-lock*'
    run quern sort in -O o/quick
    wait $!
    expect_equal 'quick slow' "$(find o -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs)"
}

test_jobs_run_and_keep_apart_where_locks_do_not_work() {
    local how
    for how in error=ENOSYS error=EOPNOTSUPP retval=0; do
        start_waiting flock:$how -O o/first --work work
        wait_until has_mark 'o/.quern-staging-*'
        run spoiling flock:$how quern sort in -O o/second 9>&-
        expect_failure 1 'in use by another job' spoiling flock:$how quern sort in --work work
        finish
        expect_file <(cat o/first/part-*) a b
        rm -r o/first o/second
    done
}

test_a_killed_job_is_cleared_up_without_locks() {
    start_waiting flock:error=ENOLCK -O o/out --work work
    wait_until has_mark 'o/.quern-staging-*'
    kill -KILL "$(awk '{print $4}' work/quern-work/.quern-lock)"
    wait "$job" || true
    run spoiling flock:error=ENOLCK quern sort in -O o/out --work work
    expect_equal out "$(ls -A o)"
    expect_missing work/quern-work
}

test_the_live_work_of_another_host_is_neither_swept_nor_taken() {
    start_waiting flock:retval=0 -O o/first --work work
    wait_until has_mark 'o/.quern-staging-*'
    move_to_other_host o/.quern-staging-*/.quern-lock
    move_to_other_host work/quern-work/.quern-lock
    run quern sort in -O o/second
    expect_failure 1 'in use by another job, on elsewhere' quern sort in --work work
    finish
    expect_file <(cat o/first/part-*) a b
}

test_what_another_host_left_is_swept_only_after_a_week() {
    leave_folder o/.quern-staging-recent
    leave_folder o/.quern-staging-oldest
    touch -d '6 days ago' o/.quern-staging-recent/.quern-lock
    touch -d '8 days ago' o/.quern-staging-oldest/.quern-lock
    run quern sort in -o o/out
    expect_file <(ls -A o) .quern-staging-recent out
}

test_a_work_folder_is_taken_over_from_a_host_that_is_silent() {
    leave_folder work/quern-work
    run quern sort in --work work
    expect_output a b
    expect_missing work/quern-work
}

# start_gated NAME: its one task waits for the file NAME.go.
start_gated() {
    quern run --map "touch $1.waits; until [ -e $1.go ]; do sleep 0.02; done; cat" in \
        -o "o/$1" --work work 2>"$1.messages" &
    wait_until test -e "$1.waits"
}

test_a_job_whose_work_was_taken_over_while_it_was_stopped_commits_nothing() {
    start_gated first
    local first=$!
    kill -STOP $first
    wait_until grep -q 'State:.T' /proc/$first/status
    move_to_other_host work/quern-work/.quern-lock
    touch -d '8 days ago' work/quern-work/.quern-lock
    start_gated second
    kill -CONT $first
    touch first.go
    run_with_status 1 wait $first
    expect_contains first.messages 'another job has taken it over'
    touch second.go
    wait $!
    expect_equal second "$(ls -A o)"
    expect_same in o/second
}

run_tests "$@"
