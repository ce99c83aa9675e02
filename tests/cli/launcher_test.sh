#!/bin/bash
# What clusters have in common, with every node on this machine. tests/cluster/ has real ones.
. "$(dirname "$0")/lib.sh"

shuffle_bytes() {
    sed -n 's/.*"shuffle_bytes": \([0-9]*\).*/\1/p' "$1"
}

test_runs_are_compressed_only_where_that_pays() {
    seq -f 'a line that compresses well %g' 50000 >tame
    head -c 1000000 /dev/urandom | base64 >wild
    for input in tame wild; do
        quern sort $input --stats $input.local >expected
        run quern sort $input --launcher env --nodes 2 --split-size 200K --stats $input.cluster
        expect_same expected "$STDOUT"
    done
    [[ ${QUERN_ABSENT:-} == *ZSTD* ]] ||
        (($(shuffle_bytes tame.cluster) < $(shuffle_bytes tame.local) / 4))
    (($(shuffle_bytes wild.cluster) > $(stat -c %s wild)))
}

test_unequal_nodes_give_the_local_bytes() {
    seq 600000 | rev >numbers
    # shellcheck disable=SC2016
    run quern sort numbers --nodes 3 --split-size 20K --launcher \
        'env SLURMD_NODENAME=n SLURM_CPUS_ON_NODE=$((QUERN_NODE + 1)) SLURM_MEM_PER_NODE=$((100 << 2 * QUERN_NODE))'
    expect_same <(sort numbers) "$STDOUT"
}

test_very_many_runs_are_shuffled_in_two_levels() {
    seq 160000 | rev | sed 's/^[12].*/often/' >numbers
    local cluster=(--launcher env --nodes 2 --workers 24 --memory 8G --split-size 1800 --stats stats)
    for partitioner in range mod; do
        quern uniq numbers --count --partitions 5 --partitioner $partitioner -O local.$partitioner
        quern uniq numbers --count --partitions 5 --partitioner $partitioner -O $partitioner "${cluster[@]}"
        diff -r local.$partitioner $partitioner
        expect_contains stats '"merge_tasks": 48' # 24 groups of runs, in two ranges
    done
}

test_a_job_resumes_on_a_cluster_of_another_size() {
    cat >job.c <<'END'
#include <quern.h>
#include <unistd.h>
static void map(quern_task *task, quern_bytes line) { quern_emit_int(task, (quern_bytes){line.data, 1}, 1); }
static void check(quern_task *task) { if (access("mended", F_OK)) quern_fail(task, "broken"); }
QUERN_JOB(.map = map, .fold = &quern_sum, .reduce_setup = check);
END
    seq 100000 >numbers
    local job=(quern run job.c numbers --launcher env --workers 1 --work work --stats stats)
    expect_failure 1 broken "${job[@]}"
    touch mended
    run "${job[@]}" --nodes 2 --resume
    expect_contains stats '"resumed": 2' '"map_tasks": 2'
    expect_same <(quern run job.c numbers) "$STDOUT"
}

test_a_broken_node_that_comes_first_does_not_fail_the_job() {
    cat >job.c <<'END'
#include <quern.h>
#include <stdio.h>
#include <stdlib.h>
static void map(quern_task *task, quern_bytes line)
{
    if (*getenv("QUERN_NODE") == '0' && fopen("failed", "w"))
        quern_retry(task, "broken");
    quern_emit(task, line, line);
}
QUERN_JOB(.map = map);
END
    # shellcheck disable=SC2016
    echo '[ $QUERN_NODE = 0 ] || { until [ -e failed ]; do sleep 0.1; done; sleep 1; }; exec "$@"' >late
    echo a | run quern run job.c --nodes 2 --launcher 'sh late'
    expect_output $'a\ta'
}

test_scratch_is_beside_the_output_and_is_removed() {
    mkdir results
    seq 3 | run quern sort -o results/sorted --launcher "sh -c 'ls -A results >seen; exec \"\$@\"' -"
    expect_contains seen .quern-scratch-
    expect_equal sorted "$(ls -A results)"
}

test_another_version_is_refused_with_its_host() {
    expect_failure 2 'worker on far: it is quern 0.0.1' quern sort /dev/null \
        --launcher "sh -c 'echo quern host far; echo quern worker 0.0.1; cat'"
}

test_a_bad_output_is_refused_before_any_worker_has_come() {
    mkdir -p full/something
    expect_failure 1 full quern sort /dev/null -O full --launcher "sh -c 'exec sleep 200'"
}

test_options_that_do_not_fit_are_refused() {
    expect_failure 2 '--on takes' quern sort --on mesos
    expect_failure 2 '--nodes needs' quern sort --nodes 2
    expect_failure 2 '--partitions sets' quern sort --partition 4
    expect_failure 2 'not threads' quern sort --on threads --launcher env
    expect_failure 2 'has only 2' quern sort --on ssh:a,b,a --nodes 3 --launcher false
    (ulimit -n 100 && expect_failure 2 'ulimit -n' quern sort --nodes 50 --launcher false)
}

test_bad_host_names_are_refused() {
    printf 'a\nb slots=4\n' >hosts
    for hosts in '' a,,b -oProxyCommand=x; do
        expect_failure 2 'is not the name of one host' quern sort --on "ssh:$hosts" --launcher false
    done
    expect_failure 2 "hosts:2: 'b slots=4'" quern sort --on ssh:@hosts --launcher false
    expect_failure 2 'names no host' quern sort --on ssh:@/dev/null --launcher false
    expect_failure 2 'ssh:@./hosts' quern sort --on ssh:./hosts --launcher false
}

run_tests "$@"
