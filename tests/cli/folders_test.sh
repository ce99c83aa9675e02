#!/bin/bash
# Folders named NAME=VALUE: as columns of the rows under them, and as --partition-by writes them.
. "$(dirname "$0")/lib.sh"

# put FILE LINE...
put() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

set_up() {
    put t/y=2023/c=a%2Fb/0.csv id,n 1,10 2,20
    put t/y=2024/c=__HIVE_DEFAULT_PARTITION__/0.csv n,id 30,3
    put t/y=2024/c=50%/0.csv id,n 4,40
}

test_folders_below_the_input_are_columns() {
    run quern select t/
    expect_output id,n,y,c 1,10,2023,a/b 2,20,2023,a/b 4,40,2024,50% 3,30,2024,
    run quern sort t/y=2024 --by id --to jsonl
    expect_output '{"id":"3","n":"30","c":null}' '{"id":"4","n":"40","c":"50%"}'
    run quern select t/y=2023/*/0.csv
    expect_output id,n 1,10 2,20
    run quern group t --by y --sum n --on processes --split-size 4
    expect_output y,sum_n 2023,30 2024,70
    run quern select t --let 'z=y+1' --columns id,z --limit 1
    expect_output id,z 1,2024
    expect_failure 1 "the columns are 'id', 'n', 'y', 'c'" quern group t --by x
    tar cf t.tar t
    run quern group t.tar --by y
    expect_output y,count 2023,2 2024,2
}

test_a_file_outside_the_folders_has_nulls() {
    put t/0.csv id,n 0,0
    put t/z/0.csv id,n 9,90
    run quern select t --where 'y=\N'
    expect_output id,n,y,c 0,0,, 9,90,,
    run quern group t --by y
    expect_output y,count ,2 2023,2 2024,2
}

test_a_files_own_column_wins() {
    put t/y=2025/c=x/0.csv id,Y,n 5,1999,50
    run quern select t --where y=1999
    expect_output id,n,y,c 5,50,1999,x
    run quern select t --where y=2025
    expect_output id,n,y,c
}

test_where_skips_folders() {
    put t/y=2025/c=x/0.csv id,n 5,50,too,wide
    printf '\x1f\x8b\x08damaged' >t/y=2025/c=x/1.csv.gz
    run quern group t --where 'y<2025' --where 'c~/' --sum n
    expect_output sum_n 30
    rm t/y=2025/c=x/1.csv.gz
    run quern select t --where y=2023 --split-size 4 --columns id
    expect_output id 1 2
    expect_failure 1 "'a/b'" quern select t --where 'c>5'
    put u.csv id 1 3
    run quern join u.csv t/y=2024 --by id --left --where 'c=\N' --skip-bad-records 1
    expect_output id,n,c 1,, 3,30,
}

test_every_format_of_rows_gets_the_columns() {
    put j/k=%22q/0.jsonl '{"a":1}' '{ }'
    put j/k=b/0.json '[{"a":2,"k":"own"}]'
    run quern select j
    expect_output '{"a":1,"k":"\"q"}' '{"k":"\"q"}' '{"a":2,"k":"own"}'
    run quern select j --to tsv --where k=own
    expect_output $'a\tk' $'2\town'
    run quern group j --by k --to csv
    expect_output k,count '"""q",2' own,1
    put m/k=1/0.md '| a | b |' '|---|---|' '| 1 | 2 |'
    run quern select m --format markdown --to csv
    expect_output a,b,k 1,2,1
    put l/k=1/access.log '1.2.3.4 - - [10/Oct/2024:13:55:36 +0000] "GET / HTTP/1.1" 200 5'
    run quern group l --by k,status --to csv
    expect_output k,status,count 1,200,1
    put p/k=1/0.txt 'some words'
    put p/k=2/0.txt 'other words'
    run quern select p --format lines --where k=2
    expect_output 'other words'
}

test_the_cache_tells_folders_apart() {
    put s/k=1/0.csv n 1
    put s/k=2/0.csv n 1
    touch -d '1 hour ago' s/*/0.csv
    run quern group s --by k --cache cache
    mv s/k=2 s/k=3
    run quern group s --by k --cache cache
    expect_output k,count 1,1 3,1
}

