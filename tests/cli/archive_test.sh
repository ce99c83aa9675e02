#!/bin/bash
# zip and tar, read as folders.
. "$(dirname "$0")/lib.sh"

TOTALS=('shop,sum_n' 'east,5' 'west,2')

set_up() {
    mkdir -p sales/b sales/__MACOSX
    printf 'shop,n\neast,1\n' >sales/a.csv
    printf 'n,shop\n2,west\n' >sales/b/b.csv
    printf 'shop,n\neast,4\n' | gzip >sales/_c.csv.gz
    echo no | tee sales/__MACOSX/a.csv sales/._a.csv >sales/_SUCCESS
}

add_up() {
    quern group --by shop --sum n --to csv "$@"
}

# write_archive PYTHON: with tarfile, zipfile and io at hand.
write_archive() {
    python3 -W ignore -c "import io, tarfile, zipfile; $1"
}

test_each_member_has_its_own_header() {
    zip -qr sales.zip sales
    tar cf sales.tar ./sales
    tar cf old.tar --format v7 sales
    tar czf sales.tgz sales
    gzip -k sales.zip
    cp sales.tgz nameless
    bzip2 -k sales.tar && xz -k sales.tar && zstd -q sales.tar && lz4 -q sales.tar sales.tar.lz4
    for archive in sales.* old.tar nameless; do
        run add_up "$archive"
        expect_output "${TOTALS[@]}"
        expect_no_message
    done
    TMPDIR=/absent run add_up sales.zip --on processes --work new/work
    expect_missing new
    expect_output "${TOTALS[@]}"
}

test_an_archive_may_come_through_a_pipe() {
    zip -qr - sales | run add_up
    expect_output "${TOTALS[@]}"
    tar cz sales | run add_up --on processes
    expect_output "${TOTALS[@]}"
    tar c sales | run quern grep west
    expect_output 2,west
    run quern grep -c shop <(tar cJ sales) <(zip -qr - sales)
    expect_output 6
    echo 'a b' | zip -q | run quern wordcount
    expect_output $'a\t1' $'b\t1'
}

test_members_are_read_in_name_order_where_their_archive_is() {
    mkdir in
    for name in a c d e g; do echo $name >$name; done
    tar czf inner.tgz e d
    zip -q in/b.zip inner.tgz c
    mv a g in
    run quern grep . in c
    expect_output a c d e g c
}

test_a_message_names_the_member() {
    printf 'shop,n\neast,1\neast,many\n' >sales/bad.csv
    zip -qr sales.zip sales
    expect_failure 1 'sales.zip/sales/bad.csv:3' add_up sales.zip
    tar c sales | expect_failure 1 'standard input/sales/bad.csv:3' add_up
}

test_a_large_member_is_split() {
    seq 20000 >numbers
    tar czf numbers.tgz numbers sales/a.csv
    run quern grep '^[0-9]' numbers.tgz --split-size 4K --workers 3
    expect_same numbers "$STDOUT"
}

test_a_job_resumes_from_an_archive() {
    mkdir in && echo a >in/a && echo b >in/b
    tar czf in.tgz in
    export NOTES=$PWD/notes
    # shellcheck disable=SC2016 # a file that the command named would count as part of the job
    local job=(quern run --map 'tee -a "$NOTES.seen" | { ! grep b || [ -e "$NOTES.mended" ]; }'
        --each-file in.tgz --work work --attempts 1 --workers 1 --resume -o out)
    run_with_status 1 "${job[@]}"
    touch "$NOTES.mended"
    run "${job[@]}"
    expect_file "$NOTES.seen" a b b
}

test_links_and_repeated_names_follow_tar() {
    echo old >a && tar cf x.tar a
    echo new >a && ln a hard && echo outside >secret && ln -s secret soft
    tar rf x.tar a hard soft
    run quern grep . x.tar
    expect_output new new
    tar cf y.tar secret
    cat x.tar y.tar | run quern grep .
    expect_output new new outside
}

test_nothing_is_written_under_a_members_name() {
    write_archive "z = zipfile.ZipFile('x.zip', 'w')
for name in '../up', '$PWD/absolute', 'café': z.writestr(name, 'a')
z.close()"
    run quern wordcount x.zip
    expect_output $'a\t3'
    expect_missing ../up
    expect_missing absolute
}

test_an_empty_archive_is_an_empty_folder() {
    write_archive "zipfile.ZipFile('x.zip', 'w').close(); tarfile.open('x.tgz', 'w:gz').close()"
    run quern wordcount x.zip x.tgz
    expect_no_output
}

test_a_zip_may_have_a_long_comment() {
    write_archive "
for name, comment in ('a', b'c' * 30000), ('b', b'PK\5\6 ' * 13107), ('empty', b'c'):
    with zipfile.ZipFile(name + '.zip', 'w') as z:
        z.comment = comment
        if name != 'empty':
            z.writestr('words', name)"
    run quern wordcount a.zip b.zip empty.zip
    expect_output $'a\t1' $'b\t1'
    run quern wordcount <a.zip
    head -c -100 a.zip | expect_failure 1 'the zip archive is damaged' quern wordcount
}

test_a_damaged_archive_is_refused() {
    seq 20000 >numbers
    zip -q0 x.zip numbers && tar cf x.tar sales/a.csv numbers && gzip -k x.tar
    head -c -100 x.zip >short.zip
    expect_failure 1 'short.zip: the zip archive is damaged' quern wordcount short.zip
    sed s/^12345$/12346/ x.zip >changed.zip
    expect_failure 1 'changed.zip/numbers: the zip archive is damaged' quern wordcount changed.zip
    for size in 300 1024 5000; do
        head -c $size x.tar >short.tar
        expect_failure 1 'the tar archive is damaged' quern wordcount short.tar
    done
    head -c -4 x.tar.gz | expect_failure 1 'the gzip data is truncated' quern wordcount
}

test_what_cannot_be_read_is_named() {
    zip -qP secret locked.zip sales/a.csv
    expect_failure 1 'locked.zip/sales/a.csv: this is encrypted' add_up locked.zip
    write_archive "z = zipfile.ZipFile('x.zip', 'w'); z.writestr('a', '1'); z.writestr('a', '2')
z.close()"
    expect_failure 1 'x.zip/a: the archive has two different members' quern wordcount x.zip
}

test_limits_are_kept() {
    echo a >0.zip
    for depth in {1..9}; do zip -q "$depth.zip" $((depth - 1)).zip; done
    run quern wordcount 8.zip
    expect_output $'a\t1'
    expect_failure 1 'nested deeper than the limit of 8' quern wordcount 9.zip
    truncate -s 100G holes && tar cSzf holes.tgz holes
    expect_failure 1 'expands to more than the limit' quern wordcount holes.tgz
}

run_tests "$@"
