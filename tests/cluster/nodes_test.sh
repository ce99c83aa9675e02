#!/bin/bash
# Jobs on Slurm and over ssh. $SORT_MB is the size of the large sort.
. "$(dirname "$0")/nodes.sh"

GATED=$QUERN_SOURCE_DIR/tests/cluster/gated.c
JOBS=(wordcount sort compiled)
HOSTS=ssh:n1,n2,n3

make_text() {
    zcat /usr/share/dictd/gcide.dict.dz | head -c 4000000 >text
}

# job NAME ARGUMENT...
job() {
    case $1 in
    compiled) quern run "$QUERN_SOURCE_DIR/examples/wordcount.c" "${@:2}" ;;
    streaming) quern run --map "tr -s ' ' '\n'" --reduce 'uniq -c' "${@:2}" ;;
    *) quern "$@" ;;
    esac
}

expect_local_bytes() {
    local name
    for name in "${JOBS[@]}"; do
        job "$name" text -o "$name.local"
        [[ -s $name.local ]]
        expect_same "$name.local" "$name.$1"
    done
}

# start_gated OPTION...: leaves the master in $master, with a map task waiting on each node.
start_gated() {
    mkdir -p gates
    quern run "$GATED" text -o counts --split-size 200K "$@" 2>messages &
    master=$!
    wait_until test -e gates/n1.map -a -e gates/n2.map -a -e gates/n3.map
}

finish_gated() {
    touch gates/all.{map,reduce}.go
    wait "$master" || fail "$(<messages)"
    expect_same <(quern wordcount text) counts
}

test_jobs_from_a_login_node_give_the_local_bytes() {
    start_cluster
    make_text
    for name in "${JOBS[@]}"; do
        run job "$name" text -o "$name.slurm" --on slurm --nodes 3 --split-size 300K
    done
    expect_local_bytes slurm
    expect_no_litter
    wait_until queue_is_empty
}

test_jobs_over_ssh_give_the_local_bytes_despite_a_noisy_login() {
    start_cluster
    run ssh n1 true
    expect_contains "$STDOUT" Welcome
    mkdir "it's \$HOME"
    cd "it's \$HOME"
    make_text
    printf '# ours\r\nn1\r\n\r\n  n2 # new\r\nn3\r\nn1' >hosts
    for name in "${JOBS[@]}"; do
        job "$name" text --on ssh:@hosts --split-size 300K >"$name.ssh"
    done
    expect_local_bytes ssh
    expect_no_litter
}

test_sbatch_uses_every_node_of_the_allocation() {
    start_cluster
    make_text
    mkdir gates
    sbatch --quiet --wait --no-kill --nodes 3 --ntasks-per-node 2 --output messages \
        --wrap "quern run $GATED text -o counts --split-size 200K --on slurm" &
    master=$!
    wait_until test -e gates/n1.map -a -e gates/n2.map -a -e gates/n3.map
    finish_gated
}

test_slots_and_memory_come_from_the_allocation() {
    start_cluster
    head -c 40000000 /dev/zero | tr '\0' x >line
    run quern sort line --on slurm --srun=--mem=2000
    expect_failure 1 --memory quern sort line --on slurm --srun=--mem=100

    # Splits are cut for four tasks in each slot of every node.
    seq 3000000 >numbers
    for nodes in 1 3; do
        run quern sort numbers --on slurm --nodes $nodes --workers 1 --stats stats
        expect_contains stats "\"map_tasks\": $((4 * nodes)),"
    done
}

test_slurm_gets_the_partition_account_and_time() {
    start_cluster
    make_text
    mkdir gates
    quern run "$GATED" text -o counts --on slurm --partition last --account mill --time 7 \
        --workers 1 --memory 100M 2>messages &
    master=$!
    wait_until test -e gates/n3.map
    expect_equal 'last mill 7:00 1 356M' "$(squeue --noheader --format '%P %a %l %C %m')"
    finish_gated
    expect_failure 1 'invalid partition specified: lost' quern sort text --on slurm --partition lost
}

test_work_starts_while_other_workers_are_queued() {
    start_cluster
    make_text
    run quern wordcount text --on slurm --nodes 5
    expect_same <(quern wordcount text) "$STDOUT"
    wait_until queue_is_empty
}

has_queued() {
    (($(squeue --noheader --states pending | wc -l) == $1))
}

test_an_interrupted_or_killed_master_leaves_nothing_in_the_queue() {
    start_cluster
    make_text
    set -m # or the shell would have the master ignore SIGINT
    for signal in INT KILL; do
        start_gated --on slurm --nodes 5
        wait_until has_queued 2
        kill -$signal "$master"
        wait_until queue_is_empty
        for node in n1 n2 n3; do wait_until has_workers $node 0; done
        run_with_status $((128 + $(kill -l $signal))) wait "$master"
        [[ $signal == KILL ]] || expect_no_litter
        rm -r gates
    done
    expect_missing counts
    run quern sort text -o sorted --on slurm
    expect_no_litter
}

test_a_long_wait_in_the_queue_is_explained_and_is_no_timeout() {
    start_cluster
    seq 3 >numbers
    quern sort numbers -o sorted --on slurm --partition closed --task-timeout 4 2>messages &
    wait_until grep -q 'waiting for it to start' messages
    scontrol update PartitionName=closed State=UP
    wait $!
    expect_same numbers sorted
}

test_a_node_that_does_not_share_a_path_is_named_with_it() {
    start_cluster
    seq 3 | tee numbers >$PRIVATE/numbers
    expect_failure 1 "worker on n2: it does not share the input $PRIVATE/numbers" \
        quern sort $PRIVATE/numbers --on ssh:n2
    on n2 cp "$PWD/numbers" $PRIVATE/numbers
    expect_failure 1 "another file of that name" quern sort $PRIVATE/numbers --on ssh:n2
    expect_failure 1 "worker on n3: it does not share the work folder $PRIVATE/" \
        quern sort numbers -o $PRIVATE/sorted --on slurm --partition last
    mkdir $PRIVATE/results
    expect_failure 1 "worker on n1: it does not share the output's folder $PRIVATE/results" \
        quern sort numbers -O $PRIVATE/results/parts --work work --on ssh:n1
}

test_a_host_that_is_down_is_named_and_the_others_do_the_work() {
    start_cluster
    seq 3 >numbers
    on n2 pkill --exact --oldest sshd
    expect_failure 1 'worker on n2 did not start' quern sort numbers --on ssh:n2
    expect_message 'Connection refused'
    run quern sort numbers --on ssh:n2,n3
    expect_same numbers "$STDOUT"
}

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

has_runs() {
    compgen -G '.quern-scratch-*/*.object' >/dev/null
}

test_a_large_sort_loses_a_node_and_gives_the_local_bytes() {
    start_cluster
    head -c $((${SORT_MB:-1000} * 742500)) /dev/urandom | base64 --wrap 99 >records
    quern sort records -o sorted --on slurm --nodes 3 --task-timeout 20 &
    wait_until has_runs
    kill_node n2
    wait $!
    quern sort records | cmp - sorted
    expect_equal "$(wc -l <records)" "$(wc -l <sorted)"
    expect_no_litter
}

run_tests "$@"
