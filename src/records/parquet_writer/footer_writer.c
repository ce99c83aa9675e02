#include "records/parquet_writer/footer_writer.h"

#include "records/parquet_writer/thrift_out.h"

enum { NOT_CONVERTED = -1 };

/* ---- The schema ---- */

/* The older annotation, for readers that know no other. */
static int converted_type_of(const qn_pq_element *element)
{
    static const int8_t simple[] = {
        [QN_PQ_STRING] = QN_PQ_AS_UTF8 + 1, [QN_PQ_MAP] = QN_PQ_AS_MAP + 1,
        [QN_PQ_LIST] = QN_PQ_AS_LIST + 1,   [QN_PQ_ENUM] = QN_PQ_AS_ENUM + 1,
        [QN_PQ_DATE] = QN_PQ_AS_DATE + 1,   [QN_PQ_DECIMAL] = QN_PQ_AS_DECIMAL + 1,
        [QN_PQ_JSON] = QN_PQ_AS_JSON + 1,   [QN_PQ_INTERVAL] = QN_PQ_AS_INTERVAL + 1,
        [QN_PQ_BSON] = QN_PQ_AS_BSON + 1,   [QN_PQ_GEOGRAPHY] = 0};
    if (element->logical == QN_PQ_INTEGER)
        return (element->is_unsigned ? QN_PQ_AS_UINT_8 : QN_PQ_AS_INT_8) + (element->bits > 8) +
               (element->bits > 16) + (element->bits > 32);
    if (element->logical != QN_PQ_TIME && element->logical != QN_PQ_TIMESTAMP)
        return simple[element->logical] - 1;
    if (element->unit == QN_PQ_NANOS)
        return NOT_CONVERTED;
    return (element->logical == QN_PQ_TIME ? QN_PQ_AS_TIME_MILLIS : QN_PQ_AS_TIMESTAMP_MILLIS) +
           (element->unit == QN_PQ_MICROS);
}

static void put_logical_type(qn_thrift_out *choice, const qn_pq_element *element)
{
    qn_thrift_out detail = qn_thrift_put_struct(choice, element->logical);
    if (element->logical == QN_PQ_DECIMAL) {
        qn_thrift_put_i32(&detail, 1, (uint32_t)element->scale);
        qn_thrift_put_i32(&detail, 2, (uint32_t)element->precision);
    } else if (element->logical == QN_PQ_TIME || element->logical == QN_PQ_TIMESTAMP) {
        qn_thrift_put_bool(&detail, 1, element->is_utc);
        qn_thrift_out unit = qn_thrift_put_struct(&detail, 2);
        qn_thrift_put_choice(&unit, element->unit);
    } else if (element->logical == QN_PQ_INTEGER) {
        qn_thrift_put_head(&detail, 1, QN_THRIFT_BYTE);
        qn_thrift_put_byte(detail.wire, element->bits);
        qn_thrift_put_bool(&detail, 2, !element->is_unsigned);
    }
    qn_thrift_put_end(&detail);
    qn_thrift_put_end(choice);
}

static void put_element(qn_wire *wire, const qn_pq_element *element, quern_bytes name)
{
    qn_thrift_out out = {.wire = wire};
    if (element->physical != QN_PQ_GROUP)
        qn_thrift_put_i32(&out, 1, (unsigned)element->physical);
    if (element->physical == QN_PQ_FIXED_LEN_BYTE_ARRAY)
        qn_thrift_put_i32(&out, 2, element->length);
    qn_thrift_put_i32(&out, 3, element->repetition);
    qn_thrift_put_binary(&out, 4, name);
    if (element->physical == QN_PQ_GROUP)
        qn_thrift_put_i32(&out, 5, element->child_count);
    if (converted_type_of(element) != NOT_CONVERTED)
        qn_thrift_put_i32(&out, 6, (unsigned)converted_type_of(element));
    if (element->logical == QN_PQ_DECIMAL) {
        qn_thrift_put_i32(&out, 7, (uint32_t)element->scale);
        qn_thrift_put_i32(&out, 8, (uint32_t)element->precision);
    }
    if (element->logical && element->logical != QN_PQ_INTERVAL) {
        qn_thrift_out choice = qn_thrift_put_struct(&out, 10);
        put_logical_type(&choice, element);
    }
    qn_thrift_put_end(&out);
}

