#!/bin/bash
# Each part of the programming model, as a job of jobs/model.c.
. "$(dirname "$0")/model.sh"

# expect_results 'NAME ARGUMENT...' LINE...: with one split and with many, on processes and threads.
expect_results() {
    local arguments
    read -ra arguments <<<"$1"
    run job "${arguments[@]}"
    expect_output "${@:2}"
    run job "${arguments[@]}" --split-size 7 --on threads --workers 3
    expect_output "${@:2}"
    expect_no_message
}

test_lines_come_with_their_file_and_offset() {
    printf 'one\r\n\nthree' >a
    printf 'four\nfive\n' | gzip >b.gz
    expect_results 'places a b.gz' $'a@0\tone' $'a@5\t' $'a@6\tthree' $'b.gz@0\tfour' $'b.gz@5\tfive'
}

test_a_whole_file_is_one_record() {
    mkdir in
    printf 'two\nlines\r\n\0' >in/a
    : >in/empty
    head -c 300000 /dev/zero | gzip >in/long.gz
    expect_results 'files in' $'in/a\t12' $'in/empty\t0' $'in/long.gz\t300000'
    expect_failure 1 --max-record job files --max-record 1K in
}

test_fixed_size_records_pay_no_heed_to_their_bytes() {
    printf 'abcd\rfghijklmno' >in
    expect_results 'fixed in' $'in@0\tabc' $'in@3\td\rf' $'in@6\tghi' $'in@9\tjkl' $'in@12\tmno'
    printf p >>in
    expect_failure 1 'the record at offset 15 has 1 of its 3 bytes' job fixed in
}

test_a_source_takes_the_place_of_files() {
    local squares=$QUERN_SOURCE_DIR/tests/cli/jobs/squares.c
    run quern run "$squares" --set splits=3
    expect_output $'even\t120' $'odd\t84'
    run quern check "$squares" --set splits=2
    expect_message 'passed on 6 records'
    expect_failure 2 'takes no inputs' quern run "$squares" /dev/null
    expect_failure 2 'not add or remove one' job late-source /dev/null
}

test_a_sink_gets_each_result_and_then_commits_or_aborts() {
    printf 'b a\nc a b\na\n' >in
    expect_results 'sink in' a=3 b=2 c=1 commit
    run job sink in -o out
    expect_no_output
    expect_file out $'a\t3' $'b\t2' $'c\t1'
    echo poison >>in
    expect_failure 1 'the sink cannot take that' job sink in
    expect_output a=3 b=2 c=1 abort
}

test_the_stock_folds() {
    printf '%s\n' 'a 1' 'b 0.1' 'a -4' 'b 0.2' 'a 12' >in
    expect_results 'sum in' $'a\t9' $'b\t0.3'
    expect_results 'min in' $'a\t-4' $'b\t0.1'
    expect_results 'max in' $'a\t12' $'b\t0.2'
    expect_results 'mean in' $'a\t3' $'b\t0.15'
    echo 'a twelve' >>in
    expect_failure 1 "in:6: the value 'twelve' is not a number" job sum in
}

test_a_sum_never_wraps() {
    printf 'a %s\n' 9223372036854775807 9223372036854775807 2 >in
    printf 'b %s\n' -9223372036854775808 -1 >>in
    expect_results 'sum in' $'a\t18446744073709551616' $'b\t-9223372036854775809'
}

test_a_fold_of_ones_own_keeps_the_order_and_may_be_full_or_decline() {
    printf 'a %s\n' 5 9 x 1 7 3 8 y 2 >in
    echo 'b 4' >>in
    expect_results 'spans in' $'a\t7 from 5 to 2, 2 other' $'b\t1 from 4 to 4, 0 other'
}

test_a_combiner_shrinks_the_shuffle() {
    printf 'b a b\na b b\n' >in
    expect_results 'combine in' $'a\t2' $'b\t4'
    run job combine in --stats stats
    expect_contains stats '"map_output_pairs": 6' '"reduce_input_pairs": 2'
}

test_values_arrive_in_input_order_and_need_not_all_be_read() {
    printf '%s\n' 'k 3' 'j z' 'k 1' 'k 2' 'j y' >in
    expect_results 'join in' $'j\tz,y' $'k\t3,1,2'
    expect_results 'first in' $'j\tz' $'k\t3'
}

test_a_keys_values_may_exceed_memory() {
    seq 0 47 >in
    run job many in --memory 32M
    expect_output $'key\t48000'
}

