#!/bin/bash
# A sort of $SORT_MB megabytes, 1000 by default, on nodes that fail.
. "$(dirname "$0")/jobs.sh"

is_busy() {
    (($(on "$1" pgrep --count --exact quern) > 1))
}

# sort_records WAY FAULT: strikes n2 while it runs a task.
sort_records() {
    quern sort records -o sorted --on "$1" --nodes 3 --task-timeout 20 &
    local master=$!
    wait_until is_busy n2
    "$2" n2
    wait $master
    cmp expected sorted
    rm sorted
}

test_a_large_sort_gives_the_local_bytes_when_a_node_is_cut_off_or_dies() {
    start_cluster
    openssl rand $((${SORT_MB:-1000} * 742500)) | base64 --wrap 99 >records
    quern sort records >expected
    expect_equal "$(wc -c <records)" "$(wc -c <expected)"
    sort_records $HOSTS cut_off
    heal n2
    wait_until has_workers n2 0
    enter_allocation
    sort_records slurm kill_node
    expect_no_litter
}

run_tests "$@"
