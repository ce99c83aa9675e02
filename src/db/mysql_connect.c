#ifdef QN_HAVE_MYSQL
#include "base/hash.h"
#include "db/mysql.h"
#include "db/mysql_settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>

/* ---- Waiting ---- */

/* The library's hook for waiting has no argument to tell us whose wait it is. */
static _Thread_local qn_mysql *entered;

void qn_mysql_enter(qn_mysql *self)
{
    entered = self;
}

/* Returns 0 to give up. */
static int wait_for_socket(my_socket socket, my_bool is_read, int timeout_ms)
{
    uint64_t limit_ms = timeout_ms > 0 ? (uint64_t)timeout_ms : entered->timeout_ms;
    uint64_t start_ms = qn_now_ms();
    struct pollfd link = {.fd = socket, .events = is_read ? POLLIN : POLLOUT};
    while (!(entered->db.stop && *entered->db.stop) &&
           !(limit_ms && qn_now_ms() - start_ms > limit_ms)) {
        int ready = poll(&link, 1, QN_DB_PAUSE_MS);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready;
    }
    entered->is_broken = entered->gave_up = true;
    errno = ETIMEDOUT;
    return 0;
}

/* ---- TLS ---- */

typedef enum tls_mode { DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY } tls_mode;

/* MySQL's options say it with ssl-mode, and MariaDB's with two switches. */
static quern_status choose_tls_mode(const qn_mysql_settings *settings, tls_mode *mode,
                                    quern_error *err)
{
    static const char *const names[] = {"disabled", "preferred", "required", "verify_ca",
                                        "verify_identity"};
    const qn_wire *values = settings->values;
    if (qn_mysql_setting_is(settings, QN_MYSQL_SSL, false))
        *mode = DISABLED;
    else if (qn_mysql_setting_is(settings, QN_MYSQL_SSL_VERIFY, true))
        *mode = VERIFY_IDENTITY;
    else if (values[QN_MYSQL_SSL_CA].size || values[QN_MYSQL_SSL_CAPATH].size)
        *mode = VERIFY_CA;
    else if (values[QN_MYSQL_SSL].data || values[QN_MYSQL_SSL_FINGERPRINT].size)
        *mode = REQUIRED;
    else
        *mode = PREFERRED;
    if (!values[QN_MYSQL_SSL_MODE].data)
        return QUERN_OK;
    for (*mode = DISABLED; *mode <= VERIFY_IDENTITY; ++*mode)
        if (strcasecmp(values[QN_MYSQL_SSL_MODE].data, names[*mode]) == 0)
            return QUERN_OK;
    return qn_error(err, QUERN_USAGE,
                    "ssl-mode is disabled, preferred, required, verify_ca or verify_identity");
}

/* Connector/C 3.3 checks the issuer whenever it is given one. From 3.4 it checks either the issuer
 * and the name or nothing, so there verify_ca gets the stricter check. */
static void set_tls_options(qn_mysql *self, const qn_mysql_settings *settings, tls_mode mode)
{
    static const struct {
        qn_mysql_setting setting;
        enum mysql_option option;
        tls_mode least_mode;
    } options[] = {{QN_MYSQL_SSL_CA, MYSQL_OPT_SSL_CA, VERIFY_CA},
                   {QN_MYSQL_SSL_CAPATH, MYSQL_OPT_SSL_CAPATH, VERIFY_CA},
                   {QN_MYSQL_SSL_CRL, MYSQL_OPT_SSL_CRL, VERIFY_CA},
                   {QN_MYSQL_SSL_CERT, MYSQL_OPT_SSL_CERT, PREFERRED},
                   {QN_MYSQL_SSL_KEY, MYSQL_OPT_SSL_KEY, PREFERRED},
                   {QN_MYSQL_SSL_CIPHER, MYSQL_OPT_SSL_CIPHER, PREFERRED},
                   {QN_MYSQL_SSL_FINGERPRINT, MARIADB_OPT_TLS_PEER_FP, PREFERRED},
                   {QN_MYSQL_TLS_VERSION, MARIADB_OPT_TLS_VERSION, PREFERRED}};
    const qn_wire *values = settings->values;
    for (size_t i = 0; i < QN_COUNT_OF(options); i++)
        if (values[options[i].setting].size && mode >= options[i].least_mode)
            self->lib.mysql_optionsv(self->connection, options[i].option,
                                     values[options[i].setting].data);
    size_t version = 0;
    self->lib.mariadb_get_info(NULL, MARIADB_CLIENT_VERSION_ID, &version);
    bool can_check_issuer_alone =
        (version < 30400 || (version >= 100000 && version < 110400)) &&
        (values[QN_MYSQL_SSL_CA].size || values[QN_MYSQL_SSL_CAPATH].size);
    my_bool uses_tls = (my_bool)(mode != DISABLED);
    my_bool checks_name =
        (my_bool)(mode == VERIFY_IDENTITY || (mode == VERIFY_CA && !can_check_issuer_alone));
    self->lib.mysql_optionsv(self->connection, MYSQL_OPT_SSL_ENFORCE, &uses_tls);
    self->lib.mysql_optionsv(self->connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &checks_name);
}

