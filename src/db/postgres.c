#ifdef QN_HAVE_POSTGRES
#include "db/postgres.h"

#include "base/take.h"
#include "base/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

/* libpq's messages run over several lines, of which the first has the cause. */
quern_status qn_postgres_failure(const qn_postgres *self, quern_error *err)
{
    const char *message = self->lib.PQerrorMessage(self->connection);
    return qn_error(err, QUERN_SYSTEM, "%.*s", (int)strcspn(message, "\n"), message);
}

static quern_status result_failure(const qn_postgres *self, quern_error *err)
{
    const char *code = self->lib.PQresultErrorField(self->result, PG_DIAG_SQLSTATE);
    const char *cause = self->lib.PQresultErrorField(self->result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = self->lib.PQresultErrorField(self->result, PG_DIAG_MESSAGE_DETAIL);
    if (!code || !cause)
        return qn_postgres_failure(self, err);
    qn_error_format(err, "%s", qn_quotation_of(cause).text);
    if (detail)
        qn_error_format(err, "%s (%s)", qn_quotation_of(cause).text, qn_quotation_of(detail).text);
    /* The classes for a lost link, a lack of resources and an operator's action. */
    quern_bytes rest = quern_text(code);
    bool may_pass = qn_take(&rest, "08") || qn_take(&rest, "53") || qn_take(&rest, "57");
    return may_pass ? QUERN_SYSTEM : QUERN_FAILED;
}

quern_status qn_postgres_wait(qn_postgres *self, short events, quern_error *err)
{
    QN_TRY(qn_check_stop(self->db.stop, err));
    if (self->deadline_ms && qn_now_ms() > self->deadline_ms)
        return qn_error(err, QUERN_SYSTEM, "the server does not answer");
    struct pollfd link = {.fd = self->lib.PQsocket(self->connection), .events = events};
    if (poll(&link, 1, QN_DB_PAUSE_MS) < 0 && errno != EINTR)
        return qn_error_errno(err, "poll");
    return self->lib.PQconsumeInput(self->connection) ? QUERN_OK : qn_postgres_failure(self, err);
}

quern_status qn_postgres_flush(qn_postgres *self, quern_error *err)
{
    int unsent;
    while ((unsent = self->lib.PQflush(self->connection)) > 0)
        QN_TRY(qn_postgres_wait(self, POLLIN | POLLOUT, err));
    return unsent ? qn_postgres_failure(self, err) : QUERN_OK;
}

quern_status qn_postgres_finish(qn_postgres *self, quern_error *err)
{
    QN_TRY(qn_postgres_flush(self, err));
    for (quern_status st = QUERN_OK;;) {
        while (self->lib.PQisBusy(self->connection))
            QN_TRY(qn_postgres_wait(self, POLLIN, err));
        PGresult *result = self->lib.PQgetResult(self->connection);
        if (!result || st != QUERN_OK) { /* nothing but the end follows a failure */
            self->lib.PQclear(result);
            return st;
        }
        self->lib.PQclear(self->result);
        self->result = result;
        ExecStatusType status = self->lib.PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
            return QUERN_OK;
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
            st = result_failure(self, err);
    }
}

static quern_status execute(qn_database *db, const char *sql, quern_error *err)
{
    qn_postgres *self = (qn_postgres *)db;
    if (!self->lib.PQsendQuery(self->connection, sql))
        return qn_postgres_failure(self, err);
    return qn_postgres_finish(self, err);
}

static quern_status run_one(qn_postgres *self, const char *sql, const char *parameter,
                            quern_error *err)
{
    if (!self->lib.PQsendQueryParams(self->connection, sql, parameter != NULL, NULL, &parameter,
                                     NULL, NULL, 0))
        return qn_postgres_failure(self, err);
    return qn_postgres_finish(self, err);
}

quern_status qn_postgres_run(qn_postgres *self, qn_wire *sql, quern_error *err)
{
    quern_status st = qn_wire_check(sql, err);
    if (st == QUERN_OK)
        st = run_one(self, sql->data, NULL, err);
    qn_wire_release(sql);
    return st;
}

static quern_status ask(qn_database *db, const char *sql, const char *parameter, qn_wire *answer,
                        quern_error *err)
{
    qn_postgres *self = (qn_postgres *)db;
    QN_TRY(run_one(self, sql, parameter, err));
    for (int row = 0; row < self->lib.PQntuples(self->result); row++)
        for (int i = 0; i < self->lib.PQnfields(self->result); i++)
            qn_wire_text(answer, self->lib.PQgetvalue(self->result, row, i));
    return QUERN_OK;
}

/* A name is taken as it is; else as SCHEMA.TABLE; else in lower case, as SQL would take it. The
 * server would cut a long one, and so find another table. */
static quern_status find_table(qn_database *db, const char *name, qn_relation *table,
                               quern_error *err)
{
    static const char sql[] =
        "SELECT coalesce(found::text, meant), found, "
        "  schema <> schema::name::text OR own <> own::name::text, "
        "  current_setting('max_identifier_length') FROM "
        "(SELECT $1::text, strpos($1, '.')) AS given(whole, dot), "
        "LATERAL (SELECT left(whole, nullif(dot, 0) - 1), substr(whole, dot + 1)) "
        "  AS parts(schema, own), "
        "concat_ws('.', quote_ident(schema), quote_ident(own)) AS meant, "
        "coalesce(CASE WHEN whole = whole::name::text THEN to_regclass(quote_ident(whole)) END, "
        "         to_regclass(meant), to_regclass(lower(meant))) AS found";
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, sql, name, &answer, err));
    qn_wire_printf(&table->sql, "%s", qn_answer_next(&answer));
    table->exists = *qn_answer_next(&answer);
    if (*qn_answer_next(&answer) == 't')
        return qn_error(err, QUERN_FAILED, "a name in PostgreSQL has at most %s bytes",
                        qn_answer_next(&answer));
    return QUERN_OK;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* libpq's own complaint would quote the URL, password and all. */
