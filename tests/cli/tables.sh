# shellcheck shell=bash
# The cases that every database must pass. The file that includes this one gives:
#
#     $DB, $DB_AGAIN      the database, spelt in two ways
#     $INTEGER, $REAL     its names for those types
#     $SHARE, $RECLAIM    statements that let others write during a read, and that reuse freed space
#     sql STATEMENTS      prints rows as a|b, with NULL for a null
#     columns_of TABLE    prints "name type" for each
#     table_names
. "$(dirname "${BASH_SOURCE[0]}")/mishaps.sh"
. "$(dirname "${BASH_SOURCE[0]}")/kills.sh"

# expect_rows QUERY ROW...
expect_rows() {
    run sql "$1"
    expect_output "${@:2}"
}

make_feedback() {
    sql "CREATE TABLE feedback (id integer, body text);
         INSERT INTO feedback VALUES (1, 'b a'), (2, NULL), (3, ''), (4, 'a'), (5, 'c
a')"
}

# make_events MIDDLE: 3,000 rows over several blocks, of which the 1,500th is MIDDLE.
make_events() {
    sql "CREATE TABLE events AS
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
         SELECT CASE i WHEN 1500 THEN '$1' ELSE 'event ' || (i % 7) END AS what FROM n"
    sql 'SELECT what FROM events' >events.txt
}
EVENTS=(quern run "$MISHAP" "$DB" --table events --split-size 8K --workers 1)

expect_counted_events() {
    sql 'SELECT key, value FROM counts ORDER BY key' | tr '|' '\t' | expect_same <(counted events.txt) -
}

test_words_go_from_one_table_to_another() {
    make_feedback
    run quern wordcount "$DB" --table feedback --column body -o "$DB" --into word_freq
    expect_no_message
    expect_rows 'SELECT * FROM word_freq' 'a|3' 'b|1' 'c|1'
    expect_equal "word text,count $INTEGER" "$(columns_of word_freq | paste -sd ,)"
    expect_equal 'feedback,word_freq' "$(table_names | paste -sd ,)"
}

test_views_and_queries_are_read() {
    make_feedback
    sql 'CREATE VIEW late AS SELECT body FROM feedback WHERE id > 3'
    run quern wordcount "$DB" --table late
    expect_output $'a\t2' $'c\t1'
    run quern run "$MISHAP" --set shape=copy "$DB" \
        --query 'SELECT id, id, body FROM feedback WHERE id > 3 ORDER BY 1 DESC -- the last two'
    expect_output $'5\t5\tc a\t1' $'4\t4\ta\t1'
    run quern group "$DB" --query 'SELECT * FROM feedback; ' --where 'id>=2'
    expect_output count 4
}

make_shop() {
    sql "CREATE TABLE orders (id integer, who integer, note text);
         INSERT INTO orders VALUES (1, 7, 'b a'), (2, NULL, ''), (3, 8, NULL), (3, 8, NULL);
         CREATE TABLE people (who integer, height $REAL);
         INSERT INTO people VALUES (7, 2), (NULL, 1.5)"
}

test_tables_join_with_tables_and_files() {
    make_shop
    run quern join --left --by who "$DB" "$DB" --table orders --table people -o "$DB" --into pairs
    expect_rows 'SELECT id, who, note, height FROM pairs WHERE id = 2' '2|NULL||NULL'
    expect_equal "id $INTEGER,who $INTEGER,note text,height $REAL" \
        "$(columns_of pairs | paste -sd ,)"
    run quern join --by who "$DB" "$DB" --query 'SELECT id, who FROM orders' \
        --query 'SELECT who, who + 1 AS next FROM people'
    expect_output id,who,next 1,7,8
    printf '%s\n' who,name 7,Ann >names.csv
    run quern join --by who names.csv "$DB" --table orders
    expect_output who,name,id,note '7,Ann,1,b a'
}

test_every_job_reads_a_table() {
    make_shop
    run quern uniq --count "$DB" --table orders -o "$DB" --into once
    expect_rows 'SELECT * FROM once' '1|7|b a|1' '2|NULL||1' '3|8|NULL|2'
    run quern grep 'b a' "$DB" --table orders
    expect_output id,who,note '1,7,b a'
    run quern index "$DB" "$DB" --table orders --table once --column note -o "$DB" --into words
    expect_rows "SELECT file FROM words WHERE word = 'a'" "$DB#once" "$DB#orders"
    run quern shard --by id --partitions 2 "$DB" --table orders -O parts
    expect_same <(printf '%s\n' '1,7,b a' '2,,""' 3,8, 3,8,) <(tail -qn +2 parts/part-* | sort)
    run quern run "$DB" --query 'SELECT id FROM orders' --map cat --reduce 'uniq | cut -f 1' \
        -o "$DB" --into ids
    expect_rows 'SELECT key FROM ids' 1 2 3
}

test_a_query_cannot_change_anything() {
    make_feedback
    local query
    for query in 'DELETE FROM feedback RETURNING body' 'SELECT 1; DELETE FROM feedback'; do
        run_with_status 1 quern wordcount "$DB" --query "$query"
    done
    expect_rows 'SELECT count(*) FROM feedback' 5
}

test_null_is_not_empty_text() {
    make_feedback
    run quern group "$DB" --table feedback --by body --where 'id<4'
    expect_output body,count ,1 '"",1' 'b a,1'
    run quern group "$DB" --table feedback --by body --where 'id<4' -o "$DB" --into bodies
    expect_rows 'SELECT * FROM bodies' 'NULL|1' '|1' 'b a|1'
}

test_a_key_keeps_its_type_and_sums_are_exact() {
    sql "CREATE TABLE orders (shop integer, zip text, amount numeric);
         INSERT INTO orders VALUES (7, '01', 0.1), (7, '01', 0.2), (7, '01', 0.4), (NULL, '2', 0.1)"
    run quern group "$DB" --table orders --by shop,zip --sum amount --mean amount -o "$DB" --into t
    expect_rows 'SELECT shop + 1, zip, sum_amount FROM t' 'NULL|2|0.1' '8|01|0.7'
    expect_equal "shop $INTEGER,zip text,sum_amount numeric,mean_amount $REAL" \
        "$(columns_of t | paste -sd ,)"
    printf '%s\n' n 12345678901234567890.123 1 | run quern group --sum n -o "$DB" --into wide
    expect_rows 'SELECT * FROM wide' 12345678901234567891.123
}

test_a_job_without_columns_gets_types_from_its_results() {
    printf '%s\n' 007 007 | run quern run "$MISHAP" -o "$DB" --into counts
    expect_equal "key text,value $INTEGER" "$(columns_of counts | paste -sd ,)"
    expect_rows 'SELECT * FROM counts' '007|2'
    sql 'CREATE TABLE mine (what text, times integer)'
    echo a | run quern run "$MISHAP" -o "$DB" --into mine --append
    expect_rows 'SELECT * FROM mine' 'a|1'
}

test_files_go_into_tables_by_their_columns() {
    sql 'CREATE TABLE t (n integer, day date, note text)'
    printf '%s\n' note,n,day a,,2024-01-31 ,2, >in.csv
    run quern sort in.csv -o "$DB" --into t --append
    expect_rows 'SELECT * FROM t' '2|NULL|' 'NULL|2024-01-31|a'
    printf '%s\n' '{"n":0.5,"zip":"01"}' '{"n":1e2,"zip":null}' >in.jsonl
    run quern grep . in.jsonl -o "$DB" --into objects
    expect_rows 'SELECT * FROM objects' '0.5|01' '100|NULL'
    expect_equal 'n numeric,zip text' "$(columns_of objects | paste -sd ,)"
}

test_no_rows_make_an_empty_table() {
    sql 'CREATE TABLE blank (body text)'
    run quern wordcount "$DB" --table blank --column body -o "$DB" --into words
    expect_equal "word text,count $INTEGER" "$(columns_of words | paste -sd ,)"
    expect_rows 'SELECT count(*) FROM words' 0
}

test_an_empty_file_has_no_rows_and_no_columns() {
    make_feedback
    : >in.csv
    expect_failure 1 'the input is empty' quern sort in.csv -o "$DB" --into made
    run quern sort in.csv -o "$DB" --into feedback --append
    expect_rows 'SELECT count(*) FROM feedback' 5
}

test_absent_input_does_not_empty_a_table() {
    make_feedback
    local into=(-o "$DB" --into feedback --replace) input
    mkdir folder
    : >empty.csv
    gzip <empty.csv >empty.csv.gz
    echo >blank.csv
    for input in - folder empty.csv empty.csv.gz blank.csv; do
        expect_failure 1 'no input at all' quern sort "$input" --format csv "${into[@]}"
    done
    sql 'CREATE TABLE total (count integer); INSERT INTO total VALUES (9)'
    false | expect_failure 1 'no input at all' quern group -o "$DB" --into total --replace
    false | expect_failure 1 'no input at all' quern run --map cat -o "$DB" --into total --replace
    expect_rows 'SELECT count, (SELECT count(*) FROM feedback) FROM total' '9|5'
}

test_input_without_rows_does_empty_a_table() {
    local into=(-o "$DB" --into t --replace)
    sql 'CREATE TABLE t (id integer, count integer); CREATE TABLE blank (id integer)'
    expect_emptied() {
        sql 'INSERT INTO t VALUES (1, 1)'
        run "$@" "${into[@]}"
        expect_rows 'SELECT count(*) FROM t' 0
    }
    echo id | expect_emptied quern group --by id
    echo '[]' | expect_emptied quern group --by id
    echo '{"id":[]}' | expect_emptied quern group --by id --explode id --format json
    echo id >header.csv
    expect_emptied quern sort header.csv
    printf 'id\n1\n' | expect_emptied quern group --by id --where 'id>1'
    expect_emptied quern group "$DB" --table blank --by id
    run quern group --by id "${into[@]}"
}

test_missing_and_repeated_names_get_numbers() {
    printf '%s\n' ,a,a, 1,2,3,4 >in.csv
    run quern sort in.csv -o "$DB" --into made
    run quern sort in.csv -o "$DB" --into made --append
    expect_rows 'SELECT column_1, a, a_2, column_4 FROM made' '1|2|3|4' '1|2|3|4'
    run quern sort "$DB" --query "SELECT 5 AS id, '007' AS id" -o "$DB" --into twice
    expect_rows 'SELECT id, id_2 FROM twice' '5|007'
}

test_a_long_message_of_the_database_keeps_its_cause() {
    sql 'CREATE TABLE totals_of_each_customer (count integer, CONSTRAINT must_be_at_least_ten CHECK (count >= 10))'
    printf 'a\n1\n' >in.csv
    expect_failure 1 must_be_at_least_ten quern group in.csv -o "$DB" --into totals_of_each_customer --append
}

test_names_and_values_stay_text() {
    local name=$'a"; DROP TABLE feedback; --\' %s'
    make_feedback
    printf '{"x\\"y);":"%s"}\n' "'); --" '\\N' '\\.' "\\t\\\\" >in.jsonl
    run quern group in.jsonl --by 'x"y);' -o "$DB" --into "$name"
    run quern group "$DB" --table "$name" --by 'x"y);' --sum count
    expect_output '"x""y);",sum_count' $'\t\\,1' "'); --,1" '\.,1' '\N,1'
    expect_rows 'SELECT count(*) FROM feedback' 5
}

test_a_table_that_exists_is_refused_before_any_work() {
    make_feedback
    echo a | expect_failure 1 'table feedback: it exists; give --replace or --append' \
        quern run "$MISHAP" -o "$DB" --into feedback
    expect_missing log
    echo a | expect_failure 1 'column "word", but the table has only "id", "body"' \
        quern wordcount -o "$DB" --into feedback --replace
    expect_rows 'SELECT count(*) FROM feedback' 5
}

test_replace_keeps_indexes_and_views_and_append_adds() {
    sql "CREATE TABLE words (note text DEFAULT 'new', count integer, word text);
         CREATE UNIQUE INDEX one_each ON words (word);
         CREATE VIEW shown AS SELECT note, word, count FROM words;
         INSERT INTO words VALUES ('old', 9, 'a')"
    echo a b a | run quern wordcount -o "$DB" --into words --replace
    echo c | run quern wordcount -o "$DB" --into words --append
    expect_rows 'SELECT * FROM shown ORDER BY word' 'new|a|2' 'new|b|1' 'new|c|1'
    echo 0 c d | expect_failure 1 'row 2 ("c", 1): ' quern wordcount -o "$DB" --into words --append
    expect_rows 'SELECT count(*) FROM words' 3
}

test_a_bad_value_shows_its_row_and_the_old_rows_stay() {
    sql "CREATE TABLE words (word text, count integer CHECK (count < 3));
         INSERT INTO words VALUES ('old', 1)"
    echo a b b b c | expect_failure 1 'table words: row 2 ("b", 3): ' \
        quern wordcount -o "$DB" --into words --replace
    expect_rows 'SELECT * FROM words' 'old|1'
}

test_a_table_can_be_both_source_and_target() {
    make_events middle
    run quern sort "$DB" --table events --by what --split-size 8K -o "$DB" --into events --replace
    sql 'SELECT * FROM events' | expect_same <(sort events.txt) -
    run quern grep . "$DB" --table events --split-size 8K -o "$DB" --into events --append
    expect_rows 'SELECT count(*) FROM events' 6000
}

# replace_during CHANGE INPUT...: starts a job that replaces `events`, and makes the change meanwhile.
replace_during() {
    rm -f waiting
    start_at_gate quern run "$MISHAP" --set shape=copy "${@:2}" -o "$DB" --into events --replace
    sql "$1"
    rm shut
}

test_replacing_the_source_loses_no_change_of_others() {
    sql "CREATE TABLE events (what text, n integer); INSERT INTO events VALUES ('gate', 1), ('a', 1);
         CREATE VIEW shown AS SELECT what FROM events; CREATE TABLE other AS SELECT what FROM events"
    sql "$SHARE"
    replace_during "INSERT INTO events VALUES ('b', 1)" "$DB_AGAIN" --table shown
    finish 1
    expect_message 'it has changed since the job read it'
    replace_during "UPDATE events SET n = 2 WHERE what = 'a'" "$DB" --query 'SELECT what FROM events'
    finish 1
    replace_during "DELETE FROM events WHERE what = 'b'" "$DB" --table shown
    finish 1
    expect_rows 'SELECT * FROM events ORDER BY 1' 'a|2' 'gate|1'
    replace_during "INSERT INTO other VALUES ('c')" "$DB" --table shown
    finish 0
    replace_during "INSERT INTO events VALUES ('d', 1)" "$DB" --query 'SELECT * FROM other'
    finish 0
    expect_rows 'SELECT what FROM events ORDER BY 1' a c gate
}

test_a_column_for_numbers_drops_no_leading_zero() {
    sql "CREATE TABLE t (i integer, n numeric, r $REAL, s text)"
    local column
    for column in i n r; do
        printf '%s\n' s,$column a,1 b,007 >in.csv
        expect_failure 1 'leading zeros of "007"' quern sort in.csv -o "$DB" --into t --append
    done
    printf '%s\n' s,i,n,r 007,0,0.5,00.25 >in.csv
    run quern sort in.csv -o "$DB" --into t --append
    expect_rows 'SELECT * FROM t' '0|0.5|0.25|007'
}

test_a_float_column_rounds_no_exact_number() {
    sql "CREATE TABLE t (n $REAL)"
    local n
    for n in 12345678901234567.89 9007199254740993 0.12345678901234567890123; do
        printf '%s\n' n 1 $n >in.csv
        expect_failure 1 'would round' quern sort in.csv -o "$DB" --into t --append
        expect_message "(\"$n\")"
    done
    printf '%s\n' n 0.1 0.10000000000000001 1.000000000000000056e-01 >in.csv
    run quern sort in.csv -o "$DB" --into t --append
    expect_rows 'SELECT n, count(*) FROM t GROUP BY n' '0.1|3'
    sql "CREATE TABLE means (mean_n $REAL)"
    printf '%s\n' n 1 1 0 | run quern group --mean n -o "$DB" --into means --append
}

test_a_generated_column_computes_its_own_values() {
    sql "CREATE TABLE t (n integer, twice integer GENERATED ALWAYS AS (n * 2) STORED, note text,
                         half $REAL GENERATED ALWAYS AS (n / 2.0) STORED);
         INSERT INTO t (n, note) VALUES (2, 'b'), (1, 'a')"
    run quern sort "$DB" --table t -o "$DB" --into t --replace
    printf '%s\n' twice,n,note '6,3,"""c"' ,4,d >in.csv
    run quern sort in.csv -o "$DB" --into t --append
    expect_rows 'SELECT n, twice, note FROM t ORDER BY n' '1|2|a' '2|4|b' '3|6|"c' '4|8|d'
    printf '%s\n' n,twice 5,10 6,13 >in.csv
    expect_failure 1 'row 2 ("6", "13"): column twice is generated' \
        quern sort in.csv -o "$DB" --into t --append
}

