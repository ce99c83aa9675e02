/* Rows go in by COPY in its text form, which the server converts to any type of column. The mark of
 * a transaction is its id, whose fate the server remembers. */
#ifdef QN_HAVE_POSTGRES
#include "base/take.h"
#include "base/unicode.h"
#include "db/postgres.h"

#include <stdlib.h>

typedef struct copy_writer {
    qn_writer writer;
    qn_postgres *postgres;
} copy_writer;

static quern_status send_bytes(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_postgres *self = ((copy_writer *)writer)->postgres;
    QN_TRY(qn_check_stop(self->db.stop, err));
    if (self->lib.PQputCopyData(self->connection, bytes.data, (int)bytes.size) != 1)
        return qn_postgres_failure(self, err);
    return qn_postgres_flush(self, err);
}

static char *put_hex(char *to, quern_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        *to++ = "0123456789abcdef"[(unsigned char)bytes.data[i] >> 4];
        *to++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
    return to;
}

static char *put_escaped(char *to, quern_bytes text)
{
    static const char escapes[256] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(unsigned char)text.data[i]];
        *to = '\\';
        to += escape != 0;
        *to++ = (char)(escape ? escape : text.data[i]);
    }
    return to;
}

static void put_cell(qn_rows *out, const qn_db_column *column, qn_cell cell, bool needs_utf8)
{
    enum { SLICE_BYTES = 16384 };
    quern_bytes text = cell.text;
    bool is_blob = column->kind == QN_DB_BLOB;
    if (cell.type == QUERN_NULL || is_blob)
        qn_rows_put(out, quern_text(cell.type == QUERN_NULL ? "\\N" : "\\\\x"));
    else if ((needs_utf8 && qn_utf8_prefix(text) < text.size) || memchr(text.data, 0, text.size))
        qn_rows_fail(out, "column %s takes %s; a bytea column takes any bytes",
                     qn_excerpt_of(quern_text(column->name)).text,
                     needs_utf8 ? "only UTF-8 without NUL" : "no NUL");
    while (text.size && qn_rows_room(out, (size_t)2 * SLICE_BYTES)) {
        quern_bytes slice = {text.data, qn_min(text.size, SLICE_BYTES)};
        out->at = (is_blob ? put_hex : put_escaped)(out->at, slice);
        text = qn_skip(text, slice.size);
    }
}

static quern_status send_rows(qn_postgres *self, const qn_db_columns *columns, qn_spool *rows,
                              quern_error *err)
{
    quern_status st = QUERN_OK;
    const char *encoding = self->lib.PQparameterStatus(self->connection, "server_encoding");
    bool needs_utf8 = !encoding || strcmp(encoding, "SQL_ASCII") != 0;
    copy_writer writer = {{send_bytes}, self};
    qn_rows out;
    qn_rows_init(&out, NULL, &writer.writer, NULL, &st, err);
    while (qn_spool_next(rows, &st, err)) {
        quern_bytes cells = rows->row;
        bool is_first = true;
        for (size_t i = 0; i < columns->count; i++) {
            qn_cell cell = qn_take_cell_for(&columns->items[i], &cells);
            if (columns->items[i].is_generated)
                continue;
            if (!is_first && qn_rows_room(&out, 1))
                *out.at++ = '\t';
            put_cell(&out, &columns->items[i], cell, needs_utf8);
            is_first = false;
        }
        if (qn_rows_room(&out, 1))
            *out.at++ = '\n';
    }
    qn_rows_flush(&out);
    qn_rows_release(&out);
    return st;
}

/* The last line of the context is "COPY table, line N...", in the server's language. */
static uint64_t refused_row_number(const qn_postgres *self)
{
    const char *context = self->lib.PQresultErrorField(self->result, PG_DIAG_CONTEXT);
    const char *copy = context ? strstr(context, "COPY ") : NULL;
    const char *line = copy ? strstr(copy, ", ") : NULL;
    return line ? strtoull(line + strcspn(line, "0123456789"), NULL, 10) : 0;
}

static quern_status copy_rows(qn_postgres *self, const char *table, const qn_db_columns *columns,
                              qn_spool *rows, quern_error *err)
{
    qn_wire sql = {0};
    qn_wire_printf(&sql, "COPY %s (", table);
    qn_sql_written_names(&sql, columns);
    qn_wire_printf(&sql, ") FROM STDIN");
    QN_TRY(qn_postgres_run(self, &sql, err));
    QN_TRY(send_rows(self, columns, rows, err));
    if (self->lib.PQputCopyEnd(self->connection, NULL) != 1)
        return qn_postgres_failure(self, err);
    quern_status st = qn_postgres_finish(self, err);
    if (st == QUERN_FAILED)
        qn_spool_go_to(rows, refused_row_number(self));
    return st;
}

