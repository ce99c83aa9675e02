#!/bin/bash
# What in a folder is data, and what is no text.
. "$(dirname "$0")/lib.sh"

picture() {
    printf '\x89PNG\r\n\x1a\n\0\0\0\rIHDR words\n'
}

test_an_underscore_hides_only_markers() {
    mkdir -p in/{_temporary,_delta_log,_posts}
    echo a | tee in/__init__.py in/_posts/x >in/_metadata.csv
    echo no | tee in/{_SUCCESS,_metadata,_committed_12,_started_12,_temporary/x} >in/_delta_log/x
    run quern wordcount in
    expect_output $'a\t3'
}

test_a_picture_in_a_folder_is_left_out_with_a_notice() {
    mkdir in
    printf 'n\n2\n1\n' >in/a.csv
    picture >in/logo
    printf '%%PDF-1.4\n1 0 obj\n' >in/report.pdf
    python3 -c "import random, sys; random.seed(1); sys.stdout.buffer.write(random.randbytes(999))" >in/noise.bin
    run quern sort in
    expect_output n 1 2
    expect_message 'in/logo (a picture)' 'in/report.pdf (a PDF' 'in/noise.bin (binary data)'
}

test_what_is_no_text_is_refused_by_name() {
    picture >x.txt
    expect_failure 1 'x.txt: this is a picture' quern wordcount x.txt
    expect_failure 1 'x.txt: this is a picture' quern group --count x.txt
    picture | gzip | expect_failure 1 'standard input: this is a picture' quern grep words
}

test_a_file_that_may_hold_rows_is_never_left_out() {
    mkdir in
    echo a >in/a
    printf 'Obj\1\4' >in/b
    expect_failure 1 'in/b: this is an Avro file' quern grep a in
    expect_no_output
    printf 'SQLite format 3\0' >in/b
    expect_failure 1 'sqlite:' quern grep a in
    echo '<Types/>' >'[Content_Types].xml'
    zip -q - '[Content_Types].xml' >in/b
    expect_failure 1 'in/b: this is a spreadsheet' quern grep a in
}

test_a_job_of_whole_files_gets_every_file() {
    mkdir in
    picture >in/a.png && printf 'PAR1\x15' >in/b && echo text >in/c
    cat >sizes.c <<'END'
#include <quern.h>
static void map(quern_task *task, quern_bytes file)
{
    quern_emit_int(task, quern_text(quern_input_file(task)), (int64_t)file.size);
}
static void prepare(quern_task *task, quern_job *job)
{
    job->records = QUERN_WHOLE_FILES;
}
QUERN_JOB(.map = map, .prepare = prepare);
END
    run quern run sizes.c in
    expect_output $'in/a.png\t23' $'in/b\t5' $'in/c\t5'
    expect_no_message
}

test_odd_text_is_still_text() {
    mkdir in
    { head -c 5000 /dev/zero && echo ' found'; } >in/app.log.1
    printf 'found\1\2\3\e[0m\n' >in/hive.dat
    echo 'GIF89a found' >in/formats
    echo 'found in git-lfs' >in/pointer.png
    run quern grep -c found in
    expect_output 4
    expect_no_message
}

test_text_compressed_twice_is_read() {
    echo a | gzip | gzip >x.gz
    run quern wordcount x.gz
    expect_output $'a\t1'
    gzip <x.gz | expect_failure 1 'compressed more than twice' quern wordcount
}

test_lz4_is_read_and_written() {
    seq 100000 >numbers
    lz4 -BD <numbers | run quern grep . -o out.lz4
    expect_same numbers <(lz4 -dc out.lz4)
}

test_parts_end_as_their_folder_does() {
    printf 'a,b\n1,2\n' >in.csv
    run quern sort in.csv -O out.jsonl.gz/
    run quern sort in.csv -O out.tsv
    run quern sort in.csv -O other.csv.gz --to jsonl
    expect_equal 'out.jsonl.gz/part-00000.jsonl.gz out.tsv/part-00000.tsv' "$(echo out.*/part*)"
    expect_equal other.csv.gz/part-00000.gz "$(echo other.*/part*)"
    run quern sort out.jsonl.gz --by a --to csv
    expect_same in.csv "$STDOUT"
}

run_tests "$@"