/* ---- Connecting ---- */

static quern_status get_number(const qn_wire *value, const char *name, unsigned *number,
                               quern_error *err)
{
    int64_t given = *number;
    if (value->data &&
        (!qn_parse_int(qn_wire_content(value), &given) || given < 0 || given > 65535))
        return qn_error(err, QUERN_USAGE, "the %s must be a number up to 65535", name);
    *number = (unsigned)given;
    return QUERN_OK;
}

static bool uses_socket(const qn_wire *values)
{
    const char *host = values[QN_MYSQL_HOST].data, *protocol = values[QN_MYSQL_PROTOCOL].data;
    if (protocol && strcasecmp(protocol, "tcp") == 0)
        return false;
    return !host || !*host || strcmp(host, "localhost") == 0;
}

/* A server may ask for any of the client's files, and for its password in the clear. It gets no
 * file, and the password only if the user has allowed that. */
static void set_options(qn_mysql *self, const qn_mysql_settings *settings, unsigned timeout_seconds)
{
    MYSQL *connection = self->connection;
    const unsigned sends_files = 0;
    const unsigned protocol =
        uses_socket(settings->values) ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    self->lib.mysql_optionsv(connection, MYSQL_OPT_LOCAL_INFILE, &sends_files);
    if (!qn_mysql_setting_is(settings, QN_MYSQL_CLEARTEXT, true))
        self->lib.mysql_optionsv(connection, MARIADB_OPT_RESTRICTED_AUTH,
                                 "mysql_native_password,caching_sha2_password,sha256_password,"
                                 "client_ed25519,parsec,auth_gssapi_client");
    self->lib.mysql_optionsv(connection, MYSQL_OPT_PROTOCOL, &protocol);
    self->lib.mysql_optionsv(connection, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_seconds);
    self->lib.mysql_optionsv(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    self->lib.mysql_optionsv(connection, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "quern");
    self->lib.mysql_optionsv(connection, MARIADB_OPT_IO_WAIT, wait_for_socket);
}

static quern_status try_to_connect(qn_mysql *self, const qn_mysql_settings *settings,
                                   quern_error *err)
{
    const qn_wire *values = settings->values;
    unsigned port = 0, timeout_seconds = 30;
    tls_mode mode;
    QN_TRY(get_number(&values[QN_MYSQL_PORT], "port", &port, err));
    QN_TRY(get_number(&values[QN_MYSQL_TIMEOUT], "connect-timeout", &timeout_seconds, err));
    QN_TRY(choose_tls_mode(settings, &mode, err));
    /* A socket never leaves this machine, but an account may still ask for TLS. */
    if (uses_socket(values) && mode != DISABLED)
        mode = mode >= REQUIRED || values[QN_MYSQL_SSL_CERT].size ? PREFERRED : DISABLED;

    qn_mysql_enter(self);
    self->lib.mysql_close(self->connection);
    self->connection = self->lib.mysql_init(NULL);
    if (!self->connection)
        return qn_error_oom(err);
    set_options(self, settings, timeout_seconds);
    set_tls_options(self, settings, mode);
    const char *host = values[QN_MYSQL_HOST].size ? values[QN_MYSQL_HOST].data : "localhost";
    if (!self->lib.mysql_real_connect(self->connection, host, values[QN_MYSQL_USER].data,
                                      values[QN_MYSQL_PASSWORD].data,
                                      values[QN_MYSQL_DATABASE].data, port,
                                      values[QN_MYSQL_SOCKET].data, CLIENT_REMEMBER_OPTIONS))
        return qn_mysql_failure(self, self->lib.mysql_errno(self->connection),
                                self->lib.mysql_error(self->connection), err);
    if (mode >= REQUIRED && !self->lib.mysql_get_ssl_cipher(self->connection))
        return qn_error(err, QUERN_FAILED, "TLS is required, but the server does not offer it");
    /* Under TLS the library would block, and not call our hook. */
    int socket = self->lib.mysql_get_socket(self->connection);
    (void)fcntl(socket, F_SETFL, O_NONBLOCK);
    return QUERN_OK;
}

static quern_status connect_in_turn(qn_mysql *self, const qn_mysql_settings *settings,
                                    qn_db_access access, quern_error *err)
{
    for (qn_db_turn turn = {access, .start_ms = qn_now_ms()};;) {
        self->error = 0;
        quern_status st = try_to_connect(self, settings, err);
        self->db.is_full = self->error == ER_CON_COUNT_ERROR ||
                           self->error == ER_TOO_MANY_USER_CONNECTIONS ||
                           self->error == ER_USER_LIMIT_REACHED;
        if (!qn_db_await_turn(&self->db, &turn, &st, err))
            return st;
    }
}

/* As for mysqldump, the limits that a site sets for short queries are lifted. While the workers are
 * busy we take no rows, which the server would bear for only a minute. 2147483 seconds is the most
 * that it takes on every system. */
static quern_status set_up_session(qn_mysql *self, qn_db_access access, quern_error *err)
{
    self->is_mariadb = self->lib.mariadb_connection(self->connection);
    self->id = qn_random() | 1;
    QN_TRY(qn_mysql_run(
        self, err,
        "SET NAMES utf8mb4, lc_messages = en_US, completion_type = NO_CHAIN, autocommit = 1, "
        "sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', SPACE(0)), sql_notes = 1, "
        "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, "
        "group_concat_max_len = 1073741824, net_write_timeout = 2147483, "
        "net_read_timeout = 2147483, wait_timeout = 2147483, innodb_lock_wait_timeout = 2147483, "
        "%s",
        self->is_mariadb ? "max_statement_time = 0, idle_transaction_timeout = 0, "
                           "idle_readonly_transaction_timeout = 0, "
                           "idle_write_transaction_timeout = 0"
                         : "max_execution_time = 0"));
    QN_TRY(qn_mysql_run(self, err, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ%s",
                        access == QN_DB_READ ? ", READ ONLY" : ""));
    return qn_mysql_run(self, err, "DO GET_LOCK(" QN_MYSQL_LOCK ", 0)", self->id);
}

quern_status qn_mysql_connect(qn_database *db, qn_db_access access, quern_error *err)
{
    static const char *const names[] = {QN_MYSQL_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    qn_mysql *self = (qn_mysql *)db;
    QN_SCOPED(qn_mysql_settings) settings = {0};
    QN_TRY(qn_library_load("libmariadb.so.3", names, &self->lib, err));
    QN_TRY(qn_mysql_settings_read_files(&settings, err));
    QN_TRY(qn_mysql_settings_read_url(&settings, db->address, err));
    QN_TRY(connect_in_turn(self, &settings, access, err));
    return set_up_session(self, access, err);
}

/* ---- Ending ---- */

enum { TIDYING_TIMEOUT_MS = 5000 };

static void drop_own_tables(qn_mysql *by, const qn_mysql *owner)
{
    if (owner->staging.size || owner->marker.size)
        qn_mysql_drop_own_tables(by, qn_mysql_schema_of(owner->target.data), owner->id);
}

/* A server that is busy would not notice that we have gone, and would keep its locks. Our lock
 * tells which connection is ours, even if a balancer now leads to another server. */
static void end_from_outside(const qn_mysql *self)
{
    qn_database *db = NULL;
    quern_error unused;
    if (qn_db_open(&db, self->db.address, QN_DB_SPARE, NULL, &unused) != QUERN_OK || !db)
        return;
    qn_mysql *other = (qn_mysql *)db;
    other->timeout_ms = TIDYING_TIMEOUT_MS;
    qn_unwire answer = {0};
    (void)qn_mysql_ask(other, &answer, &unused, "SELECT IS_USED_LOCK(" QN_MYSQL_LOCK ")", self->id);
    unsigned long long holder = strtoull(qn_answer_next(&answer), NULL, 10);
    if (holder)
        (void)qn_mysql_run(other, &unused, "KILL %llu", holder);
    drop_own_tables(other, self);
    qn_db_close(db);
}

void qn_mysql_disconnect(qn_database *db)
{
    qn_mysql *self = (qn_mysql *)db;
    if (!self->connection)
        return;
    bool was_cancelled = self->gave_up && self->id && !self->timeout_ms;
    db->stop = NULL; /* its owner may be gone */
    self->timeout_ms = TIDYING_TIMEOUT_MS;
    if (!self->is_broken)
        drop_own_tables(self, self);
    qn_mysql_enter(self);
    self->lib.mysql_close(self->connection); /* first, or the statement would read all its rows */
    if (self->statement)
        self->lib.mysql_stmt_close(self->statement);
    if (was_cancelled)
        end_from_outside(self);
    qn_mysql_release_rows(self);
    qn_wire_release(&self->target);
    qn_wire_release(&self->staging);
    qn_wire_release(&self->marker);
}
#endif