# ---- --partition-by ----

list() {
    (cd "$1" && find . -type f -name 'part-*' | sort)
}

test_each_value_gets_a_folder_and_reads_back() {
    run quern sort t --by id:desc -O out --partition-by y,c
    expect_file <(list out) './y=2023/c=a%2Fb/part-00000.csv' './y=2024/c=50%25/part-00000.csv' \
        ./y=2024/c=__HIVE_DEFAULT_PARTITION__/part-00000.csv
    expect_file out/y=2023/*/part-00000.csv id,n 2,20 1,10
    expect_file out/_SUCCESS </dev/null
    expect_same <(quern sort t --by id) <(quern sort out --by id)
}

test_no_value_leaves_the_folder() {
    printf '%s\n' _k,n ..,1 ../../x,2 /,3 ,4 '\N,5' __HIVE_DEFAULT_PARTITION__,6 $'"a\nb",7' \
        $'caf\xe9,8' 'é: ?,9' >in.csv
    mkdir deep
    run quern select in.csv -O deep/out --partition-by _k
    expect_file <(ls deep) out
    expect_file <(ls deep/out) %5Fk=%2F %5Fk=%5F_HIVE_DEFAULT_PARTITION__ %5Fk=.. %5Fk=..%2F..%2Fx \
        %5Fk=__HIVE_DEFAULT_PARTITION__ %5Fk=a%0Ab %5Fk=caf%E9 '%5Fk=é%3A %3F' _SUCCESS
    run quern sort deep/out --by n 'then' select --columns _k,n
    expect_same <(sed 's/^\\N//' in.csv) "$STDOUT"
    printf 'k,n\na,1\n%0300d,2\n' 1 >long.csv
    expect_failure 1 "too long for a folder's name" quern select long.csv -O long --partition-by k
    expect_missing long
}

test_any_format_is_partitioned() {
    put in.jsonl '{"a":1, "k":"x" ,"b":[2]}' '{"k":7}' '{"a":3}'
    run quern select in.jsonl -O j.gz --partition-by k
    expect_file <(zcat j.gz/k=x/part-00000.jsonl.gz) '{"a":1,"b":[2]}'
    run quern select j.gz
    expect_output '{"k":"7"}' '{"a":3,"k":null}' '{"a":1,"b":[2],"k":"x"}'
    echo 'a b a c' | run quern wordcount -O w --partition-by count --to tsv
    expect_file w/count=1/part-00000.tsv word b c
    put u.csv id,u 1,x
    run quern join t u.csv --by id -O joined --partition-by u
    expect_file joined/u=x/part-00000.csv id,n,y,c 1,10,2023,a/b
}

test_many_folders_are_the_same_on_any_workers() {
    (echo k,n && seq 30000 | awk '{ print $1 % 300 "," $1 }') >in.csv
    run quern select in.csv -O a --partition-by k --workers 1
    run quern select in.csv -O b --partition-by k --workers 3 --split-size 20K --on processes
    diff -r a b
    expect_same <(echo n && seq 7 300 30000) a/k=7/part-00000.csv
}

test_replace_takes_only_what_quern_wrote() {
    run quern select t -O out --partition-by y
    expect_failure 1 'not empty' quern select t -O out --partition-by c
    touch out/y=2023/mine
    expect_failure 1 "'y=2023/mine'" quern select t -O out --partition-by c --replace
    rm out/y=2023/mine
    run quern select out --where y=2023 -O out --partition-by id --replace
    expect_file <(list out) ./id=1/part-00000.csv ./id=2/part-00000.csv
    cd out
    run quern select ../t --where id=3 -O . --partition-by n --replace
    expect_file <(ls) _SUCCESS n=30
}

test_partitions_that_make_no_sense_are_refused() {
    expect_failure 2 'needs -O' quern select t --partition-by y
    expect_failure 2 "no column 'x'; the columns are 'id'" quern select t -O out --partition-by x
    expect_failure 2 'leaves none' quern select t -O out --partition-by id,n --partition-by y,c
    expect_failure 2 twice quern select t -O out --partition-by y,Y
    expect_failure 2 --partitions quern sort t -O out --partition-by y --partitions 2
    expect_missing out
}

run_tests "$@"
