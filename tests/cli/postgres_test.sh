#!/bin/bash
# PostgreSQL as input and output, on a server of this test's own.
DB=postgresql:///postgres DB_AGAIN=postgres://postgres@/postgres
INTEGER=bigint REAL='double precision' SHARE='' RECLAIM='VACUUM events'
. "$(dirname "$0")/tables.sh"
. "$QUERN_SOURCE_DIR/tests/support/postgres.sh"

trap 'remove_postgres; rm -f "$MISHAP"' EXIT
start_postgres 'fsync = off' 'autovacuum = off' 'shared_buffers = 16MB' 'jit = off' || exit

sql() {
    psql --no-psqlrc --quiet --no-align --tuples-only --pset null=NULL --command "$1"
}

columns_of() {
    sql "SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
         WHERE attrelid = '$1'::regclass AND attnum > 0 ORDER BY attnum"
}

table_names() {
    sql "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"
}

set_up() {
    sql 'SET client_min_messages = warning; DROP SCHEMA IF EXISTS public, "Shop" CASCADE;
         CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO public'
}

# sessions_are COUNT CONDITION: so many of quern's meet it.
sessions_are() {
    (($(sql "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'quern' AND $2") == $1))
}

sql "CREATE ROLE guest LOGIN PASSWORD 'hush@hush'; CREATE ROLE pair LOGIN CONNECTION LIMIT 2"
GUEST=postgresql://guest:hush%40hush@/postgres

test_a_table_is_read_in_ranges_and_in_order() {
    make_events middle
    run quern run "$MISHAP" --set shape=copy "$DB" --table events --split-size 16K --stats stats
    sed 's/$/\t1/' events.txt | expect_output
    (($(figure stats engine map_tasks) > 5))
    run quern run "$MISHAP" --set shape=copy "$DB" --table events --split-size 1 --on threads
    sed 's/$/\t1/' events.txt | expect_output
}

test_partitions_children_and_row_security_are_all_read_right() {
    sql "CREATE TABLE parts (n integer, pad text) PARTITION BY RANGE (n);
         CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (1000);
         CREATE TABLE high (pad text, n integer);
         ALTER TABLE parts ATTACH PARTITION high DEFAULT;
         INSERT INTO parts SELECT generate_series(1, 2000);
         CREATE TABLE parent AS SELECT 1 AS n;
         CREATE TABLE child () INHERITS (parent);
         INSERT INTO child VALUES (2);
         GRANT SELECT ON parts, low, high TO guest;
         CREATE POLICY few ON parts USING (n < 4)"
    run quern group "$DB" --table parts --sum n --split-size 24K
    expect_output sum_n 2001000
    run quern group "$DB" --table parent --sum n
    expect_output sum_n 3
    sql 'ALTER TABLE parts ENABLE ROW LEVEL SECURITY'
    run quern group $GUEST --table parts --sum n
    expect_output sum_n 6
}

test_only_the_needed_columns_are_asked_for() {
    make_feedback
    sql 'GRANT SELECT (id) ON feedback TO guest'
    run quern group $GUEST --table feedback --sum id
    expect_output sum_id 15
    run quern group $GUEST --table feedback
    expect_output count 5
    run quern wordcount $GUEST --table feedback --column id
    expect_failure 1 'permission denied' quern wordcount $GUEST --table feedback
}

test_a_name_may_have_a_schema() {
    sql 'CREATE SCHEMA "Shop"'
    echo a | run quern wordcount -o "$DB" --into Shop.Words
    expect_rows 'SELECT word FROM "Shop"."Words"' a
    run quern group "$DB" --table Shop.Words
    expect_output count 1
    expect_failure 1 'schema "shp" does not exist' quern wordcount -o "$DB" --into shp.words
    make_feedback
    run quern group "$DB" --table PUBLIC.Feedback
    expect_output count 5
}