static quern_status load(qn_database *db, const qn_relation *table, const qn_db_columns *columns,
                         qn_spool *rows, quern_error *err)
{
    qn_postgres *self = (qn_postgres *)db;
    quern_error doubt = {0};
    qn_date_order order = columns->items->date_order;
    if (order != QN_ORDER_UNKNOWN)
        QN_TRY(db->driver->execute(
            db, order == QN_DAY_FIRST ? "SET LOCAL DateStyle = DMY" : "SET LOCAL DateStyle = MDY",
            err));
    QN_TRY(qn_postgres_check_values(self, table->sql.data, columns, rows, &doubt, err));
    QN_TRY(qn_spool_rewind(rows, err));
    QN_TRY(copy_rows(self, table->sql.data, columns, rows, err));
    if (*doubt.message)
        return qn_error(err, QUERN_FAILED, "cannot tell whether each value is kept whole: %s",
                        doubt.message);
    return QUERN_OK;
}

/* DELETE also reaches a table's partitions and children, and the tables under a view. */
static const char list_cascades[] =
    "WITH RECURSIVE emptied(id) AS (SELECT $1::regclass::oid UNION SELECT part FROM emptied JOIN ("
    "  SELECT inhparent, inhrelid FROM pg_inherits UNION ALL "
    "  SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_class ON pg_class.oid = ev_class "
    "    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid "
    "    WHERE relkind = 'v' AND refclassid = 'pg_class'::regclass"
    ") AS parts(whole, part) ON whole = id) "
    "SELECT conrelid::regclass FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') "
    "AND confrelid IN (TABLE emptied) AND conrelid NOT IN (TABLE emptied)";

/* The lock lets readers go on. Without it, two jobs that replace one table would both add to it. */
static quern_status guard_clearing(qn_database *db, const char *table, bool lock, quern_error *err)
{
    if (lock) {
        qn_wire sql = {0};
        qn_wire_printf(&sql, "LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE", table);
        QN_TRY(qn_db_run(db, &sql, err));
    }
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, list_cascades, table, &answer, err));
    return answer.rest.size ? qn_refuse_cascade(qn_answer_next(&answer), err) : QUERN_OK;
}

/* After a crash, the server hands out again any id that had not reached its disk. A later
 * transaction that writes, and leaves nothing, makes sure that ours has. */
static quern_status mark_transaction(qn_database *db, uint64_t *mark, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, "SELECT txid_current()", NULL, &answer, err));
    *mark = strtoull(qn_answer_next(&answer), NULL, 10);
    qn_database *other = NULL;
    QN_TRY(qn_db_open(&other, db->address, QN_DB_SPARE, db->stop, err));
    if (!other)
        return QUERN_OK;
    quern_status st = other->driver->execute(
        other, "SET LOCAL synchronous_commit = local; SELECT lo_unlink(lo_create(0))", err);
    qn_db_close(other);
    return st;
}

/* The server may still be carrying out the COMMIT of a master that has died. */
static quern_status was_committed(qn_database *db, uint64_t mark, bool *committed, quern_error *err)
{
    char id[QN_NUMBER_TEXT_BYTES];
    *qn_format_int(id, (int64_t)mark) = '\0';
    for (qn_unwire answer;;) {
        QN_TRY(qn_db_ask(db, "SELECT txid_status($1)", id, &answer, err));
        const char *status = qn_answer_next(&answer);
        if (!*status)
            return qn_error(err, QUERN_FAILED, "the server has forgotten that transaction");
        *committed = strcmp(status, "committed") == 0;
        if (strcmp(status, "in progress") != 0)
            return QUERN_OK;
        QN_TRY(qn_db_pause(db, err));
    }
}

const qn_db_writing qn_postgres_writing = {
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED; " QN_POSTGRES_SETTINGS,
    .types = {[QN_DB_TEXT] = "text",
              [QN_DB_BLOB] = "bytea",
              [QN_DB_INTEGER] = "bigint",
              [QN_DB_DECIMAL] = "numeric",
              [QN_DB_REAL] = "double precision",
              [QN_DB_BOOLEAN] = "boolean",
              [QN_DB_JSON] = "json",
              [QN_DB_DATE] = "date",
              [QN_DB_TIMESTAMP] = "timestamp",
              [QN_DB_ZONED_TIMESTAMP] = "timestamptz",
              [QN_DB_UUID] = "uuid",
              [QN_DB_ANY] = "text"},
    .wide_decimal_type = "numeric",
    .commit_is_sent = true,
    .max_name_bytes = 63,
    .guard_clearing = guard_clearing,
    .load = load,
    .mark = mark_transaction,
    .was_committed = was_committed,
};
#endif
