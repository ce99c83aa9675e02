#include "records/parquet/row_reader.h"

#include "records/parquet/value_text.h"
#include "records/parsers/row_source.h"

/* A row that --explode makes has its place in the list in the low bits of its offset. */
enum { ITEM_BITS = 24 };

/* ---- The batch as vectors. A field that is not flat is the same in every row. ---- */

static quern_status give_texts(qn_vectors *vectors, size_t field, const quern_batch **texts,
                               quern_error *err)
{
    qn_pq_rows *rows = (qn_pq_rows *)vectors;
    const qn_pq_field *source = &rows->cells.fields[field];
    if (source->flat) {
        *texts = &source->flat->column.texts;
        return qn_pq_make_texts(&source->flat->column, err);
    }
    QN_TRY(qn_region_reserve(&rows->constants,
                             rows->cells.binding.field_count * sizeof(quern_batch), err));
    quern_batch *batch = (quern_batch *)(void *)rows->constants.data + field;
    for (size_t i = 0; i < vectors->row_count; i++)
        batch->texts[i] = source->cell->type == QUERN_NULL ? (quern_bytes){0} : source->cell->bytes;
    *texts = batch;
    return QUERN_OK;
}

static size_t give_numbers(qn_vectors *vectors, size_t field, quern_numbers *numbers)
{
    qn_pq_flat *flat = ((qn_pq_rows *)vectors)->cells.fields[field].flat;
    return flat ? qn_pq_make_numbers(&flat->column, numbers) : 0;
}

static bool give_codes(qn_vectors *vectors, size_t field, quern_codes *codes)
{
    static const uint32_t zeros[QN_PQ_BATCH];
    const qn_pq_rows *rows = (qn_pq_rows *)vectors;
    const qn_pq_flat *flat = rows->cells.fields[field].flat;
    *codes = (quern_codes){flat ? flat->column.codes : zeros,
                           flat ? flat->column.dictionary.count + 1 : 1, rows->feed->generation};
    return !flat || flat->column.is_coded;
}

/* ---- One row ---- */

static quern_status feed_row(qn_pq_rows *rows, uint64_t offset, quern_error *err)
{
    qn_binding *binding = &rows->cells.binding;
    quern_bytes record = {"", 0};
    for (size_t i = 0; i < binding->field_count; i++) {
        const quern_value *cell = rows->cells.fields[i].cell;
        /* The cell has just been written, and one wide load would wait for those stores. */
        binding->fields[i] =
            (quern_value){cell->type, .bytes = {cell->bytes.data, cell->bytes.size}};
    }
    if (!rows->reading->job->reads_only_fields || rows->reading->options->trace)
        QN_TRY(qn_record_of_cells(binding->row, binding->description.count, rows->reading->job,
                                  &rows->record, &record, err));
    qn_feed_record(rows->feed, record, offset);
    return QUERN_OK;
}

static quern_status feed_item(qn_pq_rows *rows, qn_pq_tree *tree, quern_bytes list,
                              quern_bytes item, uint64_t offset, quern_error *err)
{
    quern_bytes whole = {tree->json.memory.data, tree->json.size};
    quern_bytes before = {whole.data, (size_t)(list.data - whole.data)};
    quern_bytes after = qn_skip(whole, before.size + list.size);
    size_t size = before.size + item.size + after.size;
    QN_TRY(qn_region_grow(&rows->exploded, size, err));
    qn_put(qn_put(qn_put(rows->exploded.data, before), item), after);
    tree->text = qn_bytes(rows->exploded.data, size);
    QN_TRY(qn_pq_tree_pick(tree, err));
    return feed_row(rows, offset, err);
}

/* As in JSON, a value that is no list stands for a list of one. */
static quern_status feed_items(qn_pq_rows *rows, qn_pq_tree *tree, uint64_t row, quern_error *err)
{
    quern_value list;
    uint64_t offset = row << ITEM_BITS;
    QN_TRY(qn_json_pick(&tree->picker, tree->text, &(qn_json_path){tree->exploded, &list}, 1, err));
    if (list.type == QUERN_NULL)
        return QUERN_OK;
    if (list.type != QUERN_JSON || *list.bytes.data != '[') {
        QN_TRY(qn_pq_tree_pick(tree, err));
        return feed_row(rows, offset, err);
    }
    for (quern_bytes rest = list.bytes; *rest.data != ']' && qn_feed_is_open(rows->feed);) {
        rest = qn_trimmed(qn_skip(rest, 1));
        if (*rest.data == ']')
            break;
        quern_bytes item = {rest.data, qn_json_check_value(rest, 0).size};
        QN_TRY(feed_item(rows, tree, list.bytes, item, offset++, err));
        rest = qn_trimmed(qn_skip(rest, item.size));
    }
    return QUERN_OK;
}

