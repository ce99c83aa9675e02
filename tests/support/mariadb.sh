# shellcheck shell=bash
# A private MariaDB server, for tests and benchmarks. It listens on a socket in its own folder and on
# no port, and reads none of the system's option files. QUERN_MYSQLD may name MySQL's server instead.

mysql_server=${QUERN_MYSQLD:-/usr/sbin/mariadbd}

is_mariadb() {
    [[ -z ${QUERN_MYSQLD:-} ]]
}

mariadb_answers() {
    mariadb --execute 'SELECT 1' mysql >/dev/null 2>&1
}

# launch_mariadb [OPTION...]: on the data that is there.
# shellcheck disable=SC2120 # the tests pass options
launch_mariadb() {
    local deadline=$((SECONDS + 120))
    ("$mysql_server" --defaults-file="$MYSQL_HOME/server.cnf" "$@" </dev/null >>"$MYSQL_HOME/log" 2>&1 &
        echo $! >"$MYSQL_HOME/pid")
    until mariadb_answers; do
        if ((SECONDS > deadline)) || has_mariadb_ended; then
            cat "$MYSQL_HOME/log" >&2
            return 1
        fi
        sleep 0.05
    done
}

# It may stay a zombie, where nothing reaps orphans.
has_mariadb_ended() {
    [[ $(ps -L -o stat= -p "$(<"$MYSQL_HOME/pid")") != *[RSD]* ]]
}

crash_mariadb() {
    local deadline=$((SECONDS + 60))
    kill -KILL "$(<"$MYSQL_HOME/pid")"
    until has_mariadb_ended || ((SECONDS > deadline)); do sleep 0.02; done
}

# start_mariadb [SETTING...]: `mariadb` and mysql:///test then lead to it, as root.
start_mariadb() {
    unset "${!MYSQL_@}" MARIADB_HOME
    # Under /tmp, where the socket's path stays short.
    MYSQL_HOME=$(mktemp -d /tmp/quern-mariadb.XXXXXX) || return
    export MYSQL_HOME HOME=$MYSQL_HOME
    printf '%s\n' '[client]' "socket = $MYSQL_HOME/socket" 'host = localhost' 'user = root' \
        'default-character-set = utf8mb4' >"$MYSQL_HOME/my.cnf"
    printf '%s\n' '[mysqld]' "datadir = $MYSQL_HOME/data" "socket = $MYSQL_HOME/socket" \
        "tmpdir = $MYSQL_HOME" "user = $(id -un)" skip-networking loose-mysqlx=OFF skip-log-bin \
        'innodb_use_native_aio = 0' "$@" >"$MYSQL_HOME/server.cnf"
    if is_mariadb; then
        mariadb-install-db --defaults-file="$MYSQL_HOME/server.cnf" --skip-test-db \
            --skip-name-resolve --auth-root-authentication-method=normal
    else
        "$mysql_server" --defaults-file="$MYSQL_HOME/server.cnf" --initialize-insecure
    fi >"$MYSQL_HOME/log" 2>&1 || { cat "$MYSQL_HOME/log" >&2 && return 1; }
    # shellcheck disable=SC2119
    launch_mariadb && mariadb --execute 'CREATE DATABASE test'
}

remove_mariadb() {
    [[ ! -e $MYSQL_HOME/pid ]] || crash_mariadb
    rm -rf "$MYSQL_HOME"
}
