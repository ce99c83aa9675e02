#include "db/column_mapping.h"

#include "base/take.h"
#include "base/zone.h"
#include "db/source.h"

#include <stdlib.h>

#define BIT(number) (1U << (number))
#define EXACT_TYPES (BIT(QUERN_INT) | BIT(QUERN_DECIMAL))

/* What all the values of one column have shown. */
typedef struct survey {
    const qn_db_column *source;
    unsigned types;      /* a bit for each quern_type met, but null */
    unsigned misfits;    /* a bit for each qn_db_kind that some value is not of */
    unsigned changed_by; /* and for each that would give a copied value another type */
    bool has_wide_number;
} survey;

/* "007" and "+7" are text: as numbers they would lose something. */
static bool is_plain_number(quern_bytes text)
{
    quern_number number;
    quern_bytes rest = text;
    qn_take(&rest, "-");
    bool is_padded = qn_starts_with(rest, quern_text("0"));
    size_t digits = qn_take_digits(&rest);
    return digits && !(is_padded && digits > 1) && quern_parse_number(text, &number);
}

/* Only as PostgreSQL prints them, so that a month or an hour made from a time stays text. */
static unsigned printed_kind_of(quern_bytes text)
{
    static const char date[] = "9999-99-99", timestamp[] = "9999-99-99 99:99:99",
                      uuid[] = "ffffffff-ffff-ffff-ffff-ffffffffffff";
    quern_time time;
    if (text.size == strlen(uuid) && qn_starts_in_shape(text, uuid))
        return BIT(QN_DB_UUID);
    if (!qn_starts_in_shape(text, date) || !quern_parse_time(text, &time))
        return 0;
    if (!qn_starts_in_shape(text, timestamp))
        return text.size == strlen(date) ? BIT(QN_DB_DATE) : 0;
    quern_bytes zone = qn_skip(text, strlen(timestamp));
    qn_take(&zone, ".");
    qn_take_digits(&zone);
    if (zone.size == 0)
        return BIT(QN_DB_TIMESTAMP);
    int offset;
    qn_take(&zone, " ");
    bool has_zone = qn_take(&zone, "Z") || qn_take(&zone, "UTC") || qn_take(&zone, "GMT") ||
                    qn_take_offset(&zone, &offset);
    return has_zone && zone.size == 0 ? BIT(QN_DB_ZONED_TIMESTAMP) : 0;
}

static unsigned kinds_of(qn_cell cell)
{
    static const char *const truths[] = {"true", "false", "1", "0", NULL};
    static const char *const infinities[] = {"NaN", "Infinity", "-Infinity", "inf", "-inf", NULL};
    int64_t integer;
    unsigned kinds = BIT(QN_DB_TEXT) | BIT(QN_DB_BLOB) | printed_kind_of(cell.text);
    if (cell.text.size <= 5 && qn_list_has(truths, cell.text))
        kinds |= BIT(QN_DB_BOOLEAN);
    if (cell.type != QUERN_BYTES)
        kinds |= BIT(QN_DB_JSON);
    if (cell.type == QUERN_INT || is_plain_number(cell.text) || qn_list_has(infinities, cell.text))
        kinds |= BIT(QN_DB_DECIMAL) | BIT(QN_DB_REAL) |
                 (qn_parse_int(cell.text, &integer) ? BIT(QN_DB_INTEGER) : 0);
    return kinds;
}

static void note(survey *column, qn_cell cell)
{
    if (cell.type == QUERN_NULL)
        return;
    if (cell.type == QUERN_JSON && is_plain_number(cell.text)) /* one with an exponent */
        cell.type = QUERN_DECIMAL;
    column->types |= BIT(cell.type);
    /* Text and counts, which most results are, need no closer look. */
    bool is_from_text = !column->source || column->source->kind == QN_DB_TEXT;
    if (is_from_text && (cell.type == QUERN_BYTES || cell.type == QUERN_INT))
        return;
    column->misfits |= ~kinds_of(cell);
    column->has_wide_number |= !qn_fits_machine_number(cell.text);
}

static const char *name_in_table(const qn_column_mapping *mapping, size_t column,
                                 qn_name_room *room)
{
    return qn_unique_name(mapping->style, column, mapping->writing->names_ignore_case, room);
}

/* A name that is repeated exactly stands for a source's column only the first time. */
static const qn_db_column *source_of(const qn_column_mapping *mapping, size_t column)
{
    const quern_column *columns = mapping->style->columns;
    for (size_t i = 0; i < column; i++)
        if (strcmp(columns[i].name, columns[column].name) == 0)
            return NULL;
    return qn_sources_find_column(mapping->inputs, columns[column].name);
}