make_values() {
    sql "CREATE TABLE a (id integer, b bytea, r float8, n numeric(30, 2), ok boolean, j jsonb,
                         at timestamptz, t varchar(9), list integer[], ip inet);
         INSERT INTO a VALUES
           (1, '\x00ff5c', 0.1::float8 + 0.2, 1.5, true, '{\"a\": [1]}', '2024-01-31 09:30:00.5+01',
            E'\\\\N\t\n', '{1,2}', '10.0.0.1'),
           (2, '', 'NaN', 1e27 + 0.01, false, '\"text\"', '2024-02-01Z', '', '{}', '10.0.0.0/8'),
           (3, NULL, 1e300, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"
}

test_a_copy_keeps_every_value_and_its_type() {
    make_values
    PGDATESTYLE=German,DMY run quern sort "$DB" --table a --by id:num -o "$DB" --into b
    sql 'SELECT row(b.*) FROM b' | expect_same <(sql 'SELECT row(a.*) FROM a') -
    expect_equal "$(columns_of a)" "$(columns_of b)"
}

test_values_survive_a_trip_through_sqlite() {
    make_values
    run quern sort "$DB" --table a --by id:num -o sqlite:app.db --into a
    run sqlite3 app.db 'SELECT quote(id), quote(b), r = 0.1 + 0.2, quote(ok) FROM a LIMIT 1'
    expect_output "1|X'00FF5C'|1|1"
    sql 'CREATE TABLE b (LIKE a)'
    run quern sort sqlite:app.db --table a --by id:num -o "$DB" --into b --append
    sql 'SELECT row(b.*) FROM b' | expect_same <(sql 'SELECT row(a.*) FROM a') -
    run quern sort sqlite:app.db --query 'SELECT id, b, r, ok FROM a' --by id -o "$DB" --into c
    expect_equal 'id bigint,b bytea,r double precision,ok boolean' "$(columns_of c | paste -sd ,)"
}

test_values_keep_their_types_in_files() {
    make_values
    run quern sort "$DB" --query 'SELECT id, n, ok, j, t FROM a WHERE id > 1' --by id --to jsonl
    expect_output '{"id":2,"n":1000000000000000000000000000.01,"ok":false,"j":"text","t":""}' \
        '{"id":3,"n":null,"ok":null,"j":null,"t":null}'
    PGTZ=Asia/Kolkata run quern group "$DB" --table a --by at:hour
    expect_output at,count ,1 2024-01-31T08,1 2024-02-01T00,1
}

test_a_key_that_is_a_time_or_an_id_keeps_its_type() {
    sql "CREATE TABLE a AS SELECT current_date AS day, now() AS at, now()::timestamp AS here,
                                  gen_random_uuid() AS id, now() AS rough"
    PGTZ=America/St_Johns run quern group "$DB" --table a --by day,at,here,id,rough:month \
        -o "$DB" --into b
    expect_rows 'SELECT pg_typeof(rough) FROM b WHERE (day, at, here, id) IN
                 (SELECT day, at, here, id FROM a)' text
}

test_what_a_column_cannot_hold_is_refused() {
    printf 'a b\xff' | expect_failure 1 'row 2 (' quern wordcount -o "$DB" --into words
    expect_message 'only UTF-8'
    sql 'CREATE TABLE totals (sum_n numeric(9, 2))'
    printf '%s\n' n 1.005 | expect_failure 1 'row 1 (1.005): column sum_n would round' \
        quern group --sum n -o "$DB" --into totals --append
    printf '%s\n' n 1.2500 | run quern group --sum n -o "$DB" --into totals --append
    expect_failure 1 'row 1 (""): invalid input syntax' \
        quern sort "$DB" --query "SELECT '' AS sum_n" -o "$DB" --into totals --append
    expect_equal totals "$(table_names)"
}