test_foreign_keys_hold_and_never_cascade() {
    sql "CREATE TABLE words (word text PRIMARY KEY, count integer); INSERT INTO words VALUES ('a', 1);
         CREATE TABLE uses (word text REFERENCES words, count integer)"
    echo a b | expect_failure 1 'constraint' quern wordcount -o "$DB" --into uses --append
    echo a | run quern wordcount -o "$DB" --into uses --append
    echo b | expect_failure 1 'constraint' quern wordcount -o "$DB" --into words --replace
    local rule
    for rule in CASCADE 'SET NULL' 'SET DEFAULT'; do
        sql "CREATE TABLE notes (word text REFERENCES WORDS ON DELETE $rule)"
        expect_failure 1 'would also change the table notes' \
            quern wordcount -o "$DB" --into words --replace
        sql 'DROP TABLE notes'
    done
    sql 'CREATE TABLE tree (id integer PRIMARY KEY, up integer REFERENCES tree ON DELETE CASCADE);
         INSERT INTO tree VALUES (2, NULL), (1, 2)'
    run quern sort "$DB" --table tree -o "$DB" --into tree --replace
}

test_what_is_missing_is_named() {
    make_feedback
    expect_failure 1 "no table 'fedback'; the tables are feedback" \
        quern wordcount "$DB" --table fedback
    expect_failure 2 'give --table or --query; the tables are feedback' quern wordcount "$DB"
    expect_failure 1 "no column 'text'; the columns are 'id', 'body'" \
        quern wordcount "$DB" --table feedback --column text
    expect_failure 1 ":1: " quern group "$DB" --table feedback --sum body
}