test_a_map_only_job_keeps_the_inputs_order() {
    printf '%s\n' 'z 1' alone 'a 2' 'z 0' >in
    expect_results 'map-only in' $'z\t1' alone $'a\t2' $'z\t0'
}

test_each_map_task_has_its_own_state() {
    printf '%s\n' a b c d e f >in
    run job map-state in --split-size 6 --workers 1 --on threads
    expect_output $'state\t103' $'state\t103'
}

test_a_reducer_with_a_tear_down_sees_every_key() {
    seq 50 >in
    expect_results 'reduce-state in' $'state\t150'
    expect_results 'reduce-state /dev/null' $'state\t100'
    run job reduce-state in --partitions 3
    expect_equal '3 350' "$(awk '{ sum += $2 } END { print NR, sum }' "$STDOUT")"
}

test_secondary_sort_by_integers_doubles_and_descending_fields() {
    local sorted=($'j\t99 0 a' $'k\t-10 0 a' $'k\t-9 0 a' $'k\t2 1e300 a' $'k\t2 0.5 b' $'k\t2 0.5 ab'
        $'k\t2 0.5 a' $'k\t2 -0.25 a' $'k\t2 -3 a' $'k\t10 0 a second' $'k\t10 0 a first')
    for i in 9 5 1 8 3 0 10 6 2 7 4; do
        echo "${sorted[i]/$'\t'/ }"
    done >in
    expect_results 'ordered in' "${sorted[@]}"
}

test_a_rejected_record_fails_the_job_unless_it_may_be_skipped() {
    printf '%s\n' 'k 1 1 a' 'k one 1 a' >in
    expect_failure 1 'in:2: no numbers here' job ordered in
    run job ordered in --skip-bad-records 1
    expect_output $'k\t1 1 a'
    expect_message 'skipped in:2'
}

test_parameters() {
    echo x >in
    expect_results 'params in' $'x\tplain 7'
    expect_results 'params in --set colour=red --set size=-2 --set colour=a=b' $'x\ta=b -2'
    expect_failure 1 '--set size=big: it takes a whole number' job params in --set size=big
    expect_failure 2 'NAME=VALUE' job params in --set colour
}

test_every_task_sees_the_same_side_file() {
    printf '%s\n' first second third >in
    printf rye >table
    expect_results 'side-file in --side-file table=table' $'first\trye' $'second\trye' $'third\trye'
    run job side-file in --side-file table=<(printf oat) --split-size 7
    expect_output $'first\toat' $'second\toat' $'third\toat'
    expect_failure 2 'the job needs --side-file table=PATH' job side-file in
    expect_failure 1 'absent: No such file' job side-file in --side-file table=absent
    expect_failure 1 '--memory' job side-file in --side-file table=/dev/zero --memory 32M
}

test_side_outputs_and_counters_hold_only_accepted_attempts() {
    printf '%s\n' wheat rye barley rye >in
    for on in processes threads; do
        run job aside in --side-output log=log --stats stats --split-size 10 --on $on
        expect_output barley rye wheat
        expect_file log $'map\twheat' $'map\trye' $'map\tbarley' $'map\trye' \
            $'reduce\tbarley' $'reduce\trye' $'reduce\twheat'
        expect_contains stats '"bytes": 17' '"keys": 3' '"lines": 4' 'the first attempt'
    done
}

test_a_failed_job_leaves_its_side_outputs_as_they_were() {
    echo poison >in
    echo old >log
    expect_failure 1 'a poisoned key' job aside in --side-output log=log
    expect_file log old
    expect_failure 2 'the job needs --side-output log=PATH' job aside in
}

test_two_outputs_may_not_share_a_file_however_it_is_spelt() {
    ln -s out link
    expect_failure 2 'another output has that name or path' job aside -o out --side-output log=./out
    expect_failure 2 'another output' job aside --side-output a=link --side-output log="$PWD/out"
}

test_a_chain_passes_on_binary_keys_and_typed_values() {
    printf 'c a b\na c\nd a\ne\n' >in
    expect_results 'chain in' $'a\t3' $'c\t2' $'b,d,e\t1'
}

test_a_job_may_deal_its_own_keys() {
    echo 'ccc a bb b aaa' >in
    run job by-length in --partitions 3 -O out
    expect_file out/part-00000 $'a\t1' $'b\t1'
    expect_file out/part-00001 $'bb\t1'
    expect_file out/part-00002 $'aaa\t1' $'ccc\t1'
    expect_failure 1 'partition' job by-length in --partitions 2 -O too-few
    expect_missing too-few
}

test_a_job_without_map_is_refused() {
    expect_failure 2 'a job needs either' job none /dev/null
}

run_tests "$@"
