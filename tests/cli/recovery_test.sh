#!/bin/bash
# Tasks, workers, inputs and readers that fail while the master lives.
# shellcheck disable=SC2031  # each case runs inside the subshell that sets these
. "$(dirname "$0")/mishaps.sh"

# expect_recovery MISHAP [OPTION...]: it strikes once, and changes nothing.
expect_recovery() {
    lines a "$1 1" b a >in
    run "${JOB[@]}" in --stats stats "${@:2}"
    counted in | expect_output
    expect_equal 4 "$(figure stats counters lines)"
}

expect_one_line() {
    expect_equal 1 "$(wc -l <"$STDERR")"
}

test_a_task_that_crashes_exits_or_asks_for_a_retry_runs_again() {
    for mishap in crash exit retry; do
        expect_recovery $mishap
    done
    expect_recovery retry --on threads
}

test_a_worker_that_dies_is_replaced() {
    expect_recovery kill-worker
}

test_a_task_that_hangs_or_is_stopped_runs_again() {
    expect_recovery hang --workers 1 --task-timeout 1
    expect_all_dead
    expect_recovery stop --workers 1 --task-timeout 1
}

test_a_silent_worker_is_replaced() {
    expect_recovery stop-worker --task-timeout 1
}

test_the_last_crash_is_told_with_its_task_record_signal_and_stderr() {
    { lines a; printf 'b\ncrash\n%-91s\n' c; } >in
    echo old >out
    run_with_status 1 "${JOB[@]}" in -o out --attempts 3
    expect_message 'map task 1 (in, bytes 100 to 200) failed 3 times: in, offset 102: killed by signal 6' \
        --skip-bad-records
    expect_equal 'last words' "$(tail -n 1 "$STDERR")"
    expect_attempts 3 'map 1'
    expect_file out old
}

test_an_exit_a_retry_and_a_lost_worker_are_told_too() {
    lines exit >in
    expect_failure 1 'failed 4 times: in, offset 0: exited with status 0' "${JOB[@]}" in
    lines retry >in
    expect_failure 1 'map task 0 (in, bytes 0 to 100) failed 4 times: told to retry' "${JOB[@]}" in
    lines kill-worker >in
    expect_failure 1 'map task 0 (in, bytes 0 to 100) failed 4 times: killed by signal 9' "${JOB[@]}" in
}

test_a_hang_is_told_with_its_record_and_stderr() {
    lines hang >in
    run_with_status 1 "${JOB[@]}" in --attempts 1 --task-timeout 1
    expect_message 'map task 0 (in, bytes 0 to 100) hangs: in, offset 0: no progress in 1 s' \
        'the end of its stderr'
    expect_equal 'going to sleep' "$(tail -n 1 "$STDERR")"
}

test_a_hung_thread_fails_the_job_which_cleans_up() {
    lines a hang >in
    # The thread is left with all that it holds.
    ASAN_OPTIONS+=:detect_leaks=0 expect_failure 1 'map task 1 (in, bytes 100 to 200) hangs' \
        "${JOB[@]}" in --on threads --workers 1 --task-timeout 1 -O out
    expect_equal 'in log waiting' "$(shopt -s dotglob && echo *)"
}

test_quern_fail_is_not_retried() {
    lines a fail >in
    expect_failure 1 'quern: in:2: told to fail' "${JOB[@]}" in --workers 1
    expect_attempts 1 'map 1'
}

test_errors_come_in_input_order() {
    for later in fail crash; do
        { printf 'gate\nfail\n%-89s\n' ''; lines $later; } >in
        rm -f log waiting
        start_at_gate "${JOB[@]}" in --attempts 1
        wait_until grep -q '^map 1 ' log
        wait_until has_state "$(awk '$2 == 1 { print $3 }' log)" Z
        rm shut
        finish 1
        expect_message 'quern: in:2: told to fail'
    done
}

test_a_straggler_loses_to_its_backup_and_counts_once() {
    touch shut
    lines a b c 'gate 1' d >in
    run "${JOB[@]}" in --backups --stats stats --set side=1 --side-output side=side
    counted in | expect_output
    expect_same in side
    expect_equal 5 "$(figure stats counters lines)"
    (($(figure stats attempts backups) > 0)) || fail "no backup was started"
    expect_all_dead
}