static quern_status feed_nested_row(qn_pq_rows *rows, uint64_t row, quern_error *err)
{
    qn_pq_cells *cells = &rows->cells;
    qn_pq_tree *exploded = NULL;
    for (qn_pq_tree *tree = cells->trees; tree < cells->trees + cells->tree_count; tree++) {
        qn_pq_json *json = &tree->json;
        json->size = 0;
        json->err = err;
        qn_pq_json_raw(json, quern_text("{\"" QN_PQ_TREE_MEMBER "\":"));
        qn_pq_put_nested(json, &cells->leaves, tree->top);
        qn_pq_json_raw(json, quern_text("}"));
        QN_TRY(qn_error_wrap(err, json->status, "in '%s'",
                             qn_excerpt_of(tree->top->element.name).text));
        tree->text = qn_bytes(json->memory.data, json->size);
        if (tree->exploded.data)
            exploded = tree;
        else
            QN_TRY(qn_pq_tree_pick(tree, err));
    }
    return exploded ? feed_items(rows, exploded, row, err) : feed_row(rows, row, err);
}

/* ---- One batch ---- */

/* Values lie in their pages, so a batch ends where any column's page does. */
static quern_status read_batch(qn_pq_cells *cells, size_t *count, quern_error *err)
{
    for (size_t i = 0; i < cells->flat_count; i++) {
        qn_pq_column *column = &cells->flats[i].column;
        if (column->page_left == 0)
            QN_TRY(qn_pq_column_next_page(column, err));
        *count = qn_min(*count, column->page_left);
    }
    for (size_t i = 0; i < cells->flat_count; i++)
        QN_TRY(qn_pq_column_read(&cells->flats[i].column, *count, err));
    return QUERN_OK;
}

/* Drops the rows that fail --where, and lists the places of the others. Returns false, having
 * dropped none, if the rows must be tested one by one. */
static bool sift(qn_pq_rows *rows, uint8_t *places)
{
    qn_feed *feed = rows->feed;
    size_t count = rows->vectors.row_count;
    if (!feed->sift(feed->context, places, &count))
        return false;
    for (size_t i = 0; count < rows->vectors.row_count && i < rows->cells.flat_count; i++)
        qn_pq_column_keep(&rows->cells.flats[i].column, places, count);
    rows->vectors.row_count = count;
    return true;
}

static quern_status feed_batch(qn_pq_rows *rows, uint64_t first_row, size_t count, quern_error *err)
{
    qn_pq_cells *cells = &rows->cells;
    qn_feed *feed = rows->feed;
    uint64_t count_before = feed->count, first_line = feed->line;
    uint8_t places[QN_PQ_BATCH];
    rows->vectors.row_count = count;
    bool is_flat = cells->tree_count == 0, is_sifted = is_flat && feed->sift && sift(rows, places);
    size_t next = 0, end = rows->vectors.row_count;
    if (is_flat && feed->map_vectors && is_sifted == (feed->sift != NULL) && end)
        next = feed->map_vectors(feed->context, end);
    for (size_t i = 0; next < end && i < cells->flat_count; i++)
        QN_TRY(qn_pq_make_texts(&cells->flats[i].column, err));
    for (; next < end && qn_feed_is_open(feed); next++) {
        for (qn_pq_flat *flat = cells->flats; flat < cells->flats + cells->flat_count; flat++)
            *flat->cell = qn_pq_cell_of(flat->column.texts.texts[next], flat->type);
        size_t place = is_sifted ? places[next] : next;
        feed->line = first_line + place;
        if (is_flat)
            feed->count = count_before + place;
        QN_TRY((is_flat ? feed_row : feed_nested_row)(rows, first_row + place, err));
    }
    if (!qn_feed_is_open(feed))
        return QUERN_OK;
    feed->line = first_line + count;
    feed->count = is_flat ? count_before + count : feed->count;
    return QUERN_OK;
}

/* ---- One row group ---- */

static const qn_pq_chunk *chunk_of(const qn_pq_rows *rows, const qn_pq_column *column)
{
    return (const qn_pq_chunk *)(void *)rows->chunks.data + column->leaf->first_leaf;
}

static quern_status load_chunks(qn_pq_rows *rows, quern_bytes saved, quern_error *err)
{
    size_t leaf_count = rows->cells.schema.nodes->leaf_count, leaf;
    if (!rows->chunks.data)
        QN_TRY(qn_region_zero(&rows->chunks, (leaf_count + 1) * sizeof(qn_pq_chunk), err));
    qn_unwire in = {saved, false};
    while (in.rest.size && !in.failed) {
        qn_pq_chunk chunk = qn_pq_chunk_load(&in, &leaf);
        ((qn_pq_chunk *)(void *)rows->chunks.data)[qn_min(leaf, leaf_count)] = chunk;
    }
    return qn_unwire_check(&in, err);
}

