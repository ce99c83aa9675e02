#include "records/parquet_writer/row_group.h"

#include "base/unicode.h"
#include "records/parquet_writer/column_type.h"
#include "records/parsers/dataset.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FILL_BYTES = 64 * 1024, PREFETCH_ROWS = 16 };

static uint32_t *places_of(const qn_pq_row_group *group)
{
    return (uint32_t *)(void *)group->places.data;
}

static quern_status find_rows(qn_pq_row_group *group, quern_error *err)
{
    while (!qn_pq_group_is_full(group) &&
           group->size - group->whole_bytes >= QN_STORED_ROW_HEAD_BYTES) {
        size_t cells = group->whole_bytes + QN_STORED_ROW_HEAD_BYTES;
        size_t end = cells + qn_load32(group->rows.data + group->whole_bytes);
        if (end > group->size)
            break;
        if (group->places.capacity < (group->row_count + 1) * sizeof(uint32_t))
            QN_TRY(qn_region_grow(&group->places, (group->row_count + 1) * sizeof(uint32_t), err));
        places_of(group)[group->row_count++] = (uint32_t)cells;
        group->whole_bytes = end;
    }
    return QUERN_OK;
}

quern_status qn_pq_group_fill(qn_pq_row_group *group, quern_bytes *bytes, quern_error *err)
{
    while (bytes->size && !qn_pq_group_is_full(group)) {
        size_t taken = qn_min(bytes->size, FILL_BYTES), size = group->size + taken;
        /* A small job stays small, and a large one gets its room in one step. */
        size_t usual = QN_PQ_GROUP_BYTES + 2 * FILL_BYTES;
        if (size > group->rows.capacity)
            QN_TRY(size <= FILL_BYTES || size > usual
                       ? qn_region_grow(&group->rows, size, err)
                       : qn_region_reserve(&group->rows, usual, err));
        memcpy(group->rows.data + group->size, bytes->data, taken);
        group->size = size;
        QN_TRY(find_rows(group, err));
        if (qn_pq_group_is_full(group)) {
            taken -= group->size - group->whole_bytes;
            group->size = group->whole_bytes;
        }
        *bytes = qn_skip(*bytes, taken);
    }
    return QUERN_OK;
}

static inline quern_value take_cell(qn_pq_row_group *group, size_t row)
{
    uint32_t *places = places_of(group);
    const char *rows = group->rows.data;
    quern_value cell;
    __builtin_prefetch(rows + places[qn_min(row + PREFETCH_ROWS, group->row_count - 1)]);
    places[row] = (uint32_t)(qn_take_stored_cell(rows + places[row], &cell) - rows);
    return cell;
}

quern_status qn_pq_group_survey(qn_pq_row_group *group, quern_error *err)
{
    const qn_pq_columns *columns = group->columns;
    QN_TRY(qn_array_reserve(&group->surveys, &group->survey_capacity, columns->count,
                            sizeof *group->surveys, err));
    group->workspace.err = err;
    for (size_t i = 0; i < columns->count; i++) {
        const qn_pq_column *column = &columns->items[i];
        qn_pq_shredder source = {&group->workspace, .column = qn_pq_node_of(column)};
        for (size_t row = 0; row < group->row_count; row++) {
            quern_value cell = take_cell(group, row);
            if (!column->is_decided)
                qn_pq_survey_note(&group->surveys[i], column->declared,
                                  source.column ? &source : NULL, &cell);
        }
        qn_pq_shredder_release(&source);
    }
    return group->workspace.status;
}

static quern_status refuse(const qn_pq_shredder *shredder, const qn_pq_column *column, uint64_t row,
                           quern_error *err)
{
    char room[QN_NUMBER_TEXT_BYTES];
    quern_bytes text = qn_value_text(&shredder->misfit, room);
    const qn_pq_element *element = &shredder->misfit_node->element;
    QN_SCOPED(qn_wire) type = {0};
    qn_pq_type_show(shredder->misfit_node, &type);
    QN_TRY(qn_wire_check(&type, err));
    if (element->physical == QN_PQ_BYTE_ARRAY && qn_utf8_prefix(text) < text.size)
        qn_error_format(err,
                        "Parquet's text cannot hold \"%s\", which is not UTF-8; give the input's "
                        "--encoding",
                        qn_excerpt_of(text).text);
    else
        qn_error_format(err, "its type %s, from the first input that has it, cannot hold \"%s\"",
                        type.data, qn_excerpt_of(text).text);
    qn_error_prefix(err, "row %" PRIu64 " of the results, column %s", row,
                    qn_excerpt_of(qn_wire_content(&column->name)).text);
    return QUERN_FAILED;
}

static quern_status encode_column(qn_pq_row_group *group, const qn_pq_column *column,
                                  qn_pq_chunk_facts *facts, qn_writer *out, quern_error *err)
{
    const qn_pq_node *top = qn_pq_node_of(column);
    qn_pq_workspace *work = &group->workspace;
    QN_TRY(qn_array_reserve(&group->chunks, &group->chunk_capacity, top->leaf_count,
                            sizeof *group->chunks, err));
    qn_pq_chunk_writer *chunks = group->chunks;
    for (const qn_pq_node *node = top; node < top->end; node++)
        if (node->shape == QN_PQ_LEAF_SHAPE)
            qn_pq_chunk_begin(&chunks[node->first_leaf], work, &node->element, node->repetition,
                              node->definition);
    QN_SCOPED(qn_pq_shredder) shredder = {work, top, chunks, .refuses_rounding = column->is_copy};
    for (size_t row = 0; row < group->row_count && work->status == QUERN_OK; row++) {
        quern_value cell = take_cell(group, row);
        if (!qn_pq_shred(&shredder, &cell) && work->status == QUERN_OK)
            return refuse(&shredder, column, group->rows_before + row + 1, err);
        for (size_t leaf = 0; leaf < top->leaf_count; leaf++)
            qn_pq_chunk_end_row(&chunks[leaf]);
    }
    for (size_t leaf = 0; leaf < top->leaf_count && work->status == QUERN_OK; leaf++) {
        qn_pq_chunk_finish(&chunks[leaf], out);
        facts[leaf] = chunks[leaf].facts;
    }
    return work->status;
}

quern_status qn_pq_group_encode(qn_pq_row_group *group, qn_writer *out, quern_error *err)
{
    const qn_pq_columns *columns = group->columns;
    QN_TRY(qn_array_reserve(&group->facts, &group->fact_capacity, columns->leaf_count,
                            sizeof *group->facts, err));
    group->workspace.err = err;
    for (size_t i = 0, leaf = 0; i < columns->count; i++) {
        QN_TRY(encode_column(group, &columns->items[i], group->facts + leaf, out, err));
        leaf += qn_pq_node_of(&columns->items[i])->leaf_count;
    }
    return QUERN_OK;
}

void qn_pq_group_clear(qn_pq_row_group *group)
{
    if (group->size > 2 * QN_PQ_GROUP_BYTES) /* it had a very long row */
        qn_region_release(&group->rows);
    group->row_count = group->whole_bytes = group->size = 0;
}

void qn_pq_group_release(qn_pq_row_group *group)
{
    for (size_t i = 0; i < group->chunk_capacity; i++)
        qn_pq_chunk_writer_release(&group->chunks[i]);
    qn_pq_workspace_release(&group->workspace);
    qn_region_release(&group->rows);
    qn_region_release(&group->places);
    free(group->chunks);
    free(group->facts);
    free(group->surveys);
}
