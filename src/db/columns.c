#include "db/columns.h"

#include "base/take.h"

#include <float.h>
#include <stdlib.h>
#include <strings.h>

quern_status qn_db_columns_add(qn_db_columns *columns, qn_db_column column, quern_error *err)
{
    QN_TRY(qn_array_reserve(&columns->items, &columns->capacity, columns->count + 1, sizeof column,
                            err));
    column.name = strdup(column.name);
    column.type = strdup(column.type);
    columns->items[columns->count++] = column;
    return column.name && column.type ? QUERN_OK : qn_error_oom(err);
}

void qn_db_columns_release(qn_db_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        free((void *)columns->items[i].name);
        free((void *)columns->items[i].type);
    }
    free(columns->items);
    *columns = (qn_db_columns){0};
}

quern_status qn_db_column_set_type(qn_db_column *column, const char *type, quern_error *err)
{
    char *copy = strdup(type);
    if (!copy)
        return qn_error_oom(err);
    free((void *)column->type);
    column->type = copy;
    return QUERN_OK;
}

const qn_db_column *qn_db_columns_find(const qn_db_columns *columns, const char *name)
{
    const qn_db_column *alike = NULL;
    size_t alike_count = 0;
    for (size_t i = 0; i < columns->count; i++) {
        if (strcmp(columns->items[i].name, name) == 0)
            return &columns->items[i];
        if (strcasecmp(columns->items[i].name, name) == 0) {
            alike = &columns->items[i];
            alike_count++;
        }
    }
    return alike_count == 1 ? alike : NULL;
}

void qn_sql_name(qn_wire *sql, quern_bytes name)
{
    qn_wire_raw(sql, quern_text("\""));
    for (size_t i = 0; i < name.size; i++)
        qn_wire_raw(sql, name.data[i] == '"' ? quern_text("\"\"") : qn_bytes(name.data + i, 1));
    qn_wire_raw(sql, quern_text("\""));
}

static void put_names(qn_wire *sql, const qn_db_columns *columns, bool with_generated)
{
    const char *joint = "";
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->items[i].is_generated && !with_generated)
            continue;
        qn_wire_raw(sql, quern_text(joint));
        qn_sql_name(sql, quern_text(columns->items[i].name));
        joint = ", ";
    }
}

void qn_sql_names(qn_wire *sql, const qn_db_columns *columns)
{
    put_names(sql, columns, true);
}

void qn_sql_written_names(qn_wire *sql, const qn_db_columns *columns)
{
    put_names(sql, columns, false);
}

qn_cell qn_number_cell(quern_bytes text)
{
    bool is_finite = text.size && qn_is_digit(text.data[text.size - 1]);
    return (qn_cell){is_finite ? QUERN_DECIMAL : QUERN_BYTES, text};
}

bool qn_fits_machine_number(quern_bytes text)
{
    int64_t integer;
    double real;
    quern_number exact, kept;
    char room[QN_NUMBER_TEXT_BYTES];
    if (qn_parse_int(text, &integer) || !quern_parse_number(text, &exact) ||
        (text.size <= DBL_DIG && !exact.wide.data))
        return true;
    return qn_parse_double(text, &real) &&
           quern_parse_number(qn_value_text(&(quern_value){QUERN_DOUBLE, .real = real}, room),
                              &kept) &&
           quern_number_compare(&exact, &kept) == 0;
}

bool qn_is_written_date(quern_bytes text, qn_date_order order, qn_time_span *span)
{
    quern_number unused;
    size_t size = qn_trimmed(text).size;
    bool is_compact = !memchr(text.data, '.', text.size) &&
                      (size == strlen("20240131") || size == strlen("20240131093000"));
    if (quern_parse_number(text, &unused) && !is_compact)
        return false;
    return qn_time_parse(text, &(qn_time_style){.order = order}, span) == QN_TIME &&
           (span->is_moment || (span->unit != QUERN_YEAR && span->unit != QUERN_MONTH));
}