test_a_bad_record_is_counted_across_splits() {
    make_events fail
    expect_failure 1 ':1500: told to fail' "${EVENTS[@]}" -o "$DB" --into counts
    expect_equal events "$(table_names)"
}

test_long_rows_pass_up_to_the_limit() {
    { echo body && head -c 3000000 /dev/zero | tr '\0' x; } >long.csv
    run quern group long.csv --by body -o "$DB" --into long
    run quern group "$DB" --table long --by body
    expect_equal 3000014 "$(wc -c <"$STDOUT")"
    expect_failure 1 '--max-record' quern group "$DB" --table long --by body --max-record 2M
    run quern group "$DB" --table long --sum count --max-record 2M
}

test_writers_do_not_disturb_a_read() {
    make_events gate
    sql "$SHARE"
    start_at_gate "${EVENTS[@]}" -o "$DB" --into counts
    sql "UPDATE events SET what = 'changed' WHERE what = 'event 1';
         DELETE FROM events WHERE what = 'event 2';
         INSERT INTO events SELECT 'new' FROM events"
    sql "$RECLAIM"
    rm shut
    finish 0
    expect_counted_events
}

# The pipe between the two holds up the second read.
test_two_queries_see_one_state() {
    make_events gate
    sql "$SHARE"
    sql "SELECT what FROM events" >>events.txt
    mkfifo pipe
    start_at_gate quern run "$MISHAP" "$DB" pipe "$DB_AGAIN" --query 'SELECT what FROM events' \
        -o "$DB" --into counts
    sql 'DELETE FROM events'
    rm shut
    : >pipe
    finish 0
    expect_counted_events
}

