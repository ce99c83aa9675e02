#!/bin/bash
# Binary pair files. They are stored data, so the bytes here may never change.
. "$(dirname "$0")/model.sh"

# Version 1, as docs/file-formats.md describes it: one pair of each type.
write_version_1() {
    printf '\xf0quern pairs v1\n'
    printf %b '\x00\x01\x00\x00' n '' '\xe3\xa9\xef\xf9'
    printf %b '\x01\x01\x00\x03' b 'rye' '\x44\x1a\xe1\x46'
    printf %b '\x02\x01\x00\x02' i '\xb9\x12' '\x11\x43\x2e\xa7'
    printf %b '\x02\x01\x00\x09' w '\x07\xff\xff\xff\xff\xff\xff\xff\xff' '\x56\x9f\xdf\xcd'
    printf %b '\x03\x01\x00\x08' d '\x00\x00\x00\x00\x00\x00\xf8\x3f' '\x1c\xd2\x8b\x9b'
    printf %b '\x04\x01\x00\x03' x '0.1' '\xb7\x93\xd0\xdc'
    printf %b '\x05\x01\x00\x02' j '[]' '\x52\xce\xb6\x6f'
    printf '\xf1quern pairs end'
}

EACH_TYPE=($'n:0' $'b:1\trye' $'i:2\t-300' $'w:2\t-9223372036854775808' $'d:3\t1.5' $'x:4\t0.1' $'j:5\t[]')

test_the_bytes_that_are_written_are_version_1() {
    echo rye | run job types --to pairs
    expect_same <(write_version_1 | od -A d -t x1) <(od -A d -t x1 "$STDOUT")
}

test_version_1_is_read() {
    write_version_1 >in
    run job read-pairs in
    expect_output "${EACH_TYPE[@]}"
}

test_a_long_pair_has_a_long_header() {
    printf '%0300d\n' 0 | job map-only --to pairs >in
    expect_equal '08 2c 01 00 00 00 00 00 00 00 00 00 00' "$(od -A n -t x1 -j 16 -N 13 in | xargs)"
    run job read-pairs in
    expect_output "$(printf '%0300d' 0):0"
}

test_pair_files_may_be_joined_compressed_parted_and_piped() {
    cat <(write_version_1) <(write_version_1) | gzip >in.gz
    run job read-pairs in.gz
    expect_output "${EACH_TYPE[@]}" "${EACH_TYPE[@]}"
    run job read-pairs --split-size 1 <in.gz
    expect_output "${EACH_TYPE[@]}" "${EACH_TYPE[@]}"
    seq 300 >in
    job combine in --to pairs --partitions 3 -O parts
    sort in | sed 's/$/:2\t1/' >expected
    run job read-pairs parts --split-size 100
    expect_same expected "$STDOUT"
    cat parts/part-* | run job read-pairs --split-size 100
    expect_same expected "$STDOUT"
}

test_a_pair_file_that_is_not_whole_is_refused() {
    write_version_1 >whole
    for size in 14 16 20 25 -16 -1; do
        head -c $size whole >in
        expect_failure 1 'truncated' job read-pairs in
        expect_failure 1 'truncated' job read-pairs in --split-size 10
    done
    head -c -16 whole | cat - whole >in
    expect_failure 1 'truncated' job read-pairs in
    expect_failure 1 'truncated' job read-pairs in --split-size 10
    sed s/rye/oat/ whole >in
    expect_failure 1 'in: offset 25: the pair file is damaged' job read-pairs in
    sed s/v1/v2/ whole >in
    expect_failure 1 'needs a later version' job read-pairs in
    echo 'plain text, and some more' >in
    expect_failure 1 'no pair file' job read-pairs in
}

run_tests "$@"