test_replace_keeps_grants_and_spares_other_tables() {
    sql 'CREATE TABLE words (word text PRIMARY KEY, count integer); GRANT SELECT ON words TO guest'
    echo a | run quern wordcount -o "$DB" --into words --replace
    PGUSER=guest PGPASSWORD=hush@hush expect_rows 'SELECT * FROM words' 'a|1'
    sql 'CREATE TABLE parts (id integer PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE part PARTITION OF parts DEFAULT;
         CREATE TABLE parent (id integer);
         CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
         CREATE VIEW shown AS TABLE parts'
    echo id >in.csv
    local tables emptied referred
    for tables in 'parts part' 'part parts' 'parent child' 'shown part'; do
        read -r emptied referred <<<"$tables"
        sql "CREATE TABLE notes (id integer REFERENCES $referred ON DELETE CASCADE)"
        expect_failure 1 'would also change the table notes' \
            quern sort in.csv -o "$DB" --into "$emptied" --replace
        sql 'DROP TABLE notes'
    done
}

test_no_type_rounds_or_cuts_a_value() {
    sql 'CREATE DOMAIN cents AS numeric(9, 2); CREATE DOMAIN prices AS cents[];
         CREATE TYPE line AS (what text, price numeric(9, 2))'
    local type kept changed table=0
    while IFS='|' read -r type kept changed; do
        sql "CREATE TABLE t$((++table)) (v $type)"
        printf '{"v":"%s"}\n' "$kept" >in.jsonl
        PGTZ=Asia/Kolkata run quern grep . in.jsonl -o "$DB" --into t$table --append
        printf '{"v":"%s"}\n' "$changed" >>in.jsonl
        expect_failure 1 'column v would round or cut' \
            quern grep . in.jsonl -o "$DB" --into t$table --append
        expect_message 'row 2 ('
    done <<'END'
numeric(9, 2)|1.2500|1.005
numeric(9, -2)|1200|1250
real|0.10000000149011612|16777217
money|$1,234.50|1.005
varchar(3)|été|ab  
char(3)|a|abc 
"char"|a|ab
name|a|aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab
date|Jan 31 2024 00:00|2024-01-31 09:30
timestamp|2024-01-31T09:30:00.5+00:00|2024-01-31 09:30:00+01
timestamp|2024-01-31 09:30:00.123456000|2024-01-31 09:30:00.123456789
timestamp(0)|Jan 31 2024 9:30|2024-01-31 09:30:00.5
timestamptz(3)|2024-01-31 09:30:00.123000+01|2024-01-31 09:30:00.1234+01
time(0)|9:30 PM|09:30:00.5
time|09:30:00.5|2024-01-31 09:30
time|09:30Z|09:30+01
timetz(1)|09:30:00.5+01|09:30:00.55+01
interval day|3|1 day 2 hours
interval(0)|1.5 days|1.5 seconds
jsonb|{\"a\":1,\"b\":\"c:d\"}|{\"a\":1,\"a\":2}
cents|1.5|1.005
prices|{1.5,NULL}|{1,1.005}
real[]|{{0.1},{2}}|{16777217}
public.line|(a,1.50)|(a,1.005)
daterange|[2024-01-01,2024-02-01)|[2024-01-01 09:30,)
tsrange|[2024-01-01 09:30,)|[2024-01-01 09:30+01,)
END
    sql 'CREATE TABLE means (mean_n numeric(9, 2))'
    printf '%s\n' n 1 1 0 | expect_failure 1 'would round' \
        quern group --mean n -o "$DB" --into means --append
}

test_the_server_guesses_at_no_date() {
    sql 'CREATE DOMAIN day AS date; CREATE TYPE visit AS (what text, day date)'
    local type kept guessed table=0
    while IFS='|' read -r type kept guessed; do
        sql "CREATE TABLE t$((++table)) (v $type)"
        printf '{"v":"%s"}\n' "$kept" "$guessed" >in.jsonl
        expect_failure 1 'row 2 (' quern grep . in.jsonl -o "$DB" --into t$table --append
    done <<'END'
date|infinity|today
date|0044-03-15 BC|01/02/03
date|20240131|01/02/2024
date|31-JAN-2024|Jan 31 24
date|2024/1/31|01.02.2024
day|2024-01-31|Yesterday
timestamp|2024-01-31 09:30|tomorrow 09:30
timestamptz|2024-01-31 09:30 Europe/Oslo|now
time|09:30|now
date[]|{2024-01-31,NULL}|{2024-01-31,today}
daterange|empty|[01/02/03,)
tstzrange|[2024-01-31,infinity)|[now,)
visit|(today,2024-01-31)|(a,today)
END
    printf '%s\n' v 01/02/03 01.02.2024 >in.csv
    run quern sort in.csv --dates dmy -o "$DB" --into t1 --append
    expect_rows 'SELECT v FROM t1 ORDER BY 1' 2003-02-01 2024-02-01
}

test_a_changed_value_is_found_among_many() {
    sql 'CREATE TABLE t (v time(0))'
    { echo v && yes 09:30 | head -n 50000 && echo 09:30:00.5 && echo 09:31; } >in.csv
    expect_failure 1 'row 50001 ("09:30:00.5")' quern grep . in.csv -o "$DB" --into t --append
    printf '%s\n' v 09:30 soon >in.csv
    expect_failure 1 'row 2 ("soon"): invalid input' quern grep . in.csv -o "$DB" --into t --append
}

test_a_long_name_is_never_cut() {
    local long name
    long=$(printf 'a%.0s' {1..63})
    sql "CREATE TABLE $long AS SELECT 'keep' AS word, 1 AS count"
    for name in "${long}_2025" "public.${long}b" "${long}b.t" "${long%a}é"; do
        echo a | expect_failure 1 'at most 63 bytes' quern wordcount -o "$DB" --into "$name" --replace
        expect_failure 1 'at most 63 bytes' quern wordcount "$DB" --table "$name"
    done
    run quern group "$DB" --table "public.$long" --by word
    expect_output word,count keep,1
    echo "${long}b" >in.csv
    expect_failure 1 'would be cut to 63 bytes' quern sort in.csv -o "$DB" --into t
}

test_workers_read_as_the_master_would() {
    sql "CREATE SCHEMA \"Shop\"; CREATE TABLE t AS SELECT 'public' AS s;
         CREATE TABLE \"Shop\".t AS SELECT 'shop' AS s, timestamptz '2024-01-31 00:00Z' AS at"
    PGTZ=Asia/Kolkata PGOPTIONS='-csearch_path="Shop"' run quern sort "$DB" --table t \
        --launcher 'env -u PGOPTIONS PGTZ=UTC'
    expect_output s,at 'shop,2024-01-31 05:30:00+05:30'
}

test_an_sql_ascii_database_holds_any_bytes() {
    sql "CREATE DATABASE bytes ENCODING SQL_ASCII TEMPLATE template0"
    printf 'caf\xe9 thé\n' | run quern wordcount -o postgresql:///bytes --into words
    run quern wordcount postgresql:///bytes --table words --column word
    expect_output word,count $'caf\xe9,1' thé,1
    run quern wordcount postgresql:///bytes --query 'SELECT word FROM words'
    expect_output $'caf\xe9\t1' $'thé\t1'
}

test_one_connection_is_enough() {
    make_events middle
    sql 'CREATE ROLE single LOGIN CONNECTION LIMIT 1; GRANT ALL ON events TO single'
    PGUSER=single run "${EVENTS[@]}" --work work -o "$DB" --into counts
    expect_counted_events
    PGUSER=single run quern sort "$DB" --table events -o "$DB" --into events --replace
}

test_a_password_goes_nowhere() {
    make_events gate
    sql 'GRANT SELECT ON events TO guest'
    start_at_gate quern run "$MISHAP" $GUEST --table events --split-size 8K --work work \
        --stats stats --report report.html \
        -o 'postgresql:///postgres?user=guest&password=hush%40hush' --into counts
    read -r _ _ _ worker <waiting
    cat "/proc/$worker/cmdline" "/proc/$worker/environ" "/proc/$master/cmdline" >process
    cp -r work work-meanwhile
    rm shut
    finish 0
    expect_counted_events
    local url
    for url in guest:hush@/postgres guest:hush@hush@/postgres guest:hush/hush@/postgres \
        guest:hush%zz@/postgres '/postgres?user=guest&pass%77ord=hush' '?password=hush@hush'; do
        quern wordcount "postgresql://$url" --table events 2>>messages && fail "$url was taken"
        quern wordcount -o "postgresql://$url" --into t 2>>messages && fail "$url was taken"
    done
    for url in oracle://guest:hush@/db postgresql+psycopg2://guest:hush@/db \
        'jdbc:postgresql:///db?password=hush'; do
        expect_failure 2 'has a password' quern wordcount "$url" --stats stats --report report.html
        expect_failure 2 'has a password' quern wordcount -o "$url" --stats stats
    done
    expect_contains messages 'postgresql://guest@/postgres: ' 'authentication failed'
    run_with_status 1 grep -rl hush . "$STDERR"
}

test_workers_take_turns_at_a_full_server() {
    make_events nap
    sql 'GRANT SELECT ON events TO pair'
    PGUSER=pair run "${EVENTS[@]}" --workers 3 --attempts 1 --split-size 64K
    counted events.txt | expect_output
}

test_a_waiting_truncate_causes_no_deadlock() {
    make_events gate
    start_at_gate "${EVENTS[@]}"
    sql 'TRUNCATE events' &
    wait_until is_waiting_for_a_lock
    rm shut
    finish 1
    expect_message 'another session is waiting to alter or empty the table'
    wait $!
}

test_a_table_refilled_while_the_job_waits_is_not_read_as_empty() {
    sql 'CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS TABLE a'
    read_during_refill "$DB" --table b
    finish 0
    expect_output sum_n 2
    read_during_refill "$DB" "$DB" --table a --table b
    finish 1
    expect_message 'the table b was rewritten'
}

read_during_refill() {
    coproc refill { psql --no-psqlrc --quiet; }
    printf '%s\n' 'BEGIN; TRUNCATE b; INSERT INTO b VALUES (2);' '\echo held' >&"${refill[1]}"
    read -r <&"${refill[0]}"
    start quern group --sum n "$@"
    wait_until is_waiting_for_a_lock
    printf '%s\n' 'COMMIT;' '\quit' >&"${refill[1]}"
}

is_waiting_for_a_lock() {
    [[ $(sql 'SELECT 1 FROM pg_locks WHERE NOT granted') ]]
}

test_a_restart_during_the_read_fails_cleanly() {
    make_events gate
    local job=("${EVENTS[@]}" --work work -o "$DB" --into counts)
    start_at_gate "${job[@]}"
    control_postgres restart --mode=immediate
    rm shut
    finish 1
    expect_message 'snapshot is gone'
    expect_equal events "$(table_names)"
    run "${job[@]}"
    expect_counted_events
}

test_a_restart_before_the_write_does_no_harm() {
    lines a gate >events.txt
    start_at_gate "${JOB[@]}" events.txt -o "$DB" --into counts
    control_postgres restart --mode=fast
    rm shut
    finish 0
    expect_counted_events
}

# Returns once the server is carrying out the job's COMMIT, which lasts while `shut` has a row.
start_slow_commit() {
    sql "CREATE TABLE words (word text, count integer);
         CREATE TABLE shut AS SELECT 1;
         CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
             WHILE EXISTS (TABLE shut) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON words INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION linger()"
    echo a >in
    start "${APPEND[@]}"
    wait_until sessions_are 1 "query = 'COMMIT'"
}
APPEND=(quern wordcount in --work work -o "$DB" --into words --append)

test_a_resume_waits_for_a_commit_that_is_under_way() {
    start_slow_commit
    kill -KILL "$master"
    finish 137
    start "${APPEND[@]}"
    wait_until sessions_are 1 "query LIKE '%txid_status%'"
    sql 'DELETE FROM shut'
    finish 0
    expect_rows 'SELECT * FROM words' 'a|1'
}

test_a_crash_during_the_commit_is_sorted_out_by_the_resume() {
    start_slow_commit
    control_postgres restart --mode=immediate
    finish 1
    expect_message 'all of the results or none'
    sql 'DELETE FROM shut' # the first transaction since, which must not get the lost one's id
    run "${APPEND[@]}"
    expect_rows 'SELECT * FROM words' 'a|1'
}

run_tests "$@"
