#!/bin/bash
# The short cut `map_rows`, in jobs/batches.c and in group: it changes nothing but the speed.
. "$(dirname "$0")/built_job.sh" batches

# Keys of 0 to 40 bytes and numbers of 1 to 12 digits, with a quoted row now and then.
set_up() {
    awk 'BEGIN {
        print "n,other,key"
        for (i = 1; i <= 3000; i++)
            printf "%s%s,%s,%s\n", i % 3 ? "" : "-", substr(i * 7919 "12345678", 1, 1 + i % 12),
                i % 700 ? "x" : "\"a,b\"", substr("abcdefghijklmnopqrstuvwxyzabcdefghijklmn", 1, i % 41)
    }' >in.csv
}

# greatest_of FILE: the job's result, from awk.
greatest_of() {
    awk -F, 'NR > 1 && (!($NF in most) || $1 + 0 > most[$NF] + 0) { most[$NF] = $1 }
        END { for (key in most) print key "\t" most[key] }' "$1" | sort
}

counter() {
    sed -n "s/.*\"$1\": \([0-9]*\).*/\1/p" stats.json | head -n 1
}

test_batches_give_what_single_rows_give() {
    sed 's/$/\r/' in.csv >crlf.csv
    local arguments
    for arguments in 'in.csv --set singly=1' 'in.csv --split-size 5000' crlf.csv in.csv; do
        # shellcheck disable=SC2086
        run quern run "$BUILT_JOB" $arguments --stats stats.json
        expect_same <(greatest_of in.csv) "$STDOUT"
        expect_equal 3000 "$(counter map_input_records)"
    done
    (($(counter batched) > 2900))
}

test_codes_stand_for_their_texts_until_there_are_too_many() {
    awk 'BEGIN {
        print "n,other,key"
        for (i = 1; i <= 30000; i++)
            print (i % 3 ? "" : "-") i * 7919 % 10 ^ (1 + i % 9) + 1 ",x," \
                substr("abcdefghijklmnopqrstuvwxyz", 1, i % 27) (i < 20000 ? i % 5 : i)
    }' >codes.csv
    run quern run "$BUILT_JOB" codes.csv --set coded=1 --split-size 8M --stats stats.json
    expect_same <(greatest_of codes.csv | awk -F'\t' '{ printf "%s\t%.2f\n", $1, $2 / 100 }') "$STDOUT"
    (($(counter coded) > 19000 && $(counter coded) < 25000))
}

test_a_very_long_key_that_repeats_among_new_short_ones() {
    awk 'BEGIN {
        print "n,other,key"
        for (long = "k"; length(long) < 30000; long = long long);
        for (i = 1; i <= 3000; i++) print i ",x," (i % 900 < 2 ? long : i)
    }' >long.csv
    run quern run "$BUILT_JOB" long.csv
    expect_same <(greatest_of long.csv) "$STDOUT"
}

# A condition sends group down its path for single rows.
test_times_are_grouped_alike_in_batches() {
    awk 'BEGIN {
        print "n,at"
        for (i = 1; i <= 20000; i++) {
            date = sprintf("%d-%02d-%02d", 1990 + i % 37, 1 + i % 12, 1 + i % 28)
            print i "," (i % 50 ? i % 3 ? i % 7 ? date : date "T23:30:00Z" : 1600000000 + i * 9973 : "NA")
        }
    }' >times.csv
    local job=(quern group times.csv --by "at:week,at:2h" --sum n --zone Europe/Oslo)
    run "${job[@]}"
    expect_same <("${job[@]}" --where 'n>0') "$STDOUT"
    sed -i '1000s/,.*/,2023-02-29/' times.csv
    expect_failure 1 times.csv:1000 "${job[@]}"
}

test_a_filter_is_not_passed_by() {
    run quern run "$BUILT_JOB" in.csv --where 'n<0'
    expect_same <(greatest_of <(grep '^[n-]' in.csv)) "$STDOUT"
}

test_a_bad_row_in_a_batch_keeps_its_line_number() {
    local line
    for line in 2 129 130 131 702 3001; do
        sed "${line}s/^[^,]*/1x/" in.csv >bad.csv
        expect_failure 1 "bad.csv:$line: " quern run "$BUILT_JOB" bad.csv
        expect_failure 1 "bad.csv:$line: " quern group --by key --sum n bad.csv --split-size 9000
    done
}

test_rows_that_the_short_cut_leaves_are_skipped_one_by_one() {
    sed -e '50s/^[^,]*/1x/' -e '51s/^[^,]*/2.5/' -e '2000s/^[^,]*/99999999999999999999/' in.csv >bad.csv
    run quern run "$BUILT_JOB" bad.csv --skip-bad-records 3
    expect_same <(greatest_of <(sed '50,51d;2000d' in.csv)) "$STDOUT"
    expect_message 'bad.csv:50: ' 'bad.csv:51: ' 'bad.csv:2000: '
}

run_tests "$@"
