/* Rows go in by INSERT, many to a statement. LOAD DATA LOCAL would be faster, but it turns errors
 * into warnings, drops rows that repeat a key, and lets the server ask for our files. */
#ifdef QN_HAVE_MYSQL
#include "db/mysql.h"

#include <stdlib.h>

#define BATCH_BYTES (256 * QN_KIB)

typedef struct loader {
    qn_mysql *mysql;
    qn_spool *rows;
    const qn_mysql_column *columns;
    size_t column_count, most_bytes; /* of a statement */

    qn_wire sql;       /* INSERT ... VALUES, and each row of the batch after a comma or a space */
    size_t head_bytes; /* before the first row */
    size_t *row_ends;
    size_t row_count, row_capacity;
    uint64_t first_row_number;
} loader;

/* The server counts the rows of each statement, which would mislead. Returns 0 if it gave none. */
static uint64_t take_row_number(quern_error *err)
{
    char *last = NULL;
    for (char *at = err->message; (at = strstr(at, " at row ")); at++)
        last = at;
    if (!last)
        return 0;
    *last = '\0';
    return strtoull(last + strlen(" at row "), NULL, 10);
}

static quern_status blame(const loader *self, size_t row, quern_status st)
{
    qn_spool_go_to(self->rows, self->first_row_number + row);
    return st;
}

/* Even in strict mode, spaces that do not fit are cut with only a note. */
static quern_status insert(const loader *self, quern_bytes sql, size_t first_row, quern_error *err)
{
    static const unsigned warnings[] = {WARN_DATA_TRUNCATED, ER_WARN_DATA_OUT_OF_RANGE,
                                        ER_WARN_INVALID_TIMESTAMP, 0};
    QN_TRY(qn_mysql_send(self->mysql, sql, err));
    if (self->mysql->lib.mysql_warning_count(self->mysql->connection) == 0)
        return QUERN_OK;
    quern_status st = qn_mysql_refuse_warnings(self->mysql, warnings, err);
    if (st != QUERN_FAILED)
        return st;
    self->mysql->error = 0; /* the rows are in, so they cannot be tried again */
    uint64_t row = take_row_number(err);
    qn_error_prefix(err, "the server would round or cut the value");
    return blame(self, first_row + (row ? row - 1 : 0), st);
}

static quern_status insert_alone(const loader *self, size_t row, quern_error *err)
{
    qn_mysql *mysql = self->mysql;
    size_t start = (row ? self->row_ends[row - 1] : self->head_bytes) + strlen(",");
    QN_SCOPED(qn_wire) sql = {0};
    qn_wire_raw(&sql, qn_bytes(self->sql.data, self->head_bytes));
    qn_wire_raw(&sql, qn_bytes(self->sql.data + start, self->row_ends[row] - start));
    QN_TRY(qn_wire_check(&sql, err));
    quern_status st = insert(self, qn_wire_content(&sql), row, err);
    if (mysql->error != ER_TRUNCATED_WRONG_VALUE || !strstr(err->message, "'unclear'"))
        return st;
    /* See put_moment. */
    QN_TRY(qn_mysql_run(mysql, err, "SET @quern_zone = @@time_zone, time_zone = '+00:00'"));
    st = insert(self, qn_wire_content(&sql), row, err);
    if (mysql->error == ER_TRUNCATED_WRONG_VALUE && strstr(err->message, "'unclear'"))
        return qn_error(err, st, "a time is later than a timestamp column can hold");
    QN_TRY(st);
    return qn_mysql_run(mysql, err, "SET time_zone = @quern_zone, @quern_zone = NULL");
}

/* Finds the row to blame. Some failures undo the whole transaction, so the load goes on only if the
 * batch had failed on a time that could be sent in another way. */
static quern_status insert_one_by_one(const loader *self, quern_error *err)
{
    const quern_error cause = *err;
    unsigned code = self->mysql->error;
    for (size_t row = 0; code != ER_LOCK_DEADLOCK && row < self->row_count; row++) {
        quern_status st = insert_alone(self, row, err);
        if (st == QUERN_FAILED && self->mysql->error) {
            take_row_number(err);
            return blame(self, row, st);
        }
        QN_TRY(st);
    }
    if (code == ER_TRUNCATED_WRONG_VALUE)
        return QUERN_OK;
    *err = cause;
    qn_spool_go_to(self->rows, 0);
    return QUERN_FAILED;
}

/* Sends the rows that are counted, and keeps what follows them for the next batch. */
static quern_status send_batch(loader *self, quern_error *err)
{
    if (self->row_count == 0)
        return QUERN_OK;
    size_t end = self->row_ends[self->row_count - 1];
    self->sql.data[self->head_bytes] = ' ';
    quern_status st = insert(self, qn_bytes(self->sql.data, end), 0, err);
    if (st == QUERN_FAILED && self->mysql->error)
        st = insert_one_by_one(self, err);
    memmove(self->sql.data + self->head_bytes, self->sql.data + end, self->sql.size - end);
    self->sql.size -= end - self->head_bytes;
    self->first_row_number += self->row_count;
    self->row_count = 0;
    return st;
}