static quern_bytes name_of(const qn_pq_column *column, const qn_pq_node *node)
{
    return node == qn_pq_node_of(column) ? qn_wire_content(&column->name) : node->element.name;
}

static void put_schema(qn_thrift_out *file, const qn_pq_columns *columns)
{
    size_t count = 1;
    for (size_t i = 0; i < columns->count; i++)
        count += columns->items[i].type.count - 1;
    qn_thrift_put_list(file, 2, QN_THRIFT_STRUCT, count);
    qn_pq_element root = {.physical = QN_PQ_GROUP, .child_count = (uint32_t)columns->count};
    put_element(file->wire, &root, quern_text("schema"));
    for (size_t i = 0; i < columns->count; i++) {
        const qn_pq_column *column = &columns->items[i];
        for (const qn_pq_node *top = qn_pq_node_of(column), *node = top; node < top->end; node++)
            put_element(file->wire, &node->element, name_of(column, node));
    }
}

/* ---- Row groups ---- */

static void put_path(qn_thrift_out *out, const qn_pq_column *column, const qn_pq_node *leaf)
{
    const qn_pq_node *path[QN_PQ_MAX_DEPTH + 1];
    size_t depth = 0;
    for (const qn_pq_node *node = qn_pq_node_of(column); node <= leaf;) {
        bool holds_leaf = leaf < node->end;
        if (holds_leaf)
            path[depth++] = node;
        node = holds_leaf ? node + 1 : node->end;
    }
    qn_thrift_put_list(out, 3, QN_THRIFT_BINARY, depth);
    for (size_t i = 0; i < depth; i++)
        qn_thrift_put_bytes(out->wire, name_of(column, path[i]));
}

static void put_statistics(qn_thrift_out out, const qn_pq_chunk_facts *facts)
{
    const qn_pq_extremes *extremes = &facts->extremes;
    qn_thrift_put_i64(&out, 3, facts->null_count);
    if (extremes->are_known) {
        qn_thrift_put_binary(&out, 5, qn_bytes(extremes->greatest.bytes, extremes->greatest.size));
        qn_thrift_put_binary(&out, 6, qn_bytes(extremes->least.bytes, extremes->least.size));
        qn_thrift_put_bool(&out, 7, extremes->is_greatest_exact);
        qn_thrift_put_bool(&out, 8, extremes->is_least_exact);
    }
    qn_thrift_put_end(&out);
}

static void put_chunk(qn_pq_footer_writer *footer, const qn_pq_column *column,
                      const qn_pq_node *leaf, const qn_pq_chunk_facts *facts)
{
    uint64_t start = strlen(QN_PQ_MAGIC) + footer->data_bytes;
    qn_thrift_out chunk = {.wire = &footer->groups};
    qn_thrift_put_i64(&chunk, 2, 0);
    qn_thrift_out out = qn_thrift_put_struct(&chunk, 3);
    qn_thrift_put_i32(&out, 1, (unsigned)leaf->element.physical);
    qn_thrift_put_list(&out, 2, QN_THRIFT_I32, facts->dictionary_bytes ? 3 : 2);
    qn_thrift_put_number(out.wire, QN_PQ_PLAIN);
    qn_thrift_put_number(out.wire, QN_PQ_RLE);
    if (facts->dictionary_bytes)
        qn_thrift_put_number(out.wire, QN_PQ_RLE_DICTIONARY);
    put_path(&out, column, leaf);
    qn_thrift_put_i32(&out, 4, qn_pq_written_codec());
    qn_thrift_put_i64(&out, 5, facts->entry_count);
    qn_thrift_put_i64(&out, 6, facts->plain_bytes);
    qn_thrift_put_i64(&out, 7, facts->stored_bytes);
    qn_thrift_put_i64(&out, 9, start + facts->dictionary_bytes);
    if (facts->dictionary_bytes)
        qn_thrift_put_i64(&out, 11, start);
    put_statistics(qn_thrift_put_struct(&out, 12), facts);
    qn_thrift_put_end(&out);
    qn_thrift_put_end(&chunk);
    footer->data_bytes += facts->stored_bytes;
}

