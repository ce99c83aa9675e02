#!/bin/bash
# An output destroys nothing that the job has not read, and is what its name says.
. "$(dirname "$0")/lib.sh"

set_up() {
    mkdir -p data/deep
    seq 3 >data/a
    seq 4 6 >data/deep/b
}

write_side_job() {
    cat >side.c <<'END'
#include <quern.h>
static void map(quern_task *task, quern_bytes line)
{
    quern_emit_to(task, "copy", line, quern_text("y"));
}
QUERN_JOB(.map = map);
END
}

test_no_output_overwrites_the_code_of_its_job() {
    write_side_job
    echo '#include "more.h"' >>side.c
    echo 'enum { MORE };' >more.h
    echo '{ print }' >map.awk
    echo 'import quern' >job.py
    echo 1 >seen
    cksum side.c more.h map.awk job.py >before
    local job=(quern run side.c data/a --side-output copy=copy)
    expect_failure 2 "the job's code" "${job[@]}" -o data/../side.c --replace
    expect_failure 2 "the job's code" "${job[@]}" -o more.h
    expect_failure 2 "the job's code" "${job[@]}" --stats side.c
    expect_failure 2 "the job's code" "${job[@]}" 'then' sort -o side.c
    expect_failure 2 "the job's code" quern run side.c data/a --side-output copy=side.c
    expect_failure 2 "the job's code" quern run --map 'awk -f map.awk' data/a -o map.awk
    expect_failure 2 "the job's code" quern run job.py --report job.py
    cksum side.c more.h map.awk job.py | expect_same before -
    run quern run --map 'grep -vf seen' data/a -o seen
    expect_file seen 2 3
}

test_a_file_in_an_input_folder_is_not_overwritten_unread() {
    ln -s data/deep/b link
    echo 7 >outside
    ln -s ../outside data/c
    local path
    for path in data/a "$PWD/data/deep/../deep/b" link outside; do
        expect_failure 2 'lies in the input folder data' quern sort data -o "$path"
        expect_failure 2 'which is an input' quern sort data --stats "$path"
        expect_failure 2 'which is an input' quern sort data --report "$path"
    done
    write_side_job
    expect_failure 2 'lies in the input folder' quern run side.c data --side-output copy=data/a
    run quern sort data
    expect_output 1 2 3 4 5 6 7
}

test_nor_is_a_file_that_the_folder_would_leave_out() {
    echo secret >data/.env
    printf '\x89PNG\r\n\x1a\n\0\0\0' >data/deep/picture
    local path
    for path in data/.env data/deep/picture; do
        expect_failure 2 'lies in the input folder data' quern sort data -o $path
        expect_failure 2 'which is an input' quern sort data --stats $path
    done
    expect_file data/.env secret
    run quern sort data -o data/.env --replace
    echo old >database
    run quern sort data -o database
}

test_a_nightly_job_replaces_its_own_results() {
    local job=(quern sort data -o data/all --stats data/stats.json --report data/report.html)
    run "${job[@]}"
    expect_failure 2 'give --replace' "${job[@]}"
    echo 7 >>data/deep/b
    run "${job[@]}" --replace
    expect_file data/all 1 2 3 4 5 6 7
}

test_a_file_that_is_read_or_empty_may_be_replaced() {
    touch data/empty
    run quern sort data -o data/empty
    rm data/empty
    run quern sort data/a data -o data/a
    expect_file data/a 1 2 3 4 5 6
}

test_another_name_of_the_output_is_still_read() {
    ln data/a out
    run quern sort data -o out
    expect_file out 1 2 3 4 5 6
    expect_file data/a 1 2 3
}

test_stats_do_not_replace_standard_input() {
    # shellcheck disable=SC2094 # that is the mistake
    expect_failure 2 'which is an input' quern sort --stats data/a <data/a
}

test_a_database_is_not_overwritten() {
    sqlite3 app 'CREATE TABLE t (a)'
    cp app before
    ln -s app link
    write_side_job
    local path option
    for path in app link app-wal; do
        for option in -o --stats --report; do
            expect_failure 2 'holds a database' quern sort data $option $path --replace
        done
        expect_failure 2 'holds a database' quern run side.c data --side-output copy=$path
    done
    expect_failure 2 'holds a database' quern buckets --partitions 2 -o app
    cmp app before
    expect_failure 2 'which is the output' quern sort data -o sqlite:new --into t --stats new
}

# shellcheck disable=SC2094,SC2002 # each way to read the file that is written
test_lines_added_during_a_rewrite_are_kept() {
    local job=(quern run --map 'cat; echo 9 >>data/a' -o data/a)
    expect_failure 1 'data/a: something wrote to it' "${job[@]}" data/a
    expect_failure 1 'data/a: something wrote to it' "${job[@]}" <data/a
    cat data/a | expect_failure 1 'data/a: something wrote to it' "${job[@]}"
    expect_file data/a 1 2 3 9 9 9
}

test_lines_added_to_a_part_during_a_rewrite_are_kept() {
    run quern sort data/a -O out --partitions 1
    expect_failure 1 'something wrote to it' \
        quern run --map 'cat; echo 9 >>out/part-00000' out -O out --replace
    expect_file out/part-00000 1 2 3 9
}

test_a_busy_writer_loses_no_line() {
    local count=0 writer
    : >live
    (until [[ -e stop ]]; do
        echo $((++count)) >>live
        sleep 0.01
    done && echo "$count" >count) &
    writer=$!
    for _ in {1..40}; do
        quern grep '' live -o live 2>"$STDERR" || expect_message 'left as it is'
    done
    touch stop
    wait $writer
    sort -n live | expect_same <(seq "$(<count)") -
}

test_a_name_that_promises_another_format_is_refused() {
    printf 'k\na\n' >a.csv
    local name
    for name in out.xlsx OUT.XLS out.avro out.db out.zip out.tar.gz out.csv.GZ out.csv.gzip \
        out.avro.zst out.xml out.html; do
        expect_failure 2 "$name: the name promises" quern sort a.csv -o $name
        expect_failure 2 'the name promises' quern sort a.csv -O $name/
        expect_missing $name
    done
    expect_failure 2 'the name promises' quern sort a.csv --to csv -o out.xlsx
    expect_failure 2 'the name promises' quern sort a.csv --stats out.xlsx
    write_side_job
    expect_failure 2 'the name promises' quern run side.c data --side-output copy=out.xlsx
}

test_other_names_are_free() {
    mkdir in.zip
    local name
    for name in out.2024 out.dat in.zip/out out.xlsx.txt lines.xml; do
        run quern sort data/a -o $name
        expect_same data/a $name
    done
}

test_stats_are_compressed_as_their_name_says() {
    run quern sort data --stats data/stats.json.gz
    run quern sort data --stats data/stats.json.gz
    gzip -dc data/stats.json.gz | expect_contains - '"succeeded": true'
}

run_tests "$@"
