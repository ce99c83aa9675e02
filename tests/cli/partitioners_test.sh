#!/bin/bash
# --partitioner, and quern buckets.
. "$(dirname "$0")/lib.sh"

# expect_parts FOLDER 'PART:KEY ...': where the keys of a word count are.
expect_parts() {
    expect_equal "$2" "$(cd "$1" && grep -r . . | sed -E 's/^.\/part-0*([0-9]+:[^\t]*).*/\1/' | grep '^[0-9]' | sort | xargs)"
}

# Version 1 of the bucket map. It is stored data, so this must always be read.
write_map() {
    printf '%s\n' 'quern bucket map v1' 'buckets 8' 'parts 3' '# buckets, and their part' \
        '0-2 0' '3-5 1' '6-7 2'
}

test_ranges_are_ordered_and_balanced_however_the_keys_are_skewed() {
    { seq -f 'the-same-start-%g' 9000 && seq -f 'z%g' 1000; } >in
    run quern wordcount in --partitions 5 -O out
    expect_same <(quern wordcount in) <(cat out/part-*)
    for part in out/part-0000{0..4}; do
        lines=$(wc -l <"$part")
        ((lines > 1400 && lines < 2600)) || fail "$part has $lines of 10000 keys"
    done
}

test_hashed_parts_are_the_same_on_any_workers() {
    printf '%s\n' wheat rye barley oat a >in
    for on in threads processes; do
        for partitioner in mod consistent buckets; do
            run quern wordcount in --partitioner $partitioner --partitions 10 -O $partitioner \
                --replace --on $on --split-size 8
            expect_equal 10 "$(find $partitioner -name 'part-*' | wc -l)"
        done
        expect_parts mod '0:oat 0:rye 3:barley 4:wheat 9:a'
        expect_parts consistent '2:rye 4:wheat 6:barley 7:oat 8:a'
        expect_parts buckets '1:oat 5:a 6:barley 7:wheat 9:rye'
    done
}

test_a_new_map_is_version_1() {
    run quern buckets --buckets 8 --partitions 3
    expect_same <(write_map) "$STDOUT"
}

test_a_map_deals_the_keys_also_as_an_editor_saves_it() {
    echo wheat rye barley oat a >in # in the buckets 4, 2, 5, 6 and 7
    write_map >map
    run quern wordcount in --bucket-map map -O plain
    expect_parts plain '0:rye 1:barley 1:wheat 2:a 2:oat'
    printf '\xef\xbb\xbf# mine\r\nquern bucket map v1\r\nbuckets\t8\r\n\r\n parts 3\r\n7 0 # hot\r\n0-6 2' >map
    run quern wordcount in --partitioner buckets --bucket-map <(cat map) -O edited --on processes
    expect_parts edited '0:a 2:barley 2:oat 2:rye 2:wheat'
}

test_rebalancing_moves_only_what_it_must() {
    write_map >map
    run quern buckets map --partitions 4 -o map
    expect_message 'moved 2 of 8 buckets'
    expect_file map 'quern bucket map v1' 'buckets 8' 'parts 4' '# buckets, and their part' \
        '0-1 0' '2 3 # moved from part 0' '3-4 1' '5 3 # moved from part 1' '6-7 2'
    run quern buckets map
    expect_message 'moved 0 of 8 buckets'
}

test_a_faulty_map_is_refused_with_its_line() {
    while IFS='|' read -r edit message; do
        write_map | sed "$edit" >map
        cp map before
        expect_failure 2 "$message" quern wordcount /dev/null --bucket-map map -O out
        expect_failure 2 "$message" quern buckets map -o map
        expect_same before map
    done <<'END'
d|map:1: this is no bucket map
s/v1/v2/|map:1: this bucket map needs a later version
s/buckets 8/buckets 99999999999/|a bucket map may have 1048576 buckets
s/parts 3/parts 0/|map:3: 8 buckets cannot fill 0 parts
s/3-5/2-5/|map:6: bucket 2 is in part 0 already
s/3-5/4-5/|map: bucket 3 is in no part
s/3-5/5-3/|map:6: expected
s/6-7/6-8/|map:7: there is no bucket 8
s/6-7 2/6-7 3/|map:7: there is no part 3
END
    write_map | iconv -t UTF-16 >map
    expect_failure 2 'it is UTF-16' quern buckets map
    expect_missing out
}

test_options_that_disagree_are_refused() {
    write_map >map
    expect_failure 2 'map has 3 parts' quern uniq --bucket-map map --partitions 4 -O out
    expect_failure 2 'only for --partitioner buckets' quern uniq --bucket-map map --partitioner mod
    expect_failure 2 'needs --bucket-map FILE or --partitions N' quern uniq --partitioner buckets
    expect_failure 2 'choose range, mod' quern uniq --partitioner hash
    expect_failure 2 'would move nearly every key' quern buckets map --buckets 16
    expect_failure 2 'raise --buckets' quern buckets --partitions 2000
    expect_failure 2 'give --partitions N' quern buckets
}

run_tests "$@"
