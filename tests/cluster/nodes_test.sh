#!/bin/bash
# Jobs on Slurm and over ssh.
# shellcheck disable=SC2016
. "$(dirname "$0")/jobs.sh"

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

test_ssh_takes_along_the_locale_and_the_time_zone_but_no_other_variable() {
    start_cluster
    echo | TZ="it's-3" LC_ALL=C.UTF-8 OTHER=1 \
        run quern run --map 'echo "$TZ $LC_ALL ${OTHER-unset}"' --on ssh:n1
    expect_output "it's-3 C.UTF-8 unset"
}

test_a_hadoop_job_takes_along_files_that_the_nodes_lack() {
    start_cluster
    make_text
    printf '#!/bin/sh\ntr " " "\\n"\n' >$PRIVATE/words
    chmod +x $PRIVATE/words
    for way in processes slurm $HOSTS; do
        run quern streaming -D quern.on="$way" -files $PRIVATE/words -input text \
            -output "${way%:*}" -mapper words -reducer 'uniq -c' -numReduceTasks 2
        [[ -s processes/part-00001 ]]
        expect_same processes/part-00001 "${way%:*}/part-00001"
        expect_same processes/part-00000 "${way%:*}/part-00000"
    done
    expect_no_litter
}

test_sbatch_uses_every_node_of_the_allocation() {
    start_cluster
    make_text
    mkdir gates
    sbatch --quiet --no-kill --nodes 3 --ntasks-per-node 2 --output messages \
        --wrap "quern run $GATED text -o counts --split-size 200K --on slurm"
    wait_until queue_is_empty & # sbatch --wait looks too seldom
    master=$!
    wait_until test -e gates/n1.map -a -e gates/n2.map -a -e gates/n3.map
    finish_gated
}

test_slots_and_memory_come_from_the_allocation() {
    start_cluster
    head -c 40000000 /dev/zero | tr '\0' x >line
    run quern sort line --on slurm --srun=--mem=2000
    expect_failure 1 --memory quern sort line --on slurm --srun=--mem=100

    # Splits are cut for two tasks in each slot of every node.
    seq 3000000 >numbers
    for nodes in 1 3; do
        run quern sort numbers --on slurm --nodes $nodes --workers 1 --stats stats
        expect_contains stats "\"map_tasks\": $((2 * nodes)),"
    done
}

test_memory_is_understood_in_any_unit() {
    start_cluster
    head -c 40000000 /dev/zero | tr '\0' x >line
    mkdir bin
    for spelling in 0.10G 102400K; do
        printf '#!/bin/sh\necho "cpu=2,mem=%s,node=1  "\n' $spelling >bin/squeue
        chmod +x bin/squeue
        PATH=$PWD/bin:$PATH expect_failure 1 --memory quern sort line --on slurm
    done
    echo | run quern run --map 'echo $SLURM_MEM_PER_NODE' --on slurm --srun=--mem=2G
    expect_output 2048
}

# Slurm 22.05 reads the first of these variables, and 23.11 the others, which sbatch -c sets.
test_a_step_gets_all_cpus_whatever_the_allocation_gave_each_task() {
    start_cluster
    enter_allocation
    for count in 1 3; do
        echo | SRUN_CPUS_PER_TASK=$count SLURM_CPUS_PER_TASK=$count SLURM_TRES_PER_TASK=cpu=$count \
            run quern run --map 'echo $SLURM_CPUS_ON_NODE $SLURM_CPUS_PER_TASK $SLURM_TRES_PER_TASK' --on slurm
        expect_output 2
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

run_tests "$@"