static bool keeps_value_types(const qn_column_mapping *mapping)
{
    return mapping->is_copy && mapping->writing->kinds_that_convert;
}

/* The type that a plain copy's column had in its source; empty if there is none. */
static const char *copied_type(const qn_column_mapping *mapping, const qn_db_column *source)
{
    return source && mapping->is_copy && mapping->inputs->count == 1 ? source->type : "";
}

static void note_what_it_gets(const qn_column_mapping *mapping, size_t place, qn_db_column *column)
{
    column->gets_floats = mapping->style->columns[place].type == QUERN_DOUBLE;
    column->gets_copies = keeps_value_types(mapping);
    column->has_source_type =
        *column->type && strcmp(column->type, copied_type(mapping, source_of(mapping, place))) == 0;
}

static quern_status take_survey(const qn_column_mapping *mapping, qn_spool *rows, survey **surveys,
                                quern_error *err)
{
    const qn_row_style *style = mapping->style;
    survey *columns = *surveys = calloc(style->column_count, sizeof *columns);
    if (!columns)
        return qn_error_oom(err);
    for (size_t i = 0; mapping->has_own_names && i < style->column_count; i++)
        columns[i].source = source_of(mapping, i);
    quern_status st = qn_spool_rewind(rows, err);
    while (qn_spool_next(rows, &st, err)) {
        quern_bytes cells = rows->row;
        for (size_t i = 0; i < style->column_count; i++) {
            qn_cell cell = qn_take_cell(&cells);
            note(&columns[i], cell);
            if (keeps_value_types(mapping))
                columns[i].changed_by |= mapping->writing->kinds_that_convert(cell);
        }
    }
    return st;
}

static qn_db_kind choose_kind(const survey *column, quern_type declared)
{
    unsigned types = column->types ? column->types : BIT(declared);
    const qn_db_column *source = column->source;
    if (types == BIT(QUERN_BLOB))
        return QN_DB_BLOB;
    if (source && source->kind == QN_DB_ANY && (types & BIT(QUERN_BYTES)) && (types & EXACT_TYPES))
        return QN_DB_ANY;
    if (source && source->kind != QN_DB_TEXT && source->kind != QN_DB_ANY &&
        !(column->misfits & BIT(source->kind)) && declared != QUERN_INT && declared != QUERN_DOUBLE)
        return source->kind;
    if (types == BIT(QUERN_JSON))
        return column->types && !(column->misfits & BIT(QN_DB_BOOLEAN)) ? QN_DB_BOOLEAN
                                                                        : QN_DB_JSON;
    if (types & ~(EXACT_TYPES | BIT(QUERN_DOUBLE)))
        return QN_DB_TEXT;
    if (declared == QUERN_DOUBLE || types == BIT(QUERN_DOUBLE))
        return QN_DB_REAL;
    bool is_whole = !(types & BIT(QUERN_DOUBLE)) && !(column->misfits & BIT(QN_DB_INTEGER));
    return is_whole && declared != QUERN_DECIMAL ? QN_DB_INTEGER : QN_DB_DECIMAL;
}

static qn_db_column choose_type(const qn_column_mapping *mapping, const survey *column,
                                quern_column declared)
{
    const qn_db_column *source = column->source;
    if (*copied_type(mapping, source))
        return (qn_db_column){declared.name, source->type, .kind = source->kind};
    qn_db_kind kind = choose_kind(column, declared.type);
    if (kind == QN_DB_DECIMAL && column->has_wide_number)
        return (qn_db_column){declared.name, mapping->writing->wide_decimal_type,
                              .kind = QN_DB_TEXT};
    return (qn_db_column){declared.name, mapping->writing->types[kind], .kind = kind};
}

/* The values of a view, or of a STRICT table, need not suit the type that their column declares. */
static qn_db_column choose_column(const qn_column_mapping *mapping, const survey *column,
                                  quern_column declared)
{
    qn_db_column chosen = choose_type(mapping, column, declared);
    bool would_change = column->changed_by & BIT(chosen.kind);
    if (would_change || (chosen.kind == QN_DB_ANY && keeps_value_types(mapping)))
        return (qn_db_column){declared.name, mapping->writing->types[QN_DB_ANY], .kind = QN_DB_ANY};
    return chosen;
}

static quern_status check_name(const qn_column_mapping *mapping, const char *name, quern_error *err)
{
    size_t most_bytes = mapping->writing->max_name_bytes;
    if (most_bytes && strlen(name) > most_bytes)
        return qn_error(err, QUERN_FAILED,
                        "the name of the column \"%s\" would be cut to %zu bytes; shorten it",
                        qn_excerpt_of(quern_text(name)).text, most_bytes);
    return QUERN_OK;
}