test_slow_code_that_is_not_pure_runs_once() {
    lines a b c 'gate 1' d >in
    start_at_gate "${JOB[@]}" in
    sleep 0.5 # ten times what a backup waits for
    rm shut
    finish 0
    expect_attempts 5 map
}

test_a_pure_job_has_backups_unasked() {
    cat >job.c <<'END'
#include <quern.h>
#include <sys/stat.h>
#include <unistd.h>
static void map(quern_task *task, quern_bytes line)
{
    if (line.data[0] == '6' && mkdir("first", 0700) == 0)
        sleep(60);
    quern_emit_int(task, line, 1);
}
QUERN_JOB(.map = map, .fold = &quern_sum, .pure = true);
END
    seq 6 >in
    run quern run job.c in --split-size 2 --workers 2 --stats stats
    (($(figure stats attempts backups) > 0)) || fail "no backup was started"
}

test_with_one_attempt_no_task_runs_twice() {
    lines a b c 'gate 1' d >in
    start_at_gate "${JOB[@]}" in --attempts 1 --backups
    sleep 0.5 # ten times what a backup waits for
    rm shut
    finish 0
    expect_attempts 5 map

    for mishap in crash kill-worker; do
        lines "$mishap 1" >in
        rm log
        expect_failure 1 'map task 0 (in, bytes 0 to 100) failed: ' \
            "${JOB[@]}" in --attempts 1 --skip-bad-records 1
        expect_attempts 1 map
    done
}

test_records_that_crash_are_skipped_counted_and_listed() {
    printf '%s\n' a crash b exit crash 'crash 0' >one
    printf '%s\n' crash c >two
    run quern run "$MISHAP" one two --skip-bad-records 4 --stats stats
    expect_output $'a\t1' $'b\t1' $'c\t1' $'crash 0\t1'
    expect_message 'skipped one:2: ' 'skipped one:4: ' 'skipped one:5: ' 'skipped two:1: ' \
        'skipped 4 bad records'
    expect_equal 4 "$(figure stats engine skipped_records)"
    expect_failure 1 'one more than --skip-bad-records allows' \
        quern run "$MISHAP" one two --skip-bad-records 3
    lines crash a crash >in
    expect_failure 1 'in:3: map crashes or hangs on this record (one more than' \
        "${JOB[@]}" in --skip-bad-records 1
}

test_a_record_that_hangs_is_skipped() {
    printf '%s\n' a hang b >in
    run "${JOB[@]}" in --skip-bad-records 1 --task-timeout 1
    expect_output $'a\t1' $'b\t1'
    expect_message 'skipped in:2: '
}

test_a_record_that_crashes_by_chance_is_not_skipped() {
    expect_recovery crash --skip-bad-records 5
}

test_printf_harms_neither_the_protocol_nor_the_result() {
    lines print a >in
    run "${JOB[@]}" in --attempts 1
    counted in | expect_output
    expect_file "$STDERR" chatter
}

test_a_full_disk_is_one_line() {
    seq 100000 >in
    echo old >out
    for workers in threads processes; do
        expect_failure 1 'File too large' prlimit --fsize=65536 quern sort in -o out --on $workers
        expect_one_line
        ! grep -q task "$STDERR" || fail "a task is blamed"
        expect_file out old
    done
    expect_failure 1 'No space left on device' quern sort in -o /dev/full
    expect_one_line
}

test_an_unreadable_file_is_one_line() {
    echo a | tee fine >secret
    chmod 0 secret
    as_user=()
    ((EUID != 0)) || as_user=(setpriv '--bounding-set=-dac_override,-dac_read_search')
    run_with_status 1 "${as_user[@]}" quern sort fine secret
    expect_file "$STDERR" 'quern: secret: Permission denied'
}

# change_input COMMAND...: runs it while a job is in the first of the input's three lines.
change_input() {
    lines gate a b >in
    rm -f waiting
    start_at_gate "${JOB[@]}" in --workers 1 -o out
    "$@"
    rm shut
}

test_an_input_that_shrinks_or_is_replaced_is_an_error() {
    change_input truncate --size 250 in
    finish 1
    expect_file "$STDERR" 'quern: in: the file shrank while the job ran'
    lines gate c d >other
    change_input mv other in
    finish 1
    expect_file "$STDERR" 'quern: in: the file was replaced while the job ran'
    expect_missing out
}