test_a_killed_worker_loses_and_doubles_nothing() {
    make_events 'kill-worker 1'
    run "${EVENTS[@]}" --workers 2 -o "$DB" --into counts --stats stats
    (($(figure stats attempts failed) > 0))
    expect_counted_events
}

test_a_resume_does_not_mix_two_states() {
    make_events gate
    start_at_gate "${EVENTS[@]}" --work work -o "$DB" --into counts
    kill -KILL "$master"
    finish 137
    expect_equal events "$(table_names)"
    sql "UPDATE events SET what = 'event 9' WHERE what = 'event 1'"
    sed -i 's/event 1/event 9/' events.txt
    rm shut
    run "${EVENTS[@]}" --work work --resume -o "$DB" --into counts
    expect_counted_events
}

# The job's row is the number of rows so far, so a second commit would show.
COUNT_AND_APPEND=(quern group "$DB" --table t --work work -o "$DB" --into t --append)

count_a_run() {
    ((++runs))
}

has_a_row_for_each_run() {
    expect_equal "$runs" "$(sql 'SELECT count(*) FROM t')"
}

test_a_master_killed_at_any_call_of_its_commit_appends_once() {
    local runs=0
    sql 'CREATE TABLE t (count integer)'
    kill_at_every_call count_a_run has_a_row_for_each_run "${COUNT_AND_APPEND[@]}"
    expect_equal t "$(table_names)"
}

