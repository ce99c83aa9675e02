#!/bin/bash
# SQLite as input and output.
DB=sqlite:app.db INTEGER=integer REAL=real
SHARE='PRAGMA journal_mode = WAL' RECLAIM='PRAGMA wal_checkpoint'
. "$(dirname "$0")/tables.sh"

sql() {
    sqlite3 -bail -nullvalue NULL -cmd '.timeout 60000' app.db "$1"
}

columns_of() {
    sql "SELECT name || ' ' || lower(type) FROM pragma_table_info('$1')"
}

table_names() {
    sql 'SELECT name FROM sqlite_master ORDER BY 1'
}

test_a_missing_file_is_an_error_and_is_not_made() {
    expect_failure 1 'sqlite:app.db: No such file' quern wordcount $DB --table t
    echo fail | run_with_status 1 quern run "$MISHAP" -o $DB --into t
    expect_missing app.db
    expect_failure 1 'No such file' quern wordcount -o sqlite:nowhere/app.db --into t
    seq 100 >app.db
    expect_failure 1 'not a database' quern wordcount -o $DB --into t --replace
    seq 100 | expect_file app.db
}

test_a_file_name_is_only_a_file_name() {
    echo a | run quern wordcount -o sqlite::memory: --into t
    run quern group "sqlite:$PWD/:memory:" --table t
    expect_output count 1
}

test_options_must_fit_together() {
    expect_failure 2 'need an input such as sqlite:FILE' quern wordcount app.db --table t
    expect_failure 2 'not both' quern wordcount $DB --table t --query 'SELECT 1'
    expect_failure 2 'a database each' quern wordcount $DB --table a --table b
    expect_failure 2 'with --into' quern wordcount -o $DB
    expect_failure 2 'need -o sqlite:FILE' quern wordcount -o app.db --into t
    expect_failure 2 'only -o' quern wordcount -O $DB
    expect_failure 2 'not both' quern wordcount -o $DB --into t --append --replace
}

test_a_copy_keeps_every_value_and_its_type() {
    sql "CREATE TABLE a (id INTEGER, b BLOB, r REAL, t VARCHAR(9), d DATE, any);
         INSERT INTO a VALUES (1, x'00ff', 0.1 + 0.2, '007', '2024-01-31', 5),
             (2, x'', 1e300, '', NULL, 2.0), (3, x'41', 9e999, NULL, 20240131, '7'),
             (9223372036854775807, NULL, 5e-324, 'é', 1.5, x'ff')"
    run quern sort $DB --table a --by id:num -o $DB --into b
    local values='quote(id), quote(b), quote(r), quote(t), quote(d), quote(any)'
    sql "SELECT $values FROM b" | expect_same <(sql "SELECT $values FROM a") -
    expect_equal "$(columns_of a)" "$(columns_of b)"
}

test_a_column_without_a_type_gets_counts_as_numbers() {
    sql 'CREATE TABLE words (word, count)'
    echo 7 | run quern wordcount -o $DB --into words --append
    expect_rows 'SELECT quote(word), quote(count) FROM words' "'7'|1"
}

test_a_number_is_never_rounded_to_fit() {
    sql 'CREATE TABLE t (sum_n NUMERIC)'
    printf '%s\n' n 12345678901234567890.5 |
        expect_failure 1 'row 1 (12345678901234567890.5): SQLite would round' \
            quern group --sum n -o $DB --into t --append
}

test_a_wait_for_a_lock_can_be_interrupted() {
    make_feedback
    coproc holder { sqlite3 app.db; }
    echo "BEGIN EXCLUSIVE; SELECT 'held';" >&"${holder[1]}"
    read -r <&"${holder[0]}"
    start quern wordcount $DB --table feedback
    wait_until has_open "$master" app.db
    kill -TERM "$master"
    finish 143
    echo .quit >&"${holder[1]}"
}

has_open() {
    [[ $(find "/proc/$1/fd" -lname "*/$2") ]]
}

run_tests "$@"
