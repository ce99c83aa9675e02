#!/bin/bash
# Masters on several nodes, which share folders on MooseFS.
export QUERN_TEST_FS=moosefs
. "$(dirname "$0")/jobs.sh"

# master_on NODE ARGUMENT...
master_on() {
    on "$1" --uts env --chdir "$PWD" TMPDIR=$PRIVATE quern "${@:2}"
}

start_gated_on() {
    mkdir -p gates
    master_on "$1" run "$GATED" text -o counts --split-size 200K "${@:2}" 2>messages &
    master=$!
}

test_two_jobs_at_once_in_one_folder_leave_each_other_alone() {
    start_cluster
    make_text
    start_gated_on n1 --on $HOSTS --workers 1
    wait_until test -e gates/n1.map -a -e gates/n2.map -a -e gates/n3.map
    run master_on n2 sort text -O parts --partitions 3 --on $HOSTS --split-size 300K
    run master_on n3 sort text -O parts --replace --partitions 2 --on $HOSTS --split-size 300K
    finish_gated
    expect_same <(quern sort text) <(cat parts/part-*)
    expect_no_litter
}

test_work_is_refused_to_a_second_master_until_the_node_of_the_first_dies() {
    start_cluster
    make_text
    mkdir gates
    touch gates/all.map.go
    local again=(run "$GATED" text -o counts --split-size 200K --on "ssh:n2,n3" --work work)
    start_gated_on n1 --on ssh:n2,n3 --work work
    wait_until test -e gates/n2.reduce -o -e gates/n3.reduce
    expect_failure 1 'in use by another job' master_on n2 "${again[@]}" --resume
    kill_node n1
    touch gates/all.reduce.go
    run master_on n2 "${again[@]}" --resume --stats stats
    expect_same <(quern wordcount text) counts
    grep -q '"resumed": [1-9]' stats
    expect_missing work/quern-work
}

test_an_input_may_be_used_the_moment_that_it_is_written() {
    start_cluster
    { seq 5 && sleep 1.2 && seq 6 9; } >numbers
    run quern sort numbers --on ssh:n2,n3
    expect_same numbers "$STDOUT"
}

test_nodes_share_a_cache() {
    start_cluster
    make_text
    split --number l/6 text piece-
    touch --date '1 hour ago' piece-*
    for node in n1 n2; do
        run master_on $node wordcount piece-* --on $HOSTS --cache cache
        expect_same <(quern wordcount text) "$STDOUT"
    done
    rm -r cache
    expect_no_litter
}

run_tests "$@"