start_with_no_words() {
    rm -rf work
    echo a >1.txt
    sql 'CREATE TABLE IF NOT EXISTS t (word text, count integer); DELETE FROM t'
}

has_words() {
    [[ $(sql 'SELECT * FROM t') ]]
}

test_a_commit_is_settled_though_the_inputs_have_changed() {
    local job=(quern wordcount --work work -o "$DB" --into t --append)
    kill_after_commit start_with_no_words has_words "${job[@]}" 1.txt
    echo b >>1.txt
    echo c >2.txt
    run "${job[@]}" 1.txt 2.txt
    expect_message 'will not be written twice'
    expect_rows 'SELECT word FROM t' a
}

test_another_spelling_of_the_command_appends_nothing() {
    local into=(--work work --into t --append)
    kill_after_commit start_with_no_words has_words quern wordcount 1.txt -o "$DB" "${into[@]}"
    mkdir other
    ln -s ../1.txt other/link
    run quern wordcount other/../other/link --split-size 1K -o "$DB" "${into[@]}"
    expect_message 'will not be written twice'
    kill_after_commit start_with_no_words has_words quern wordcount 1.txt -o "$DB" "${into[@]}"
    rm -r other
    expect_failure 1 'may add the same rows again' quern wordcount . -o "$DB" "${into[@]}"
    expect_failure 1 'may add the same rows again' \
        quern wordcount 1.txt --encoding utf-8 -o "$DB" "${into[@]}"
    quern wordcount "$PWD/1.txt" -o "$DB_AGAIN" "${into[@]}" 2>"$STDERR" ||
        expect_message 'may add the same rows again'
    expect_rows 'SELECT word FROM t' a
}

