/* SQLite keeps no record of its transactions. So the mark of one is a view with a random name,
 * which is committed with the rows and dropped as soon as the receipt says so. */
#ifdef QN_HAVE_SQLITE
#include "base/hash.h"
#include "base/unicode.h"
#include "db/sqlite.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct mark_name {
    char text[40];
} mark_name;

static mark_name name_of(uint64_t mark)
{
    mark_name name;
    (void)snprintf(name.text, sizeof name.text, "quern_commit_%016" PRIx64, mark);
    return name;
}

/* Text is left for the column's affinity to convert, as in any INSERT. */
static int bind(const qn_sqlite *self, int place, qn_db_kind kind, qn_cell cell)
{
    sqlite3_stmt *insert = self->statement;
    quern_bytes text = cell.text;
    bool is_number = cell.type != QUERN_BYTES && cell.type != QUERN_JSON && kind != QN_DB_TEXT;
    bool is_true = quern_equal(text, quern_text("true"));
    int64_t integer;
    double real;
    if (cell.type == QUERN_NULL)
        return self->lib.sqlite3_bind_null(insert, place);
    if (kind == QN_DB_BOOLEAN && (is_true || quern_equal(text, quern_text("false"))))
        return self->lib.sqlite3_bind_int64(insert, place, is_true);
    if (is_number && qn_parse_int(text, &integer))
        return self->lib.sqlite3_bind_int64(insert, place, integer);
    /* SQLite's own conversion can be a bit off, and it would store NaN as null. */
    if ((kind == QN_DB_REAL ? !memchr(text.data, 'x', text.size)
                            : is_number && qn_fits_machine_number(text)) &&
        qn_parse_double(text, &real) && !isnan(real))
        return self->lib.sqlite3_bind_double(insert, place, real);
    if (kind == QN_DB_BLOB || qn_utf8_prefix(text) < text.size)
        return self->lib.sqlite3_bind_blob(insert, place, text.data, (int)text.size, NULL);
    return self->lib.sqlite3_bind_text(insert, place, text.data, (int)text.size, NULL);
}

static quern_status insert_row(qn_sqlite *self, const qn_db_columns *columns, quern_bytes cells,
                               quern_error *err)
{
    for (size_t i = 0; i < columns->count; i++) {
        const qn_db_column *column = &columns->items[i];
        qn_cell cell = qn_take_cell_for(column, &cells);
        bool converts = column->kind == QN_DB_INTEGER || column->kind == QN_DB_DECIMAL;
        if (converts && !qn_fits_machine_number(cell.text))
            return qn_error(err, QUERN_FAILED,
                            "SQLite would round the number in column %s; a TEXT column can hold it",
                            column->name);
        QN_TRY(qn_sqlite_check(self, bind(self, (int)i + 1, column->kind, cell), err));
    }
    QN_TRY(qn_sqlite_check(self, self->lib.sqlite3_step(self->statement), err));
    return qn_sqlite_check(self, self->lib.sqlite3_reset(self->statement), err);
}

/* OR ABORT overrides a table's ON CONFLICT clause, which could drop rows in silence. */
static quern_status load(qn_database *db, const char *table, const qn_db_columns *columns,
                         qn_spool *rows, quern_error *err)
{
    qn_sqlite *self = (qn_sqlite *)db;
    qn_wire sql = {0};
    qn_wire_printf(&sql, "INSERT OR ABORT INTO %s (", table);
    qn_sql_names(&sql, columns);
    for (size_t i = 0; i < columns->count; i++)
        qn_wire_printf(&sql, "%s", i ? ", ?" : ") VALUES (?");
    qn_wire_printf(&sql, ")");
    quern_status st = qn_sqlite_prepare_made(self, &sql, err);
    while (qn_spool_next(rows, &st, err))
        st = insert_row(self, columns, rows->row, err);
    return st;
}

static quern_status mark_transaction(qn_database *db, uint64_t *mark, quern_error *err)
{
    *mark = qn_random();
    qn_wire sql = {0};
    qn_wire_printf(&sql, "CREATE VIEW %s AS SELECT 1", name_of(*mark).text);
    return qn_db_run(db, &sql, err);
}

static quern_status was_committed(qn_database *db, uint64_t mark, bool *committed, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, "SELECT 1 FROM sqlite_master WHERE name = $1", name_of(mark).text, &answer,
                     err));
    *committed = answer.rest.size > 0;
    return QUERN_OK;
}

static quern_status unmark(qn_database *db, uint64_t mark, quern_error *err)
{
    qn_wire sql = {0};
    qn_wire_printf(&sql, "DROP VIEW IF EXISTS %s", name_of(mark).text);
    return qn_db_run(db, &sql, err);
}

const qn_db_writing qn_sqlite_writing = {
    .begin = "BEGIN IMMEDIATE",
    .types = {[QN_DB_TEXT] = "TEXT",
              [QN_DB_BLOB] = "BLOB",
              [QN_DB_INTEGER] = "INTEGER",
              [QN_DB_DECIMAL] = "NUMERIC",
              [QN_DB_REAL] = "REAL",
              [QN_DB_BOOLEAN] = "BOOLEAN",
              [QN_DB_JSON] = "TEXT",
              [QN_DB_DATE] = "TEXT",
              [QN_DB_TIMESTAMP] = "TEXT",
              [QN_DB_ZONED_TIMESTAMP] = "TEXT",
              [QN_DB_UUID] = "TEXT",
              [QN_DB_ANY] = ""},
    .wide_decimal_type = "TEXT",
    .load = load,
    .mark = mark_transaction,
    .was_committed = was_committed,
    .unmark = unmark,
};
#endif