static quern_status check_url(const qn_postgres *self, quern_error *err)
{
    PQconninfoOption *settings = self->lib.PQconninfoParse(self->db.address, NULL);
    self->lib.PQconninfoFree(settings);
    return settings ? QUERN_OK
                    : qn_error(err, QUERN_USAGE,
                               "libpq cannot read this URL: look for a misspelt setting, or a %% "
                               "or & that should be written as %%25 or %%26");
}

static quern_status try_to_connect(qn_postgres *self, quern_error *err)
{
    /* The URL comes last, so that it overrides the others. */
    static const char *const settings[] = {"fallback_application_name", "connect_timeout", "dbname",
                                           NULL};
    const char *timeout_seconds = getenv("PGCONNECT_TIMEOUT") ? "" : "30";
    const char *const values[] = {"quern", timeout_seconds, self->db.address};
    self->lib.PQfinish(self->connection);
    self->connection = self->lib.PQconnectdbParams(settings, values, true);
    if (!self->connection)
        return qn_error_oom(err);
    if (self->lib.PQstatus(self->connection) != CONNECTION_OK ||
        self->lib.PQsetnonblocking(self->connection, true) != 0)
        return qn_postgres_failure(self, err);
    self->lib.PQsetNoticeProcessor(self->connection, ignore_notice, NULL);
    return QUERN_OK;
}

/* libpq has no code for this, only the server's words. */
static bool is_server_full(const quern_error *err)
{
    return strstr(err->message, "too many c") || strstr(err->message, "connection slots");
}

quern_status qn_postgres_connect(qn_postgres *self, qn_db_access access, quern_error *err)
{
    for (qn_db_turn turn = {access, .start_ms = qn_now_ms()};;) {
        quern_status st = try_to_connect(self, err);
        self->db.is_full = st != QUERN_OK && is_server_full(err);
        if (!qn_db_await_turn(&self->db, &turn, &st, err))
            return st;
    }
}

/* A pooler that is full takes the connection, and then keeps its first query waiting. */
static quern_status await_pooler(qn_postgres *self, quern_error *err)
{
    enum { PATIENCE_MS = 3000 };
    self->deadline_ms = qn_now_ms() + PATIENCE_MS;
    quern_status st = execute(&self->db, "SELECT", err);
    self->db.is_full = st == QUERN_SYSTEM;
    self->deadline_ms = 0;
    return st;
}

static quern_status connect_to_server(qn_database *db, qn_db_access access, quern_error *err)
{
    static const char *const names[] = {QN_POSTGRES_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    qn_postgres *self = (qn_postgres *)db;
    QN_TRY(qn_library_load("libpq.so.5", names, &self->lib, err));
    QN_TRY(check_url(self, err));
    QN_TRY(qn_postgres_connect(self, access, err));
    return access == QN_DB_SPARE ? await_pooler(self, err) : QUERN_OK;
}

static void disconnect(qn_database *db)
{
    qn_postgres *self = (qn_postgres *)db;
    if (!self->connection)
        return;
    /* A server that is busy would not notice that we have gone, and would keep its locks. */
    if (self->lib.PQtransactionStatus(self->connection) == PQTRANS_ACTIVE) {
        char unused[256];
        PGcancel *request = self->lib.PQgetCancel(self->connection);
        (void)self->lib.PQcancel(request, unused, sizeof unused);
        self->lib.PQfreeCancel(request);
    }
    qn_wire_release(&self->kinds);
    self->lib.PQfreemem(self->row);
    self->lib.PQclear(self->result);
    self->lib.PQfinish(self->connection);
}

const qn_driver qn_postgres_driver = {
    .connection_bytes = sizeof(qn_postgres),
    .connect = connect_to_server,
    .disconnect = disconnect,
    .execute = execute,
    .ask = ask,
    .find_table = find_table,
    .reading = &qn_postgres_reading,
    .writing = &qn_postgres_writing,
};
#endif
