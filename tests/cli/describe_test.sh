#!/bin/bash
# quern describe.
. "$(dirname "$0")/lib.sh"

HEADER=column,holds,values,missing,distinct,min,max,commonest

test_each_column_gets_its_kind_counts_range_and_commonest_values() {
    printf '%s\n' n,price,day,shop,none '10,2.5,Mar 4 2024,b,' '9,NA,Feb 1 2024,a,' \
        '9,-1e30,Feb 1 2024,b,' '100,,Jan 2 2025,b,' '9,7,Feb 1 2024,a,' >in.csv
    for split in 1M 40; do
        run quern describe in.csv --to csv --split-size $split
        expect_output $HEADER 'n,integers,5,0,3,9,100,9 (3)' 'price,numbers,3,2,3,-1e30,7,' \
            'day,dates,5,0,3,Feb 1 2024,Jan 2 2025,Feb 1 2024 (3)' \
            'shop,text,5,0,2,a,b,"b (3), a (2)"' none,nothing,0,5,0,,,
        expect_message 'header on line 1' '5 rows'
    done
}

test_it_says_how_the_file_was_read_above_the_table() {
    printf '%s\n' 'Sales of March' '' 'shop;paid' 'a;1,5' 'b;10,5' | gzip >in.csv.gz
    run quern describe in.csv.gz --decimal-comma
    expect_output <<'END'
in.csv.gz: csv, compressed with gzip, separator ';', quoting: double quotes, lines skipped at the top: 2, header on line 3
2 rows

column  holds    values  missing  distinct  min  max   commonest
──────  ───────  ──────  ───────  ────────  ───  ────  ─────────
shop    text          2        0         2  a    b
paid    numbers       2        0         2  1,5  10,5
END
}

test_a_file_that_other_jobs_refuse_shows_its_bad_rows_and_odd_cells() {
    { echo shop,paid; seq 5 | sed 's/.*/a,&\nb,&,extra/'; echo c,unknown; } >in.csv
    expect_failure 1 'in.csv:3' quern group --sum paid in.csv
    run quern describe in.csv
    expect_contains "$STDOUT" '6 rows' "integers; 1 not, as 'unknown'"
    expect_message 'in.csv:3: the row has 3 cells' 'skipped 5 bad records'
    expect_equal 4 "$(wc -l <"$STDERR")"
}

test_a_file_that_cannot_be_read_shows_its_first_lines() {
    seq 100 | sed 's/$/,2/; 9s/$/\x1b/' >in.csv
    expect_failure 1 'looks like data' quern describe in.csv
    expect_message '   1  1,2' '   9  9,2\x1b' '  10  10,2'
    expect_equal 12 "$(wc -l <"$STDERR")"
}

test_inputs_that_do_not_fit_together_are_described_one_by_one() {
    printf '%s\n' shop,paid a,1 >a.csv
    cp a.csv b.csv
    printf '%s\n' '{"user":{"id":1}}' '{"user":null}' >c.jsonl
    run quern describe a.csv b.csv
    expect_contains "$STDOUT" 'a.csv and 1 more file: csv' '2 rows'
    printf '%s\n' user,visits ada,2 >d.csv
    expect_failure 1 "no column 'shop'" quern describe a.csv d.csv
    expect_contains "$STDOUT" 'a.csv: csv' 'd.csv: csv' 'visits  integers'
    run quern describe c.jsonl
    expect_contains "$STDOUT" 'c.jsonl: jsonl' 'user     JSON'
}

test_json_is_described_by_its_paths() {
    printf '%s\n' '{"id":1,"user":{"name":"\u00e9","tags":[{"n":2}]}}' '{"user":{"name":"-"}}' >in.jsonl
    seq 30000 | sed 's/.*/{"id":1}/' >>in.jsonl
    echo '{"late":{"ok":true}}' >>in.jsonl
    run quern describe in.jsonl --null - --to csv --split-size 100K
    expect_output $HEADER 'id,integers,30001,2,1,1,1,1 (30001)' user,JSON,2,30001,2,,, \
        user.name,text,1,30002,1,é,é, user.tags,JSON,1,30002,1,,, \
        user.tags.0.n,integers,1,30002,1,2,2, late,JSON,1,30002,1,,, late.ok,JSON,1,30002,1,,,
}

test_members_whose_names_are_data_do_not_flood_the_table() {
    seq 1000 | sed 's/.*/{"by":{"id&":1,"total":&}}/' | run quern describe --to csv
    expect_contains "$STDOUT" 'by.total,integers,1000' '950 more members'
    expect_equal 54 "$(wc -l <"$STDOUT")"
}

test_csv_and_json_get_a_table_each() {
    mkdir both
    printf '%s\n' shop,paid a,1 | tee both/a.csv >both/c.csv
    echo '{"shop":"a","visits":2}' >both/b.jsonl
    local inputs
    for inputs in 'both/a.csv both/b.jsonl' 'both/b.jsonl both/a.csv' both; do
        # shellcheck disable=SC2086 # several words
        run quern describe $inputs
        expect_contains "$STDOUT" 'paid    integers' 'visits  integers'
        expect_no_message
    done
    expect_failure 2 'in one table' quern describe both/a.csv both/b.jsonl --to csv
    expect_failure 2 'in one table' quern describe both --to csv
    rm both/a.csv
    mv both/b.jsonl both/b
    echo visits,shop >both/c.csv
    echo 1,a >>both/c.csv
    expect_failure 1 'in one table' quern describe both --to csv
}

test_a_table_without_rows_still_lists_its_columns() {
    echo shop,paid | run quern describe --to csv
    expect_output $HEADER shop,nothing,0,0,0,,, paid,nothing,0,0,0,,,
}

run_tests "$@"