test_a_redirected_file_counts_as_named() {
    # shellcheck disable=SC2016 # for the inner shell
    local job=(sh -c 'exec quern wordcount --work work -o "$0" --into t --append <"$1"' "$DB")
    kill_after_commit start_with_no_words has_words "${job[@]}" 1.txt
    cp -a work work-again
    echo b | tee 2.txt >>1.txt
    run "${job[@]}" 1.txt
    expect_rows 'SELECT word FROM t' a
    rm -r work
    mv work-again work
    run "${job[@]}" 2.txt
    expect_rows 'SELECT word FROM t' a b
}

test_another_input_file_is_no_resume() {
    local job=(quern wordcount --work work -o "$DB" --into t --append)
    kill_after_commit start_with_no_words has_words "${job[@]}" 1.txt
    echo b >2.txt
    run "${job[@]}" 2.txt
    expect_rows 'SELECT word FROM t' a b
}

test_other_data_down_the_same_pipe_is_no_resume() {
    local call job=(quern wordcount --work work -o "$DB" --into t --append)
    start_with_no_words
    for ((call = 1; ; call += 8)); do
        kill_at_call $call "${job[@]}" <<<a
        ! has_words || break
    done
    cp -a work work-again
    run "${job[@]}" <<<a
    expect_rows 'SELECT word FROM t' a
    rm -r work
    mv work-again work
    run "${job[@]}" <<<b
    expect_rows 'SELECT word FROM t' a b
}
