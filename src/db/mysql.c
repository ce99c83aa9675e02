#ifdef QN_HAVE_MYSQL
#include "db/mysql.h"

#include "base/take.h"

#include <stdio.h>
#include <stdlib.h>

quern_status qn_mysql_failure(qn_mysql *self, unsigned code, const char *message, quern_error *err)
{
    self->error = code;
    self->is_broken |= (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) ||
                       code == ER_SERVER_SHUTDOWN || code == ER_CONNECTION_KILLED;
    if (self->is_broken)
        QN_TRY(qn_check_stop(self->db.stop, err));
    return qn_error(err, self->is_broken ? QUERN_SYSTEM : QUERN_FAILED, "%s",
                    qn_quotation_of(message).text);
}

static quern_status connection_failure(qn_mysql *self, quern_error *err)
{
    return qn_mysql_failure(self, self->lib.mysql_errno(self->connection),
                            self->lib.mysql_error(self->connection), err);
}

quern_status qn_mysql_statement_failure(qn_mysql *self, quern_error *err)
{
    return qn_mysql_failure(self, self->lib.mysql_stmt_errno(self->statement),
                            self->lib.mysql_stmt_error(self->statement), err);
}

/* A statement whose rows were left unread is in the way of any other. */
static void close_statement(qn_mysql *self)
{
    qn_mysql_enter(self);
    if (self->statement)
        self->lib.mysql_stmt_close(self->statement);
    self->statement = NULL;
}

static quern_status query(qn_mysql *self, quern_bytes sql, qn_wire *answer, quern_error *err)
{
    self->error = 0;
    QN_TRY(qn_check_stop(self->db.stop, err));
    close_statement(self);
    if (self->lib.mysql_real_query(self->connection, sql.data, sql.size) != 0)
        return connection_failure(self, err);
    unsigned count = self->lib.mysql_field_count(self->connection);
    if (count == 0)
        return QUERN_OK;
    MYSQL_RES *result = self->lib.mysql_store_result(self->connection);
    if (!result)
        return connection_failure(self, err);
    for (MYSQL_ROW row; answer && (row = self->lib.mysql_fetch_row(result));)
        for (unsigned i = 0; i < count; i++)
            qn_wire_text(answer, row[i] ? row[i] : "");
    self->lib.mysql_free_result(result);
    return QUERN_OK;
}

quern_status qn_mysql_send(qn_mysql *self, quern_bytes sql, quern_error *err)
{
    return query(self, sql, NULL, err);
}

static quern_status execute(qn_database *db, const char *sql, quern_error *err)
{
    return qn_mysql_send((qn_mysql *)db, quern_text(sql), err);
}

static quern_status ask(qn_database *db, const char *sql, const char *parameter, qn_wire *answer,
                        quern_error *err)
{
    QN_SCOPED(qn_wire) whole = {0};
    for (const char *mark; parameter && (mark = strstr(sql, "$1")); sql = mark + strlen("$1")) {
        qn_wire_raw(&whole, qn_bytes(sql, (size_t)(mark - sql)));
        qn_mysql_text(&whole, quern_text(parameter));
    }
    qn_wire_raw(&whole, quern_text(sql));
    QN_TRY(qn_wire_check(&whole, err));
    return query((qn_mysql *)db, qn_wire_content(&whole), answer, err);
}

__attribute__((format(printf, 4, 0))) static quern_status
run_formatted(qn_mysql *self, qn_unwire *answer, quern_error *err, const char *format,
              va_list arguments)
{
    char *sql;
    if (vasprintf(&sql, format, arguments) < 0)
        return qn_error_oom(err);
    quern_status st =
        answer ? qn_db_ask(&self->db, sql, NULL, answer, err) : execute(&self->db, sql, err);
    free(sql);
    return st;
}

quern_status qn_mysql_run(qn_mysql *self, quern_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    quern_status st = run_formatted(self, NULL, err, format, arguments);
    va_end(arguments);
    return st;
}

quern_status qn_mysql_ask(qn_mysql *self, qn_unwire *answer, quern_error *err, const char *format,
                          ...)
{
    va_list arguments;
    va_start(arguments, format);
    quern_status st = run_formatted(self, answer, err, format, arguments);
    va_end(arguments);
    return st;
}

quern_status qn_mysql_prepare(qn_mysql *self, const qn_wire *sql, quern_error *err)
{
    QN_TRY(qn_wire_check(sql, err));
    close_statement(self);
    self->statement = self->lib.mysql_stmt_init(self->connection);
    if (!self->statement)
        return qn_error_oom(err);
    if (self->lib.mysql_stmt_prepare(self->statement, sql->size ? sql->data : "", sql->size) != 0)
        return qn_mysql_statement_failure(self, err);
    return QUERN_OK;
}

quern_status qn_mysql_refuse_warnings(qn_mysql *self, const unsigned *codes, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_db_ask(&self->db, "SHOW WARNINGS", NULL, &answer, err));
    while (answer.rest.size) {
        qn_answer_next(&answer); /* the level */
        unsigned code = (unsigned)strtoul(qn_answer_next(&answer), NULL, 10);
        const char *message = qn_answer_next(&answer);
        for (size_t i = 0; codes[i]; i++)
            if (codes[i] == code)
                return qn_mysql_failure(self, code, message, err);
    }
    return QUERN_OK;
}

void qn_mysql_name(qn_wire *sql, quern_bytes name)
{
    qn_wire_raw(sql, quern_text("`"));
    for (size_t i = 0; i < name.size; i++)
        qn_wire_raw(sql, name.data[i] == '`' ? quern_text("``") : qn_bytes(name.data + i, 1));
    qn_wire_raw(sql, quern_text("`"));
}

void qn_mysql_text(qn_wire *sql, quern_bytes text)
{
    qn_wire_printf(sql, "_utf8mb4 X'");
    for (size_t i = 0; i < text.size; i++)
        qn_wire_printf(sql, "%02x", (unsigned char)text.data[i]);
    qn_wire_printf(sql, "'");
}

const qn_driver qn_mysql_driver = {
    .connection_bytes = sizeof(qn_mysql),
    .connect = qn_mysql_connect,
    .disconnect = qn_mysql_disconnect,
    .execute = execute,
    .ask = ask,
    .find_table = qn_mysql_find_table,
    .reading = &qn_mysql_reading,
    .writing = &qn_mysql_writing,
};
#endif