void qn_pq_footer_add_group(qn_pq_footer_writer *footer, const qn_pq_columns *columns,
                            const qn_pq_chunk_facts *facts, size_t row_count)
{
    uint64_t bytes_before = footer->data_bytes, plain_bytes = 0;
    qn_thrift_out out = {.wire = &footer->groups};
    qn_thrift_put_list(&out, 1, QN_THRIFT_STRUCT, columns->leaf_count);
    for (size_t i = 0; i < columns->count; i++) {
        const qn_pq_column *column = &columns->items[i];
        for (const qn_pq_node *top = qn_pq_node_of(column), *node = top; node < top->end; node++) {
            if (node->shape != QN_PQ_LEAF_SHAPE)
                continue;
            plain_bytes += facts->plain_bytes;
            put_chunk(footer, column, node, facts++);
        }
    }
    qn_thrift_put_i64(&out, 2, plain_bytes);
    qn_thrift_put_i64(&out, 3, row_count);
    qn_thrift_put_i64(&out, 5, strlen(QN_PQ_MAGIC) + bytes_before);
    qn_thrift_put_i64(&out, 6, footer->data_bytes - bytes_before);
    qn_thrift_put_end(&out);
    footer->group_count++;
    footer->row_count += row_count;
}

/* ---- The whole ---- */

quern_status qn_pq_footer_finish(qn_pq_footer_writer *footer, const qn_pq_columns *columns,
                                 qn_writer *out, quern_error *err)
{
    QN_SCOPED(qn_wire) head = {0};
    qn_thrift_out file = {.wire = &head};
    qn_thrift_put_i32(&file, 1, 1);
    put_schema(&file, columns);
    qn_thrift_put_i64(&file, 3, footer->row_count);
    qn_thrift_put_list(&file, 4, QN_THRIFT_STRUCT, footer->group_count);
    qn_wire *rest = file.wire = &footer->groups;
    qn_thrift_put_binary(&file, 6, quern_text("quern version " QUERN_VERSION));
    /* Without this, readers ignore the statistics. */
    qn_thrift_put_list(&file, 7, QN_THRIFT_STRUCT, columns->leaf_count);
    for (size_t i = 0; i < columns->leaf_count; i++)
        qn_thrift_put_choice(&(qn_thrift_out){.wire = rest}, 1);
    qn_thrift_put_end(&file);
    if (head.size + rest->size > INT32_MAX)
        return qn_error(err, QUERN_FAILED,
                        "a Parquet footer holds at most 2 GB; write parts with -O");
    char size[4];
    qn_store32(size, (uint32_t)(head.size + rest->size));
    qn_wire_raw(rest, qn_bytes(size, sizeof size));
    qn_wire_raw(rest, quern_text(QN_PQ_MAGIC));
    QN_TRY(qn_wire_check(&head, err));
    QN_TRY(qn_wire_check(rest, err));
    QN_TRY(out->write(out, qn_wire_content(&head), err));
    QN_TRY(out->write(out, qn_wire_content(rest), err));
    qn_pq_footer_writer_release(footer);
    return QUERN_OK;
}

void qn_pq_footer_writer_release(qn_pq_footer_writer *footer)
{
    qn_wire_release(&footer->groups);
    *footer = (qn_pq_footer_writer){0};
}
