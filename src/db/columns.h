/* columns.h: the columns of a table or a query, in terms that all databases share. */
#ifndef QN_DB_COLUMNS_H
#define QN_DB_COLUMNS_H

#include "base/rounding.h"
#include "base/time_text.h"
#include "base/wire.h"
#include "records/results/table_rows.h"

typedef enum qn_db_kind {
    QN_DB_TEXT, /* and every type that is none of the others */
    QN_DB_BLOB,
    QN_DB_INTEGER,
    QN_DB_DECIMAL,
    QN_DB_REAL,
    QN_DB_BOOLEAN,
    QN_DB_JSON,
    QN_DB_DATE,
    QN_DB_TIMESTAMP,
    QN_DB_ZONED_TIMESTAMP,
    QN_DB_UUID,
    QN_DB_ANY, /* in SQLite, a column without a type: each value has its own */
    QN_DB_KIND_COUNT,
} qn_db_kind;

typedef struct qn_db_column {
    const char *name;
    const char *type; /* as its database spells it; empty if another table could not have it */
    qn_db_kind kind;
    bool is_for_strings;
    bool is_generated; /* the database computes its values */
    bool refuses_null; /* known only in MySQL */

    /* When it is written to */
    bool empty_is_null;
    bool gets_floats;         /* such as means, for which the nearest double is the value itself */
    bool gets_copies;         /* from a database that types each value; they keep those types */
    qn_date_order date_order; /* of dates such as 01/02/2024, by --dates */
    bool has_source_type;     /* its values are copied from a column of the very same type */
} qn_db_column;

/* Start from {0}. */
typedef struct qn_db_columns {
    qn_db_column *items;
    size_t count, capacity;
} qn_db_columns;

/* Copies the column's name and type. */
quern_status qn_db_columns_add(qn_db_columns *columns, qn_db_column column, quern_error *err);
void qn_db_columns_release(qn_db_columns *columns);
/* For one of their items. */
quern_status qn_db_column_set_type(qn_db_column *column, const char *type, quern_error *err);
/* By its exact name, else by the only one that differs just in case; or NULL. */
const qn_db_column *qn_db_columns_find(const qn_db_columns *columns, const char *name);

/* Each appends to SQL: a name in quotes, or the columns' names with commas between. */
void qn_sql_name(qn_wire *sql, quern_bytes name);
void qn_sql_names(qn_wire *sql, const qn_db_columns *columns);
/* The same without those that are generated. */
void qn_sql_written_names(qn_wire *sql, const qn_db_columns *columns);

/* Takes the cell that goes into `column` off the front of a row. */
static inline qn_cell qn_take_cell_for(const qn_db_column *column, quern_bytes *cells)
{
    qn_cell cell = qn_take_cell(cells);
    cell.type = column->empty_is_null && cell.text.size == 0 ? QUERN_NULL : cell.type;
    return cell;
}

/* A number as a database prints it. NaN and the infinities are text. */
qn_cell qn_number_cell(quern_bytes text);

/* Whether a number comes back the same from an int64_t or a double, which is all SQLite has. */
bool qn_fits_machine_number(quern_bytes text);

/* Whether the text spells out one day or a time in it, in a way that cannot be misread. "today",
 * 2024-01 and seconds since 1970 do not, and neither does 01/02/03 without an order. */
bool qn_is_written_date(quern_bytes text, qn_date_order order, qn_time_span *span);

#endif
