#include "records/parquet_writer/columns.h"

#include "base/unicode.h"
#include "records/parquet_writer/column_type.h"

#include <stdlib.h>

static qn_stored_type stored_type_of(const qn_row_style *style, size_t column)
{
    return style->stored_types ? style->stored_types[column] : (qn_stored_type){0};
}

bool qn_pq_needs_survey(const qn_row_style *style)
{
    for (size_t i = 0; i < style->column_count; i++)
        if (!stored_type_of(style, i).is_certain)
            return true;
    return false;
}

static quern_status load_type(qn_pq_column *column, quern_bytes saved, quern_error *err)
{
    return qn_pq_schema_load(&column->type, &(qn_unwire){saved, false}, err);
}

static quern_status set_type(qn_pq_column *column, qn_pq_element leaf, quern_error *err)
{
    qn_pq_leaf_type_save(leaf, &column->saved_type);
    QN_TRY(qn_wire_check(&column->saved_type, err));
    return load_type(column, qn_wire_content(&column->saved_type), err);
}

static quern_status take_stored_type(qn_pq_column *column, qn_stored_type stored, quern_error *err)
{
    column->is_decided = column->is_copy = stored.is_certain;
    if (stored.schema.size)
        QN_TRY(load_type(column, stored.schema, err));
    const qn_pq_node *node = qn_pq_node_of(column);
    /* A key of `group` is text, which no longer tells the JSON string "1" from the number. */
    bool is_json_as_text =
        node && node->element.logical == QN_PQ_JSON && column->declared == QUERN_BYTES;
    if (stored.is_certain && (!node || is_json_as_text))
        return set_type(column, QN_PQ_TEXT_LEAF, err);
    /* Numbers that take the name of a column of text are still numbers. */
    if (!stored.is_certain && node && node->element.logical == QN_PQ_STRING)
        column->type.nodes = NULL;
    return QUERN_OK;
}

quern_status qn_pq_columns_init(qn_pq_columns *columns, const qn_row_style *style, quern_error *err)
{
    if (style->column_count == 0)
        return qn_error(err, QUERN_FAILED,
                        "the input is empty, so it has no columns to make a Parquet file of");
    if (!(columns->items = calloc(style->column_count, sizeof *columns->items)))
        return qn_error_oom(err);
    columns->count = style->column_count;
    for (size_t i = 0; i < columns->count; i++) {
        qn_pq_column *column = &columns->items[i];
        qn_name_room room;
        if (!style->columns[i].name)
            return qn_error(err, QUERN_USAGE, "each column of a Parquet file needs a name");
        quern_bytes name = quern_text(qn_unique_name(style, i, false, &room));
        if (qn_utf8_prefix(name) < name.size)
            return qn_error(
                err, QUERN_FAILED,
                "the name of the column \"%s\" is not UTF-8, as Parquet's must be; give "
                "the input's --encoding",
                qn_excerpt_of(name).text);
        qn_wire_raw(&column->name, name);
        QN_TRY(qn_wire_check(&column->name, err));
        column->declared = style->columns[i].type;
        QN_TRY(take_stored_type(column, stored_type_of(style, i), err));
    }
    return QUERN_OK;
}

static quern_status decide(qn_pq_column *column, quern_error *err)
{
    qn_pq_element leaf;
    if (column->is_decided || (qn_pq_node_of(column) && !column->survey.breaks_source_type))
        return QUERN_OK;
    QN_TRY(qn_pq_survey_choose(&column->survey, column->declared, &leaf, err));
    return set_type(column, leaf, err);
}

static void release_column(qn_pq_column *column)
{
    qn_wire_release(&column->name);
    qn_wire_release(&column->saved_type);
    qn_pq_schema_release(&column->type);
}

quern_status qn_pq_columns_decide(qn_pq_columns *columns, const qn_row_style *style,
                                  quern_error *err)
{
    if (style->is_pairs && columns->count == 2 && columns->items[0].survey.types &&
        !columns->items[1].survey.types)
        release_column(&columns->items[--columns->count]); /* the keys have no values */
    for (size_t i = 0; i < columns->count; i++) {
        qn_pq_column *column = &columns->items[i];
        quern_status st = decide(column, err);
        QN_TRY(qn_error_wrap(err, st, "column %s",
                             qn_excerpt_of(qn_wire_content(&column->name)).text));
        column->is_decided = true;
        columns->leaf_count += qn_pq_node_of(column)->leaf_count;
    }
    return QUERN_OK;
}

void qn_pq_columns_release(qn_pq_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        release_column(&columns->items[i]);
    free(columns->items);
    *columns = (qn_pq_columns){0};
}
