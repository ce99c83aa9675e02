#!/bin/bash
# Nodes that are preempted, broken, cut off or killed.
. "$(dirname "$0")/jobs.sh"

test_a_preempted_worker_is_replaced() {
    start_cluster
    make_text
    start_gated --on slurm --nodes 3 --workers 1 --srun=--exclusive
    rm gates/n2.map
    scancel --nodelist n2
    wait_until test -e gates/n2.map
    finish_gated
    expect_contains messages 'worker on n2 is lost'
}

test_a_node_that_is_cut_off_to_the_end_leaves_nothing_in_the_queue() {
    start_cluster
    make_text
    start_gated --on slurm --nodes 3
    cut_off n2
    finish_gated
    expect_same /dev/null <(squeue --noheader --states running)
    heal n2
    touch gates/n2.map.go
    wait_until queue_is_empty
    wait_until has_workers n2 0
    expect_no_litter
}

test_a_node_that_keeps_failing_tasks_is_set_aside() {
    start_cluster
    make_text
    mkdir gates
    touch gates/n2.broken
    start_gated --on $HOSTS --workers 1
    touch gates/all.map.go
    wait_until grep -q 'worker on n2 is set aside' messages
    finish_gated
}

test_a_stale_worker_that_still_writes_changes_nothing() {
    start_cluster
    make_text
    enter_allocation
    start_gated --on slurm --task-timeout 10
    cut_off n2
    touch gates/n{1,3}.map.go
    wait_until grep -q 'worker on n2 is lost' messages
    wait_until test -e gates/n1.reduce -o -e gates/n3.reduce
    touch gates/n2.stale gates/n2.map.go
    wait_until test -e gates/n2.mapped
    wait_until has_workers n2 1
    rm gates/n2.stale
    heal n2
    finish_gated
    expect_no_litter
}

# with_fault COMMAND...: runs each job on Slurm and over ssh. The input comes only after the fault,
# so tasks go to a worker that will never answer.
with_fault() {
    local name way masters=()
    start_cluster
    make_text
    enter_allocation
    for name in "${JOBS[@]}"; do
        for way in slurm $HOSTS; do
            { wait_until test -e struck && cat text; } |
                job "$name" -o "$name.${way%:*}" --on "$way" --split-size 200K --workers 1 \
                    --task-timeout 10 &
            masters+=($!)
        done
    done
    wait_until has_workers n2 ${#masters[@]}
    "$@"
    touch struck
    for master in "${masters[@]}"; do wait "$master"; done
    expect_local_bytes slurm
    expect_local_bytes ssh
    expect_no_litter
}

test_every_job_survives_a_dead_node() {
    with_fault kill_node n2
}

cut_off_for_a_while() {
    cut_off "$1"
    { sleep 12 && heal "$1"; } &
}

test_every_job_survives_a_node_that_is_cut_off_and_healed() {
    with_fault cut_off_for_a_while n2
}

run_tests "$@"