/* The kind of order in which both the column's bounds and the texts of its values are. */
static qn_bounds_kind kind_of(const qn_pq_flat *flat)
{
    const qn_pq_element *element = &flat->column.leaf->element;
    if (flat->type == QUERN_DECIMAL)
        return QN_BOUNDS_OF_NUMBERS;
    if (element->logical == QN_PQ_DATE || element->logical == QN_PQ_TIMESTAMP)
        return QN_BOUNDS_OF_TIMES;
    bool is_text = element->logical == QN_PQ_STRING || element->logical == QN_PQ_ENUM ||
                   element->logical == QN_PQ_UUID || element->physical == QN_PQ_BOOLEAN ||
                   (element->logical == QN_PQ_UNANNOTATED && element->physical >= QN_PQ_BYTE_ARRAY);
    return is_text ? QN_BOUNDS_OF_TEXT : QN_NO_BOUNDS;
}

static bool is_ruled_out(const qn_pq_rows *rows, size_t field)
{
    const qn_pq_flat *flat = rows->cells.fields[field].flat;
    if (!flat)
        return false;
    const qn_pq_element *element = &flat->column.leaf->element;
    const qn_pq_chunk *chunk = chunk_of(rows, &flat->column);
    /* Some writers count only a leaf's own nulls, and not those of the structs around it. */
    qn_bounds bounds = {.lacks_nulls = chunk->lacks_nulls && flat->column.leaf->definition <= 1,
                        .is_all_null = chunk->is_all_null,
                        .may_have_nan = qn_pq_is_float(element)};
    char rooms[2][QN_PQ_TEXT_BYTES];
    if (chunk->has_bounds && qn_pq_text_of(element, chunk->least, rooms[0], &bounds.least) &&
        qn_pq_text_of(element, chunk->greatest, rooms[1], &bounds.greatest))
        bounds.kind = kind_of(flat);
    return rows->feed->rules_out(rows->feed->context, field, &bounds);
}

static quern_status check_ends(const qn_pq_cells *cells, quern_error *err)
{
    for (size_t i = 0; i < cells->cursor_count; i++) {
        const qn_pq_cursor *cursor = &cells->leaves.cursors[i];
        const qn_pq_column *column = &cursor->column;
        if (cursor->next < column->count || column->page_left || column->chunk_left)
            return qn_pq_column_blame(
                column, qn_pq_damaged(err, "it has more values than the file has rows"), err);
    }
    return QUERN_OK;
}

static quern_status feed_group(qn_pq_rows *rows, const qn_pq_group *group, quern_error *err)
{
    qn_pq_cells *cells = &rows->cells;
    for (size_t i = 0; i < cells->flat_count; i++)
        qn_pq_column_start(&cells->flats[i].column, chunk_of(rows, &cells->flats[i].column));
    for (size_t i = 0; i < cells->cursor_count; i++) {
        qn_pq_cursor *cursor = &cells->leaves.cursors[i];
        qn_pq_column_start(&cursor->column, chunk_of(rows, &cursor->column));
        cursor->next = 0;
    }
    rows->feed->generation++;
    double row_bytes = (double)group->bytes / (double)group->row_count;
    uint64_t done_bytes = 0;
    for (uint64_t done = 0; done < group->row_count;) {
        size_t count = qn_min(group->row_count - done, QN_PQ_BATCH);
        QN_TRY(read_batch(cells, &count, err));
        QN_TRY(feed_batch(rows, group->first_row + done, count, err));
        if (!qn_feed_is_open(rows->feed))
            return QUERN_OK;
        done += count;
        /* This also shows that a task whose rows all go by in batches is alive. */
        qn_feed_locate(rows->feed, quern_text(""), group->first_row + done - 1);
        uint64_t reached =
            done == group->row_count ? group->bytes : (uint64_t)((double)done * row_bytes);
        atomic_fetch_add_explicit(rows->done_bytes, reached - done_bytes, memory_order_relaxed);
        done_bytes = reached;
    }
    return check_ends(cells, err);
}

quern_status qn_pq_read_group(qn_pq_rows *rows, const qn_pq_group *group, quern_error *err)
{
    static const qn_vector_ops ops = {give_texts, give_numbers, give_codes};
    qn_feed *feed = rows->feed;
    rows->vectors.ops = &ops;
    feed->vectors = &rows->vectors;
    qn_binding_attach(&rows->cells.binding, feed);
    QN_TRY(load_chunks(rows, group->chunks, err));
    bool is_skipped = false;
    for (size_t i = 0; feed->rules_out && i < rows->cells.binding.field_count && !is_skipped; i++)
        is_skipped = is_ruled_out(rows, i);
    if (is_skipped)
        qn_feed_count(feed, "quern.skipped_row_groups", 1);
    quern_status st = QUERN_OK;
    if (is_skipped || group->row_count == 0)
        atomic_fetch_add_explicit(rows->done_bytes, group->bytes, memory_order_relaxed);
    else
        st = feed_group(rows, group, err);
    feed->vectors = NULL;
    feed->line += is_skipped ? group->row_count : 0;
    return st;
}

void qn_pq_rows_release(qn_pq_rows *rows)
{
    qn_pq_cells_release(&rows->cells);
    qn_region_release(&rows->chunks);
    qn_region_release(&rows->record);
    qn_region_release(&rows->exploded);
    qn_region_release(&rows->constants);
}
