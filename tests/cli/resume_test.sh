#!/bin/bash
# A master that dies, and the same command again.
# shellcheck disable=SC2119  # expect_output reads stdin when it has no argument
. "$(dirname "$0")/mishaps.sh"

JOB+=(--workers 1 --work work)

# kill_at_gate COMMAND...: leaves the work of the tasks before the "gate" line.
kill_at_gate() {
    rm -f waiting
    start_at_gate "$@"
    kill -KILL "$master"
    finish 137
    rm shut log
}

expect_tasks_from_the_gate_on() {
    expect_equal 'map 2,map 3' "$(cut -d ' ' -f 1,2 log | paste -sd ,)"
    expect_no_message
    expect_missing work/quern-work
}

test_only_unfinished_tasks_are_done_again() {
    lines a b gate a >in
    for workers in threads processes; do
        echo old >out
        kill_at_gate "${JOB[@]}" in -o out --on $workers
        expect_file out old
        run "${JOB[@]}" in -o out --on $workers --stats stats
        counted in | expect_file out
        expect_equal 4 "$(figure stats counters lines)"
        expect_tasks_from_the_gate_on
    done
}

test_a_stream_resumes_wherever_it_pauses() {
    lines a b gate a >in
    kill_at_gate "${JOB[@]}" --set shape=copy <in
    { head -c 100 in && sleep 0.1 && tail -c +101 in; } | run "${JOB[@]}" --set shape=copy
    sed 's/$/\t1/' in | expect_output
    expect_tasks_from_the_gate_on
}

test_a_stream_that_differs_is_mapped_again() {
    lines a b gate a >in
    kill_at_gate "${JOB[@]}" <in
    lines a c gate a >in
    run "${JOB[@]}" <in
    counted in | expect_output
}

test_a_folder_and_a_side_output_resume() {
    lines a b gate a >in
    JOB+=(in -O out --partitions 2 --set side=1 --side-output side=side)
    kill_at_gate "${JOB[@]}"
    expect_missing out
    expect_missing side
    run "${JOB[@]}"
    cat out/part-0000[01] | expect_same <(counted in) -
    expect_same in side
    expect_tasks_from_the_gate_on
    expect_equal 'in log out side waiting work' "$(shopt -s dotglob && echo *)"
}

test_a_chain_resumes_in_its_last_job() {
    lines a b c a >in
    touch refuse
    expect_failure 1 refused "${JOB[@]}" in --set shape=chain
    rm refuse log
    run "${JOB[@]}" in --set shape=chain
    counted in | expect_output
    expect_attempts 0 map
}

test_a_resume_may_have_other_workers_and_memory() {
    lines a b gate a >in
    kill_at_gate "${JOB[@]}" in
    run "${JOB[@]}" in --workers 2 --memory 40M --on threads --attempts 1
    counted in | expect_output
    expect_attempts 2 map
}

# expect_fresh_start_after CHANGE: CHANGE is run between a kill and a resume.
expect_fresh_start_after() {
    local options=(--side-file names=names --set colour=red)
    rm -rf in
    mkdir in
    lines a b gate a >in/first
    echo ann >names
    cp "$MISHAP" job.so
    kill_at_gate quern run job.so "${JOB[@]:3}" in "${options[@]}"
    eval "$1"
    run quern run job.so "${JOB[@]:3}" in "${options[@]}"
    counted <(cat in/*) | expect_output
    expect_message 'starting afresh'
    expect_attempts 1 'map 0'
}

test_a_changed_input_is_noticed() {
    expect_fresh_start_after 'touch -r in/first then; lines x b gate a 1<>in/first; touch -r then in/first'
    expect_fresh_start_after 'lines z >>in/first'
    expect_fresh_start_after 'lines z >in/second'
}

test_a_changed_job_option_or_side_file_is_noticed() {
    expect_fresh_start_after 'echo >>job.so'
    expect_fresh_start_after 'options+=(--set colour=blue)'
    expect_fresh_start_after 'options+=(--partitions 1)'
    expect_fresh_start_after 'echo bob >names'
}

test_another_command_does_not_take_the_work() {
    printf '%s\n' 'b a' 'b a' >in
    expect_failure 1 'No space' quern uniq --count in --work work -o /dev/full
    expect_failure 1 'starting afresh' quern uniq in --work work -o /dev/full
    expect_failure 1 'starting afresh' quern sort in --work work -o /dev/full
    expect_failure 1 'starting afresh' quern wordcount in --work work -o /dev/full
    expect_failure 1 'starting afresh' quern wordcount --lower in --work work -o /dev/full
}

test_two_masters_cannot_share_a_work_folder() {
    lines a gate >in
    start_at_gate "${JOB[@]}" in -o out
    expect_failure 1 'work folder work: it is in use by another job' "${JOB[@]}" in
    rm shut
    finish 0
    counted in | expect_file out
}

test_a_lock_that_outlives_its_job_for_a_moment_is_waited_for() {
    printf '%s\n' b a >in
    expect_failure 1 'No space' quern sort in --work work -o /dev/full
    exec 9>>work/quern-work/.quern-lock
    flock 9
    sleep 0.3 &
    exec 9>&-
    run quern sort in --work work
    expect_output a b
}

test_the_users_files_in_the_work_folder_stay() {
    mkdir -p work/runs
    echo mine | tee work/journal work/settings work/0000000000000000.object >work/runs/notes
    cp -r work before
    lines a gate >in
    kill_at_gate "${JOB[@]}" in
    run "${JOB[@]}" in --set other=1
    diff -r before work
}

run_tests "$@"