test_an_input_that_is_overwritten_with_more_is_an_error() {
    for line in 2 100; do
        { lines gate && lines {2..100}; } >in
        { sed "${line}s/ /x/" in && lines more; } >other
        rm -f waiting
        start_at_gate "${JOB[@]}" in --workers 1
        cp other in
        rm shut
        finish 1
        expect_file "$STDERR" 'quern: in: the file was rewritten while the job ran'
    done
}

# As on MooseFS, where a file that was just written has different times on different machines.
test_a_time_in_whole_seconds_may_move_a_little() {
    for shift in '1 0' '3 1'; do
        lines gate a b >in
        touch --date @1700000000 in
        rm -f waiting
        start_at_gate "${JOB[@]}" in --workers 1
        touch --date "@170000000${shift% *}" in
        rm shut
        finish "${shift#* }"
    done
}

test_an_input_that_grows_is_read_as_planned() {
    change_input eval 'cp in planned; lines more >>in'
    finish 0
    counted planned | expect_file out
}

test_a_damaged_chunk_of_a_stream_is_never_mapped() {
    lines gate unharmed >in
    start_at_gate "${JOB[@]}" --workers 1 <in
    wait_until grep -rq unharmed "$TMPDIR"
    grep -rl unharmed "$TMPDIR" | xargs sed -i s/unharmed/tampered/
    rm shut
    finish 1
    expect_message 'standard input: work file' 'is damaged'
}

test_nothing_outlives_a_killed_master_and_a_later_job_sweeps_its_scratch() {
    lines spawn spawn >in
    start "${JOB[@]}" in -o out
    wait_until awk 'END { exit NR < 4 }' waiting
    kill -KILL "$master"
    finish 137
    expect_all_dead
    expect_missing out
    [[ -n $(ls "$TMPDIR") ]] || fail "there was no scratch to sweep"
    run quern sort in
}

test_a_child_that_leaves_its_group_does_not_outlive_the_master() {
    lines 'stray 1' >in
    run "${JOB[@]}" in
    expect_all_dead

    lines stray gate >in
    rm waiting
    start_at_gate "${JOB[@]}" in --work work
    wait_until awk 'END { exit NR < 2 }' waiting
    worker=$(awk '$1 == "gate" { print $4; exit }' waiting)
    kill -STOP "$worker"
    wait_until has_state "$worker" T
    kill -KILL "$master"
    finish 137
    expect_all_dead
}

test_a_signal_ends_the_job_cleanly() {
    lines a gate >in
    for signal in INT TERM HUP; do
        for workers in threads processes; do
            rm -f waiting
            start_at_gate "${JOB[@]}" in -O out --on $workers
            kill -$signal "$master"
            finish $((128 + $(kill -l $signal)))
            expect_no_message
            expect_equal 'in log shut waiting' "$(shopt -s dotglob && echo *)"
        done
    done
}

test_a_signal_ends_a_job_that_waits_for_a_pipe() {
    mkfifo silent unread
    exec 3<>silent 4<>unread
    seq 1000000 >in
    start quern sort silent --work work
    wait_until test -e work/quern-work/journal
    kill -INT "$master"
    finish 130
    start quern sort in -o unread
    read -r -u 4
    kill -INT "$master"
    finish 130
}

test_a_stopped_master_is_no_timeout() {
    lines gate a >in
    start_at_gate "${JOB[@]}" in --task-timeout 2 --attempts 1
    kill -STOP "$master"
    sleep 2.5
    kill -CONT "$master"
    rm shut
    finish 0
    counted in | expect_output
}

test_a_blocked_pipe_is_no_timeout() {
    seq 1000000 1300000 >in
    quern sort in --on processes --task-timeout 2 --attempts 1 | { sleep 2.5 && cat; } >out
    expect_same in out
}

test_a_closed_pipe_ends_the_job_quietly() {
    yes | quern run "$MISHAP" --set shape=copy 2>"$STDERR" | head -n 1 >out
    expect_equal 0 "${PIPESTATUS[1]}"
    expect_no_message
    expect_file out $'y\t1'
}

run_tests "$@"