quern_status qn_map_to_new_table(const qn_column_mapping *mapping, qn_spool *rows,
                                 qn_db_columns *columns, quern_error *err)
{
    const qn_row_style *style = mapping->style;
    survey *surveys = NULL;
    quern_status st = take_survey(mapping, rows, &surveys, err);
    size_t count = style->column_count;
    if (st == QUERN_OK && mapping->is_pairs && rows->row_number && !surveys[1].types)
        count--;
    for (size_t i = 0; i < count && st == QUERN_OK; i++) {
        qn_name_room room;
        quern_column declared = {name_in_table(mapping, i, &room), style->columns[i].type};
        qn_db_column column = choose_column(mapping, &surveys[i], declared);
        note_what_it_gets(mapping, i, &column);
        st = check_name(mapping, column.name, err);
        if (st == QUERN_OK)
            st = qn_db_columns_add(columns, column, err);
    }
    free(surveys);
    return st;
}

static quern_status refuse_column(const char *name, const qn_db_columns *existing, quern_error *err)
{
    QN_SCOPED(qn_wire) names = {0};
    qn_sql_names(&names, existing);
    qn_error_format(err, "the results have a column \"%s\", but the table has only %s", name,
                    names.data ? names.data : "others");
    return QUERN_FAILED;
}

static quern_status count_used_columns(const qn_column_mapping *mapping, qn_spool *rows,
                                       size_t *count, quern_error *err)
{
    *count = mapping->style->column_count;
    if (!mapping->is_pairs)
        return QUERN_OK;
    quern_status st = qn_spool_rewind(rows, err);
    for (*count = 1; *count == 1 && qn_spool_next(rows, &st, err);) {
        quern_bytes cells = rows->row;
        qn_take_cell(&cells);
        *count += qn_take_cell(&cells).type != QUERN_NULL;
    }
    return st;
}

static bool has_leading_zero(quern_bytes text)
{
    text = qn_trimmed(text);
    return qn_starts_with(text, quern_text("0")) && qn_take_digits(&text) > 1 && text.size == 0;
}

static bool is_for_numbers(const qn_db_column *column)
{
    return column->kind == QN_DB_INTEGER || column->kind == QN_DB_DECIMAL ||
           column->kind == QN_DB_REAL;
}

/* Text such as a postcode is another value without its zeros, and every database drops them. */
static quern_status refuse_leading_zeros(const qn_db_columns *columns, qn_spool *rows,
                                         quern_error *err)
{
    size_t count = columns->count;
    while (count && !is_for_numbers(&columns->items[count - 1]))
        count--;
    quern_status st = qn_spool_rewind(rows, err);
    while (count && qn_spool_next(rows, &st, err)) {
        quern_bytes cells = rows->row;
        for (const qn_db_column *column = columns->items; column < columns->items + count;
             column++) {
            qn_cell cell = qn_take_cell(&cells);
            if (cell.type == QUERN_BYTES && is_for_numbers(column) && has_leading_zero(cell.text))
                return qn_error(err, QUERN_FAILED,
                                "column %s is for numbers, and would drop the leading zeros of "
                                "\"%s\"; a text column can hold them",
                                qn_excerpt_of(quern_text(column->name)).text,
                                qn_excerpt_of(cell.text).text);
        }
    }
    return st;
}

/* Columns go by name. Those that the job has not named may go by place, into a table of as many. */
quern_status qn_map_to_old_table(const qn_column_mapping *mapping, qn_spool *rows,
                                 const qn_db_columns *existing, qn_db_columns *columns,
                                 quern_error *err)
{
    const qn_row_style *style = mapping->style;
    size_t count;
    QN_TRY(count_used_columns(mapping, rows, &count, err));
    bool by_place = !mapping->has_own_names && existing->count <= style->column_count;
    for (size_t i = 0; by_place && i < style->column_count; i++)
        by_place = !qn_db_columns_find(existing, style->columns[i].name);
    for (size_t i = 0; i < count; i++) {
        qn_name_room room;
        const char *name = name_in_table(mapping, i, &room);
        const qn_db_column *found = by_place && i < existing->count
                                        ? &existing->items[i]
                                        : qn_db_columns_find(existing, name);
        if (!found)
            return refuse_column(name, existing, err);
        qn_db_column column = *found;
        note_what_it_gets(mapping, i, &column);
        /* A file's empty cell can mean nothing else there. A table would have given a null. */
        column.empty_is_null = !column.is_for_strings &&
                               !qn_sources_find_column(mapping->inputs, style->columns[i].name);
        QN_TRY(qn_db_columns_add(columns, column, err));
    }
    return refuse_leading_zeros(columns, rows, err);
}