static quern_status add_row(loader *self, quern_error *err)
{
    qn_wire *sql = &self->sql;
    size_t start = sql->size;
    quern_bytes cells = self->rows->row, joint = quern_text("");
    qn_wire_raw(sql, quern_text(",("));
    for (size_t i = 0; i < self->column_count; i++) {
        qn_cell cell = qn_take_cell_for(self->columns[i].column, &cells);
        if (self->columns[i].column->is_generated)
            continue;
        qn_wire_raw(sql, joint);
        QN_TRY(qn_mysql_put_value(sql, &self->columns[i], cell, err));
        joint = quern_text(",");
    }
    qn_wire_raw(sql, quern_text(")"));
    QN_TRY(qn_wire_check(sql, err));
    if (self->head_bytes + sql->size - start > self->most_bytes)
        return qn_error(err, QUERN_FAILED,
                        "the row takes %zu bytes to send; raise the server's max_allowed_packet",
                        self->head_bytes + sql->size - start);
    if (sql->size > qn_min(BATCH_BYTES, self->most_bytes))
        QN_TRY(send_batch(self, err));
    QN_TRY(qn_array_reserve(&self->row_ends, &self->row_capacity, self->row_count + 1,
                            sizeof *self->row_ends, err));
    self->row_ends[self->row_count++] = sql->size;
    return QUERN_OK;
}

static void put_names(const loader *self, qn_wire *sql)
{
    const char *joint = "";
    for (size_t i = 0; i < self->column_count; i++) {
        if (self->columns[i].column->is_generated)
            continue;
        qn_wire_printf(sql, "%s", joint);
        qn_mysql_name(sql, quern_text(self->columns[i].column->name));
        joint = ", ";
    }
}

/* Preparing it finds a missing right, or a view that takes no rows, even when there are none. */
static quern_status start_statement(loader *self, const char *table, quern_error *err)
{
    qn_wire *sql = &self->sql;
    qn_wire_printf(sql, "INSERT INTO %s (", table);
    put_names(self, sql);
    qn_wire_printf(sql, ") VALUES");
    self->head_bytes = sql->size;
    qn_wire_printf(sql, " (");
    for (size_t i = 0, written = 0; i < self->column_count; i++)
        if (!self->columns[i].column->is_generated)
            qn_wire_printf(sql, "%s", written++ ? ", ?" : "?");
    qn_wire_printf(sql, ")");
    quern_status st = qn_mysql_prepare(self->mysql, sql, err);
    sql->size = self->head_bytes;
    return st;
}

static quern_status load_rows(loader *self, const char *table, quern_error *err)
{
    enum { PACKET_HEAD_BYTES = 16 };
    qn_mysql *mysql = self->mysql;
    qn_unwire answer;
    QN_TRY(start_statement(self, table, err));
    QN_TRY(qn_db_ask(&mysql->db, "SELECT @@max_allowed_packet", NULL, &answer, err));
    self->most_bytes = strtoull(qn_answer_next(&answer), NULL, 10) - PACKET_HEAD_BYTES;
    QN_TRY(
        qn_mysql_check_generated(mysql, table, self->columns, self->column_count, self->rows, err));
    QN_TRY(qn_mysql_defer_keys(mysql, table, err));
    quern_status st = qn_spool_rewind(self->rows, err);
    while (qn_spool_next(self->rows, &st, err))
        st = add_row(self, err);
    QN_TRY(st);
    QN_TRY(send_batch(self, err));
    return qn_mysql_check_keys(mysql, table, err);
}

static quern_status load(qn_database *db, const qn_relation *table, const qn_db_columns *columns,
                         qn_spool *rows, quern_error *err)
{
    qn_mysql *mysql = (qn_mysql *)db;
    qn_mysql_column *typed = calloc(columns->count, sizeof *typed);
    if (!typed)
        return qn_error_oom(err);
    for (size_t i = 0; i < columns->count; i++)
        typed[i] = qn_mysql_column_of(mysql, &columns->items[i]);
    mysql->connection->net.max_packet_size = QN_GIB;
    loader self = {mysql, rows, typed, columns->count, .first_row_number = 1};
    quern_status st = load_rows(&self, table->exists ? table->sql.data : mysql->staging.data, err);
    qn_wire_release(&self.sql);
    free(self.row_ends);
    free(typed);
    return st;
}

/* The mode is ours, whatever the server's: nothing is cut, a key of 0 stays 0, '' is not null, and
 * dates such as 0000-00-00 can be copied. */
const qn_db_writing qn_mysql_writing = {
    .begin = "SET autocommit = 0, foreign_key_checks = 1, unique_checks = 1, "
             "sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,"
             "ERROR_FOR_DIVISION_BY_ZERO'",
    .types = {[QN_DB_TEXT] = "longtext",
              [QN_DB_BLOB] = "longblob",
              [QN_DB_INTEGER] = "bigint",
              [QN_DB_DECIMAL] = "decimal",
              [QN_DB_REAL] = "double",
              [QN_DB_BOOLEAN] = "tinyint(1)",
              [QN_DB_JSON] = "json",
              [QN_DB_DATE] = "date",
              [QN_DB_TIMESTAMP] = "datetime(6)",
              [QN_DB_ZONED_TIMESTAMP] = "timestamp(6)",
              [QN_DB_UUID] = "char(36)",
              [QN_DB_ANY] = "longtext"},
    .wide_decimal_type = "decimal",
    .commit_is_sent = true,
    .names_ignore_case = true,
    .ready = qn_mysql_ready,
    .create = qn_mysql_create,
    .commit = qn_mysql_commit,
    .guard_clearing = qn_mysql_guard_clearing,
    .load = load,
    .mark = qn_mysql_mark,
    .was_committed = qn_mysql_was_committed,
    .unmark = qn_mysql_unmark,
};
#endif
