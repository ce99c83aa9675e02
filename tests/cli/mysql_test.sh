#!/bin/bash
# MySQL's protocol as input and output, on a MariaDB server of this test's own.
DB=mysql:///test DB_AGAIN=mariadb://root@localhost/test
INTEGER=bigint REAL=double SHARE='DO 0' RECLAIM='DO 0'
. "$(dirname "$0")/tables.sh"
. "$QUERN_SOURCE_DIR/tests/support/mariadb.sh"

trap 'remove_mariadb; rm -f "$MISHAP"' EXIT
# As lax and as far from UTF-8 and UTC as a server can be set.
export TZ=Europe/Oslo
start_mariadb 'innodb_flush_log_at_trx_commit = 2' 'innodb_buffer_pool_size = 32M' \
    'innodb_flush_method = nosync' 'loose-debug-no-sync' "sql_mode = ''" \
    'character_set_server = latin1' \
    'transaction_isolation = READ-UNCOMMITTED' 'loose-max_recursive_iterations = 10000' \
    'loose-cte_max_recursion_depth = 10000' 'max_allowed_packet = 4M' || exit

# As it is given, with tabs between cells.
raw_sql() {
    mariadb --batch --raw --skip-column-names test \
        --execute "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; $1"
}

# Puts the SQL of tables.sh, and the answers, into its words.
sql() {
    local text=${1// numeric/ decimal(30, 10)}
    text=${text//SELECT key/SELECT \`key\`} text=${text//BY key/BY \`key\`}
    text=${text//word text/word varchar(99)} text=${text//note text/note varchar(99)}
    text=${text//REFERENCES words/, FOREIGN KEY (word) REFERENCES words (word)}
    text=${text//REFERENCES WORDS/, FOREIGN KEY (word) REFERENCES words (word)}
    text=${text//REFERENCES tree/, FOREIGN KEY (up) REFERENCES tree (id)}
    text=${text//ON DELETE SET DEFAULT/ON DELETE SET NULL} # which InnoDB lacks
    raw_sql "SET sql_mode = PIPES_AS_CONCAT; $text" |
        sed -E 's/\t/|/g; s/(\.[0-9]*[1-9])0+\b/\1/g; s/\.0+\b//g'
    return "${PIPESTATUS[0]}"
}

types_of() {
    raw_sql "SELECT CONCAT(column_name, ' ', column_type) FROM information_schema.columns
             WHERE table_schema = 'test' AND table_name = '$1' ORDER BY ordinal_position"
}

columns_of() {
    types_of "$1" | sed -E 's/longtext/text/; s/decimal.*/numeric/; s/ (big)?int.*/ bigint/'
}

table_names() {
    raw_sql 'SHOW TABLES'
}

set_up() {
    mariadb --execute 'DROP DATABASE IF EXISTS shop; DROP DATABASE test; CREATE DATABASE test'
}

# make_guest PRIVILEGES...: each as in GRANT ... TO guest.
make_guest() {
    local privileges
    raw_sql "DROP USER IF EXISTS guest@localhost; CREATE USER guest@localhost IDENTIFIED BY 'hush@hush'"
    for privileges; do
        raw_sql "GRANT $privileges TO guest@localhost"
    done
}
GUEST=mysql://guest:hush%40hush@/test

# with_global SETTING COMMAND...: as in SET GLOBAL, for that command alone.
with_global() {
    local name=${1%% *} before status=0
    before=$(raw_sql "SELECT @@GLOBAL.$name")
    [[ $before =~ ^[0-9.]+$ ]] || before="'$before'"
    raw_sql "SET GLOBAL $1"
    "${@:2}" || status=$?
    raw_sql "SET GLOBAL $name = $before"
    return $status
}

is_running() {
    [[ $(raw_sql "SELECT 1 FROM information_schema.processlist WHERE info LIKE '$1'") ]]
}

is_not_running() {
    ! is_running "$1"
}

# hold STATEMENTS: runs them in a session that lasts until `release`.
hold() {
    coproc holder { mariadb --batch --unbuffered test; }
    echo "$1; SELECT 'held';" >&"${holder[1]}"
    read -r -t 60 <&"${holder[0]}"
}

release() {
    echo 'COMMIT; \q' >&"${holder[1]}"
}

make_values() {
    raw_sql "CREATE TABLE a (id int, u bigint unsigned, z int(5) zerofill, n decimal(30, 2), f float,
               r double, bits bit(64), flag bit, b blob, fixed binary(2), j json, day date,
               at datetime(6), stamp timestamp(3) NULL, span time(1), y year,
               e enum('a''b', 'c\\\\', '2', '1'), s set('x', 'y'), t varchar(9) CHARACTER SET utf8mb4,
               old text, place point);
             SET time_zone = '+00:00';
             INSERT INTO a VALUES
               (1, 18446744073709551615, 42, 1e27 + 0, 16777216, 0.1e0 + 0.2e0, ~0, 1, x'00ff5c27',
                x'0020', '{\"a\": [1]}', '2024-02-00', '2024-01-31 09:30:00.5',
                '2024-10-27 00:30:00.25', '-838:59:58.5', 2024, 'c\\\\', 'x,y', '😀\\\\N\t''\0 ', 'é',
                POINT(1, 2)),
               (2, 0, 0, -0.01, 3.4028234e38, 5e-324, 49, 0, '', x'ffff', '\"text\"', '0000-00-00',
                '0000-00-00', '2024-10-27 01:30:00.25', 0, 0, '1', '', '', '', NULL),
               (3, 1, 1, 1, 1234567.9, 1e300, 1, 1, REPEAT('b', 5000), NULL, NULL, NULL, NULL, 0, NULL,
                NULL, 'a''b', NULL, NULL, REPEAT('o', 3000), NULL);
             INSERT INTO a (id) VALUES (4)"
}

expect_same_values() {
    local all='*, f + 0e0, UNIX_TIMESTAMP(stamp)'
    raw_sql "SELECT $all FROM $1" | expect_same <(raw_sql "SELECT $all FROM a") -
}

test_a_copy_keeps_every_value_and_its_type() {
    make_values
    run quern sort "$DB" --table a --by id:num -o "$DB" --into b
    expect_same_values b
    expect_equal "$(types_of a)" "$(types_of b)"
    run quern sort "$DB" --table a --by id:num -o sqlite:app.db --into a
    run quern sort sqlite:app.db --table a --by id:num -o "$DB" --into b --replace
    expect_same_values b
}

test_values_keep_their_types_in_files() {
    make_values
    run quern select --columns id,u,z,f,r,bits,j,day,stamp,span "$DB" --table a --where 'id<3' --to jsonl
    expect_output \
        '{"id":1,"u":18446744073709551615,"z":42,"f":16777216,"r":0.30000000000000004,"bits":18446744073709551615,"j":{"a": [1]},"day":"2024-02-00","stamp":"2024-10-27 00:30:00.25+00","span":"-838:59:58.5"}' \
        '{"id":2,"u":0,"z":0,"f":3.4028235e+38,"r":4.94065645841247e-324,"bits":49,"j":"text","day":"0000-00-00","stamp":"2024-10-27 01:30:00.25+00","span":"00:00:00.0"}'
    run quern sort "$DB" --query 'SELECT bits, MAX(bits) AS most, COALESCE(bits) AS any_bits, stamp, f
                                  FROM a WHERE id = 2 GROUP BY 1, 4, 5'
    expect_output bits,most,any_bits,stamp,f '49,49,49,2024-10-27 02:30:00.250,3.4028235e+38'
}

test_defaults_see_the_time_zone_of_the_server() {
    raw_sql 'CREATE TABLE t (stamp timestamp NULL, local timestamp NULL, made datetime DEFAULT NOW())'
    printf '%s,2024-07-01 12:00\n' 2024-01-31T09:30+05:30 2024-10-27T01:30Z | sed '1i stamp,local' >in.csv
    run quern sort in.csv -o "$DB" --into t --append
    expect_rows 'SELECT UNIX_TIMESTAMP(stamp), local FROM t' \
        '1706673600|2024-07-01 12:00:00' '1729992600|2024-07-01 12:00:00'
    expect_rows 'SELECT TIMESTAMPDIFF(MINUTE, made, NOW()) < 30 FROM t LIMIT 1' 1
}

test_no_type_rounds_or_cuts_a_value() {
    local type kept stored changed table=0
    while IFS='|' read -r type kept stored changed; do
        raw_sql "CREATE TABLE t$((++table)) (v $type)"
        printf '{"v":"%s"}\n' "$kept" >in.jsonl
        run quern grep . in.jsonl -o "$DB" --into t$table --append
        printf '{"v":"%s"}\n' "$changed" "$kept" >>in.jsonl
        expect_failure 1 'row 2 (' quern grep . in.jsonl -o "$DB" --into t$table --append
        expect_equal "$stored" "$(raw_sql "SELECT v FROM t$table")"
    done <<'END'
int|1.20e1|12|1.5
int| +7|7|7 days
tinyint|127|127|128
boolean|true|1|yes
bigint unsigned|18446744073709551615|18446744073709551615|-1
decimal(9, 2)|1.2500|1.25|1.005
decimal(9, 2)|125e-2|1.25|1e-3
float|0.10000000149011612|0.1|16777217
float(5, 2)|1.25|1.25|1.255
double|1e300|1e300|NaN
bit(8)|65|A|256
year|2024|2024|24
varchar(3)|été|été|abcd
varchar(3)|a  |a  |ab  
char(3)|a|a|a 
text|é|é|😀
binary(2)|ab|ab|a
enum('a', 'b')|b|b|2
enum('a', 'b')|a|a|A
set('a', 'b')|a,b|a,b|b,a
date|Jan 31 2024 00:00|2024-01-31|2024-01-31 09:30:00
date|20240131|2024-01-31|01/02/03
date|2024-02-29|2024-02-29|2023-02-29
datetime|2024-01-31T09:30:00.000Z|2024-01-31 09:30:00|2024-01-31 09:30:00.5
datetime(6)|2024-01-31 09:30:00.123456000|2024-01-31 09:30:00.123456|2024-01-31 09:30:00.1234567
datetime|2024-01-31 09:30+00:00|2024-01-31 09:30:00|2024-01-31 09:30+01
timestamp NULL|2024-03-31 03:30|2024-03-31 03:30:00|2024-03-31 02:30
timestamp NULL|2024-01-31T09:30Z|2024-01-31 10:30:00|2999-01-31T09:30Z
time|9:30|09:30:00|930
time(1)|100:00:00.5|100:00:00.5|09:30:00.55
json|[1]|[1]|[1
END
}

test_a_changed_value_is_found_among_many() {
    raw_sql 'CREATE TABLE t (v varchar(5))'
    local changed
    for changed in 'abcde  ' abcdef; do
        { echo v && yes abcde | head -n 40000 && echo "\"$changed\"" && echo a; } >in.csv
        expect_failure 1 "row 40001 (\"$changed\")" quern grep . in.csv -o "$DB" --into t --append
    done
    expect_rows 'SELECT count(*) FROM t' 0
}

test_a_key_of_zero_and_a_null_time_are_not_filled_in() {
    raw_sql 'CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, at timestamp NOT NULL DEFAULT NOW())'
    printf '%s\n' id 0 | run quern grep . --format csv -o "$DB" --into t --append
    expect_rows 'SELECT id FROM t' 0
    printf '%s\n' id,at 5, >in.csv
    expect_failure 1 'column at cannot be null' quern sort in.csv -o "$DB" --into t --append
}

test_a_new_table_tells_all_texts_apart() {
    printf '%s\n' k Slow slow '"slow "' 😀 😁 | run quern group --by k -o "$DB" --into t
    expect_rows 'SELECT count(DISTINCT k), max(k) FROM t' '5|😁'
    printf 'a b\xff' | expect_failure 1 'takes only UTF-8' quern wordcount -o "$DB" --into words
    expect_equal t "$(table_names)"
    raw_sql 'CREATE TABLE words (word varchar(9) PRIMARY KEY, count int)'
    echo Slow slow | expect_failure 1 'row 2 ("slow", 1): Duplicate' \
        quern wordcount -o "$DB" --into words --append
}

test_a_new_table_has_room_for_every_digit() {
    printf '{"a":1.50,"b":1%070d,"c":0.%031d}\n{"a":-2,"b":1,"c":1}\n' 0 1 >in.jsonl
    run quern grep . in.jsonl -o "$DB" --into t
    expect_equal 'a decimal(65,2),b longtext,c longtext' "$(types_of t | paste -sd ,)"
}

test_an_engine_without_transactions_is_only_read() {
    raw_sql "CREATE TABLE words (word text, count int) ENGINE MyISAM; INSERT INTO words VALUES ('a', 1);
             CREATE VIEW shown AS SELECT * FROM words"
    local table
    for table in words shown; do
        echo b | expect_failure 1 'MyISAM has no transactions' \
            quern wordcount -o "$DB" --into $table --replace
    done
    with_global 'default_storage_engine = MyISAM' run quern sort "$DB" --table words -o "$DB" --into t
    run quern sort "$DB" --table words -o "$DB" --into t --append
    expect_rows 'SELECT * FROM t' 'a|1' 'a|1'
}

test_a_table_is_read_in_one_order_whatever_its_indexes() {
    raw_sql 'CREATE TABLE t (id int PRIMARY KEY, n int, pad text, KEY (n)); INSERT INTO t (id, n) VALUES (1, 9), (2, 8)'
    run quern select --columns n "$DB" --table t
    expect_output n 9 8
}

test_a_query_means_what_it_would_to_the_mysql_command() {
    make_feedback
    # shellcheck disable=SC2016 # SQL's quotes
    run quern group "$DB" --query 'SELECT `id` FROM feedback WHERE body = "a" # a comment' --sum id
    expect_output sum_id 4
    local query
    for query in "SELECT 1 INTO OUTFILE '$PWD/stolen'" 'DROP TABLE feedback' 'SELECT ?' \
        "LOAD DATA LOCAL INFILE '$MYSQL_HOME/my.cnf' INTO TABLE feedback" 'OPTIMIZE TABLE feedback'; do
        run_with_status 1 quern wordcount "$DB" --query "$query"
    done
    expect_missing stolen
    expect_rows 'SELECT count(*) FROM feedback' 5
    expect_failure 1 max_allowed_packet quern wordcount "$DB" --query "SELECT REPEAT(body, 5000000) FROM feedback"
}

test_no_limit_for_short_queries_cuts_a_read() {
    make_events middle
    with_global 'sql_select_limit = 5' run quern group "$DB" --table events
    expect_output count 3000
    hold "DO GET_LOCK('gate', 60)"
    with_global 'net_write_timeout = 1' start_reading_at_gate
    kill -STOP "$master"
    release
    sleep 2
    kill -CONT "$master"
    finish 0
    expect_output count 3000
}

start_reading_at_gate() {
    start quern group "$DB" --query "SELECT REPEAT(what, 300) FROM events WHERE GET_LOCK('gate', 600)"
    wait_until is_waiting_at_gate
}

is_waiting_at_gate() {
    [[ $(raw_sql "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'") ]]
}

test_a_server_that_requires_a_key_gets_an_invisible_one() {
    local setting=innodb_force_primary_key
    is_mariadb || setting=sql_require_primary_key
    echo a | with_global "$setting = 1" run quern wordcount -o "$DB" --into words
    run quern sort "$DB" --table words
    expect_output word,count a,1
}

test_dates_says_which_number_is_the_day() {
    raw_sql 'CREATE TABLE t (day date)'
    printf '%s\n' day 01/02/03 >in.csv
    run quern sort in.csv --dates dmy -o "$DB" --into t --append
    expect_rows 'SELECT * FROM t' 2003-02-01
}

test_a_row_must_fit_a_packet() {
    { echo body && head -c 5000000 /dev/zero | tr '\0' x; } >long.csv
    expect_failure 1 "raise the server's max_allowed_packet" quern sort long.csv -o "$DB" --into t
    expect_equal '' "$(table_names)"
}

test_a_name_may_have_a_database_and_is_never_cut() {
    local long
    long=$(printf 'é%.0s' {1..64})
    raw_sql "CREATE DATABASE shop; CREATE TABLE $long AS SELECT 'keep' AS word, 1 AS count"
    echo a | run quern wordcount -o "$DB" --into 'shop.a`b' --work work
    run quern group mysql:// --table 'shop.a`b'
    expect_output count 1
    expect_failure 1 'the URL names no database' quern group mysql:// --table t
    expect_failure 1 "Unknown database 'shp'" quern wordcount -o "$DB" --into shp.words
    echo a | run_with_status 1 quern wordcount -o "$DB" --into "${long}b" --replace
    expect_rows "SELECT word FROM $long" keep
    echo "${long}b" >in.csv
    expect_failure 1 'too long' quern sort in.csv -o "$DB" --into t
}

test_triggers_fire_once_for_each_row() {
    raw_sql 'CREATE TABLE words (word text, count int); CREATE TABLE seen (word text);
             CREATE TRIGGER note AFTER INSERT ON words FOR EACH ROW INSERT INTO seen VALUES (NEW.word)'
    echo a b | run quern wordcount -o "$DB" --into words --replace
    expect_rows 'SELECT * FROM seen' a b
}

test_the_rows_of_a_tree_may_come_in_any_order() {
    raw_sql 'CREATE TABLE tree (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES tree (id));
             INSERT INTO tree VALUES (1, NULL), (3, 1), (2, 3)'
    run quern sort "$DB" --table tree -o "$DB" --into tree --replace
    printf '%s\n' id,up 4,5 >in.csv
    expect_failure 1 'foreign key constraint' quern sort in.csv -o "$DB" --into tree --append
    expect_rows 'SELECT count(*) FROM tree' 3
}

test_a_cascade_is_found_under_a_view_and_by_a_reader() {
    raw_sql 'CREATE TABLE t (id int PRIMARY KEY); CREATE VIEW shown AS SELECT * FROM t; CREATE DATABASE shop;
             CREATE TABLE shop.notes (id int, FOREIGN KEY (id) REFERENCES test.t (id) ON DELETE CASCADE)'
    echo id >in.csv
    expect_failure 1 'also change the table notes' quern sort in.csv -o "$DB" --into shown --replace
    make_guest 'ALL ON test.t' 'SELECT ON shop.*'
    expect_failure 1 'also change the table notes' quern sort in.csv -o $GUEST --into t --replace
}

test_few_privileges_are_enough() {
    make_feedback
    raw_sql 'CREATE TABLE words (word text, count int)'
    make_guest 'SELECT (id) ON test.feedback' 'INSERT, DELETE ON test.words'
    run quern group $GUEST --table feedback --sum id
    expect_output sum_id 15
    echo a | run quern wordcount -o $GUEST --into words --replace --work work
    expect_rows 'SELECT * FROM words' 'a|1'
    make_guest 'SELECT, CREATE ON test.*'
    echo a | expect_failure 1 'INSERT command denied' quern run "$MISHAP" -o $GUEST --into words --append
    echo a | expect_failure 1 'needs the privileges' quern run "$MISHAP" -o $GUEST --into new
    expect_missing log
    expect_equal feedback,words "$(table_names | paste -sd ,)"
}

test_a_commit_without_a_mark_is_never_repeated() {
    local job=(quern wordcount 1.txt --work work -o "$GUEST" --into t --append) call
    start_with_no_words
    make_guest 'INSERT ON test.t'
    for ((call = 1; ; call += 3)); do
        start_with_no_words
        kill_at_call $call "${job[@]}" || fail 'the command was never killed after its commit'
        ! has_words || break
    done
    "${job[@]}" 2>"$STDERR" || expect_message 'cannot tell whether the last run wrote it'
    expect_rows 'SELECT word FROM t' a
}

test_one_connection_is_enough() {
    make_events middle
    make_guest 'ALL ON test.*'
    raw_sql 'ALTER USER guest@localhost WITH MAX_USER_CONNECTIONS 1'
    run quern run "$MISHAP" $GUEST --table events --work work -o $GUEST --into counts
    expect_counted_events
    run quern sort $GUEST --table events -o $GUEST --into events --replace
    expect_equal counts,events "$(table_names | paste -sd ,)"
}

test_a_password_goes_nowhere() {
    make_events gate
    make_guest 'ALL ON test.*'
    start_at_gate quern run "$MISHAP" $GUEST --table events --split-size 8K --work work \
        --stats stats --report report.html '-omysql:///test?user=guest&password=hush%40hush' --into counts
    read -r _ _ _ worker <waiting
    cat "/proc/$worker/cmdline" "/proc/$worker/environ" "/proc/$master/cmdline" >process
    cp -r work work-meanwhile
    rm shut
    finish 0
    expect_counted_events
    local url
    for url in guest:hush@/test guest:hush@hush@/test guest:hush/hush@/test guest:hush%zz@/test \
        '/test?user=guest&pass%77ord=hush' '/test?user=guest&password=a&hush'; do
        quern wordcount "mysql://$url" --table events 2>>messages && fail "$url was taken"
    done
    expect_contains messages 'mysql://guest@/test: Access denied'
    run_with_status 1 grep -rl hush . "$STDERR"
}

test_passwords_come_from_option_files() {
    make_feedback
    make_guest 'SELECT ON test.*'
    mkdir more
    printf '%s\n' '[client]' 'user=guest # me' password "!includedir $PWD/more" '[mysqld]' 'user = mysql' >.my.cnf
    MYSQL_PWD=hush@hush HOME=$PWD run quern group "$DB" --table feedback
    HOME=$PWD expect_failure 1 "Access denied for user 'guest'" quern group "$DB" --table feedback
    printf '%s\n' '[client]' ' password = "hush@hush"  # "secret"' 'local-infile = 1' >more/a.cnf
    HOME=$PWD run quern group "$DB" --table feedback
    HOME=$PWD run quern group "mysql://root:@/test?socket=$MYSQL_HOME/socket" --table feedback
    chmod o+w more/a.cnf
    HOME=$PWD expect_failure 1 'Access denied' quern group "$DB" --table feedback
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

make_certificate() {
    run openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj /CN=localhost -keyout "$1.key" -out "$1.pem"
}

restart_mariadb() {
    crash_mariadb
    launch_mariadb "$@"
}

test_tls_is_used_and_checked_as_asked() {
    local port url listen
    port=$(free_port) url=mysql://root@localhost:$port/test
    listen=(--skip-networking=0 --bind-address=127.0.0.1 --port="$port")
    local cipher=(--query "SHOW SESSION STATUS LIKE 'Ssl_cipher'")
    make_certificate server
    make_certificate other
    restart_mariadb "${listen[@]}" --ssl=0
    run quern wordcount "$url" "${cipher[@]}"
    expect_output $'Ssl_cipher\t1'
    expect_failure 1 'TLS is required' quern wordcount "$url?ssl-mode=REQUIRED" "${cipher[@]}"
    restart_mariadb "${listen[@]}" --ssl-cert="$PWD/server.pem" --ssl-key="$PWD/server.key"
    run quern wordcount "$url" "${cipher[@]}"
    expect_contains "$STDOUT" TLS_
    run quern wordcount "$url?ssl-mode=disabled" "${cipher[@]}"
    expect_output $'Ssl_cipher\t1'
    run quern wordcount "$url?ssl-mode=verify_identity&ssl-ca=server.pem" "${cipher[@]}"
    run quern wordcount "${url/localhost/127.0.0.1}?ssl-ca=server.pem" "${cipher[@]}"
    expect_failure 1 TLS quern wordcount "$url?ssl-ca=other.pem" "${cipher[@]}"
    local option
    for option in ssl-verify-server-cert ssl_mode=VERIFY_CA; do
        printf '%s\n' '[client]' $option >.my.cnf
        HOME=$PWD expect_failure 1 TLS quern wordcount "$url" "${cipher[@]}"
    done
    expect_cancelled "$url"
    restart_mariadb
}

expect_cancelled() {
    start quern group "$1" --query 'SELECT BENCHMARK(900000000000, MD5(RAND()))'
    wait_until is_running 'SELECT BENCH%'
    kill -INT "$master"
    finish 130
    wait_until is_not_running 'SELECT BENCH%'
}

test_a_cancelled_job_leaves_nothing_running() {
    expect_cancelled "$DB"
}

test_a_misspelt_setting_is_refused() {
    expect_failure 2 'ssl-mode is' quern group "$DB?ssl-mode=maybe" --table t
    expect_failure 2 'a setting that quern does not know' quern group "$DB?sslmode=require" --table t
}

test_two_jobs_that_replace_one_table_take_turns() {
    raw_sql 'CREATE TABLE words (word text, count int); CREATE TABLE gate (n int); INSERT INTO gate VALUES (0);
             CREATE TRIGGER linger BEFORE INSERT ON words FOR EACH ROW UPDATE gate SET n = n + 1'
    hold 'BEGIN; UPDATE gate SET n = 1'
    echo a >a
    echo b >b
    quern wordcount a -o "$DB" --into words --replace &
    local first=$!
    wait_until is_running 'UPDATE gate%'
    start quern wordcount b -o "$DB" --into words --replace
    wait_until is_running 'DO GET_LOCK(_quern_table%'
    release
    wait $first
    finish 0
    expect_rows 'SELECT * FROM words' 'b|1'
}

test_pipelines_and_python_read_and_write_tables() {
    make_feedback
    run quern wordcount "$DB" --table feedback --column body 'then' sort --by count:num:desc \
        -o "$DB" --into words
    expect_rows 'SELECT word, count + 1 FROM words LIMIT 1' 'a|4'
    [[ -e $QUERN_BUILD_DIR/python/quern && -z $QUERN_SANITIZE ]] || return 0
    cat >job.py <<END
import quern
rows = quern.read("$DB", table="words").map(lambda row: [{"word": row["word"], "half": row["count"] / 2}])
rows.write("$DB", into="halves")
END
    run quern run job.py
    expect_rows 'SELECT * FROM halves LIMIT 1' 'a|1.5'
}

test_a_table_made_meanwhile_is_left_alone() {
    lines gate >in
    start_at_gate "${JOB[@]}" in -o "$DB" --into counts --work work
    raw_sql 'CREATE TABLE counts AS SELECT 7 AS n'
    rm shut
    finish 1
    expect_equal counts "$(table_names)"
    expect_rows 'SELECT * FROM counts' 7
}

test_a_restart_during_the_read_fails_cleanly() {
    start quern group "$DB" --query 'SELECT SLEEP(600)' -o "$DB" --into counts
    wait_until is_running 'SELECT SLEEP%'
    restart_mariadb
    finish 1
    echo a | run quern wordcount -o "$DB" --into words
    expect_equal words "$(table_names)"
}

drop_words() {
    raw_sql 'DROP TABLE IF EXISTS words'
}

has_the_words() {
    expect_rows 'SELECT * FROM words' 'a|1'
}

test_a_master_killed_during_its_commit_makes_a_table_once() {
    echo a >in
    KILL_STEP=11 kill_at_every_call drop_words has_the_words \
        quern wordcount in --work work -o "$DB" --into words
    expect_equal words "$(table_names)"
}

run_tests "$@"
