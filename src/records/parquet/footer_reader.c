/* The numbers of fields are those of parquet.thrift. How to read a row group's bounds is stated
 * only after the row groups, so `open` goes over the whole footer, and then returns to them. */
#include "records/parquet/footer_reader.h"

#include "records/parquet/thrift_reader.h"

#define READ_BYTES (128 * QN_KIB)
#define TAIL_BYTES (32 * QN_KIB) /* which hold most footers, and take one request */
#define MAX_SCHEMA_BYTES (8 * QN_MIB)
enum { MAGIC_BYTES = 4, TRAILER_BYTES = 8 };

static qn_thrift_reader reader_of(qn_pq_footer *footer, quern_error *err)
{
    return (qn_thrift_reader){&footer->stretch, "its footer makes no sense", .err = err};
}

static quern_status refuse_encrypted(quern_error *err)
{
    return qn_error(err, QUERN_FAILED,
                    "this Parquet file is encrypted; decrypt it with the program that wrote it");
}

/* ---- The schema ---- */

static void apply_converted_type(qn_pq_element *element, uint64_t type)
{
    static const qn_pq_logical logical_types[] = {
        [QN_PQ_AS_UTF8] = QN_PQ_STRING,       [QN_PQ_AS_MAP] = QN_PQ_MAP,
        [QN_PQ_AS_MAP_KEY_VALUE] = QN_PQ_MAP, [QN_PQ_AS_LIST] = QN_PQ_LIST,
        [QN_PQ_AS_ENUM] = QN_PQ_ENUM,         [QN_PQ_AS_DECIMAL] = QN_PQ_DECIMAL,
        [QN_PQ_AS_DATE] = QN_PQ_DATE,         [QN_PQ_AS_JSON] = QN_PQ_JSON,
        [QN_PQ_AS_BSON] = QN_PQ_BSON,         [QN_PQ_AS_INTERVAL] = QN_PQ_INTERVAL};
    if (type >= QN_PQ_AS_TIME_MILLIS && type <= QN_PQ_AS_TIMESTAMP_MICROS) {
        element->logical = type <= QN_PQ_AS_TIME_MICROS ? QN_PQ_TIME : QN_PQ_TIMESTAMP;
        element->unit = (type - QN_PQ_AS_TIME_MILLIS) % 2 ? QN_PQ_MICROS : QN_PQ_MILLIS;
        element->is_utc = true;
    } else if (type >= QN_PQ_AS_UINT_8 && type <= QN_PQ_AS_INT_64) {
        element->logical = QN_PQ_INTEGER;
        element->bits = (uint8_t)(8 << (type - QN_PQ_AS_UINT_8) % 4);
        element->is_unsigned = type <= QN_PQ_AS_UINT_64;
    } else if (type < QN_COUNT_OF(logical_types)) {
        element->logical = logical_types[type];
    }
}

static void read_logical_details(qn_thrift_reader *in, qn_pq_element *element)
{
    qn_pq_logical type = element->logical;
    bool is_time = type == QN_PQ_TIME || type == QN_PQ_TIMESTAMP;
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
        if (type == QN_PQ_DECIMAL && field.id == 1)
            element->scale = (int32_t)qn_thrift_int(in, field);
        else if (type == QN_PQ_DECIMAL && field.id == 2)
            element->precision = (int32_t)qn_thrift_int(in, field);
        else if (is_time && field.id == 1)
            element->is_utc = qn_thrift_bool(in, field);
        else if (is_time && field.id == 2 && qn_thrift_struct(in, field))
            element->unit = (qn_pq_unit)(uint16_t)qn_thrift_union(in);
        else if (type == QN_PQ_INTEGER && field.id == 1)
            element->bits = (uint8_t)qn_thrift_int(in, field);
        else if (type == QN_PQ_INTEGER && field.id == 2)
            element->is_unsigned = !qn_thrift_bool(in, field);
        else
            qn_thrift_skip(in, field);
}

static void read_logical_type(qn_thrift_reader *in, qn_pq_element *element)
{
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);) {
        bool is_known = field.id > 0 && field.id <= QN_PQ_GEOGRAPHY && field.id != QN_PQ_INTERVAL;
        if (is_known && qn_thrift_struct(in, field)) {
            element->logical = (qn_pq_logical)field.id;
            read_logical_details(in, element);
        } else {
            qn_thrift_skip(in, field);
        }
    }
}

static void read_element(qn_thrift_reader *in, qn_wire *name, qn_wire *saved)
{
    qn_pq_element element = {.physical = QN_PQ_GROUP};
    uint64_t converted = UINT64_MAX;
    name->size = 0;
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
        if (field.id == 1)
            element.physical = (qn_pq_physical)qn_thrift_size(in, field, INT8_MAX);
        else if (field.id == 2)
            element.length = (uint32_t)qn_thrift_int(in, field);
        else if (field.id == 3)
            element.repetition = (qn_pq_repetition)(uint8_t)qn_thrift_int(in, field);
        else if (field.id == 4 && name->size == 0)
            qn_wire_raw(name, qn_thrift_bytes(in, field, SIZE_MAX));
        else if (field.id == 5)
            element.child_count = (uint32_t)qn_thrift_size(in, field, INT32_MAX);
        else if (field.id == 6)
            converted = (uint64_t)qn_thrift_int(in, field);
        else if (field.id == 7)
            element.scale = (int32_t)qn_thrift_int(in, field);
        else if (field.id == 8)
            element.precision = (int32_t)qn_thrift_int(in, field);
        else if (field.id == 10 && qn_thrift_struct(in, field))
            read_logical_type(in, &element);
        else
            qn_thrift_skip(in, field);
    if (element.logical == QN_PQ_UNANNOTATED)
        apply_converted_type(&element, converted);
    if (element.child_count) /* some writers give a group a type */
        element.physical = QN_PQ_GROUP;
    element.name = qn_wire_content(name);
    saved->failed |= name->failed;
    qn_pq_element_save(&element, saved);
}

static void read_schema(qn_thrift_reader *in, size_t count, qn_wire *saved)
{
    QN_SCOPED(qn_wire) name = {0};
    saved->size = 0;
    qn_wire_number(saved, count);
    for (; count && in->status == QUERN_OK; count--) {
        read_element(in, &name, saved);
        if (saved->size > MAX_SCHEMA_BYTES)
            in->status = qn_error(in->err, QUERN_FAILED, "its schema is over the limit of 8 MiB");
    }
}

/* ---- Opening ---- */

static void read_column_orders(qn_thrift_reader *in, size_t count, qn_pq_footer *footer)
{
    enum { BY_TYPE = 1, IEEE_754_TOTAL = 2 };
    footer->order = QN_PQ_TYPED_ORDER;
    for (; count && in->status == QUERN_OK; count--) {
        int64_t order = qn_thrift_union(in);
        if (order != BY_TYPE && order != IEEE_754_TOTAL)
            footer->order = QN_PQ_UNKNOWN_ORDER;
    }
}

/* Before Arrow 4, it compared the bytes of decimals wrongly. */
static bool is_old_parquet_cpp(quern_bytes writer)
{
    return qn_starts_with(writer, quern_text("parquet-cpp version"));
}

static uint64_t position_of(const qn_pq_stretch *stretch)
{
    return stretch->offset - stretch->bytes.size;
}

/* Returns in `*groups_at` where the first row group starts. */
static quern_status read_file_metadata(qn_pq_footer *footer, uint64_t *groups_at, quern_error *err)
{
    qn_thrift_reader in = reader_of(footer, err);
    for (qn_thrift_field field = {0}; qn_thrift_next_field(&in, &field);)
        if (field.id == 2) {
            read_schema(&in, qn_thrift_struct_list(&in, field), &footer->schema);
        } else if (field.id == 4) {
            footer->groups_left = qn_thrift_struct_list(&in, field);
            *groups_at = position_of(&footer->stretch);
            for (size_t i = 0; i < footer->groups_left && in.status == QUERN_OK; i++)
                qn_thrift_skip(&in, (qn_thrift_field){.type = QN_THRIFT_STRUCT});
        } else if (field.id == 6) {
            footer->misorders_decimals = is_old_parquet_cpp(qn_thrift_bytes(&in, field, QN_KIB));
        } else if (field.id == 7) {
            read_column_orders(&in, qn_thrift_struct_list(&in, field), footer);
        } else if (field.id == 8) {
            return refuse_encrypted(err);
        } else {
            qn_thrift_skip(&in, field);
        }
    qn_thrift_expect(&in, footer->schema.failed || (footer->schema.size && *groups_at));
    QN_TRY(in.status);
    return qn_wire_check(&footer->schema, err);
}

static quern_status refuse_without_trailer(qn_input_file file, quern_error *err)
{
    char head[MAGIC_BYTES] = {0};
    QN_TRY(qn_input_read_at(file, 0, head, qn_min(sizeof head, file.input->stamp.size), err));
    if (memcmp(head, QN_PQ_MAGIC, sizeof head) != 0)
        return qn_error(err, QUERN_FAILED, "this is not a Parquet file, or it is damaged");
    return qn_pq_damaged(err, "it has no footer, so it was cut short or is still being written");
}

quern_status qn_pq_footer_open(qn_pq_footer *footer, qn_input_file file, qn_budget *budget,
                               quern_error *err)
{
    qn_pq_stretch *stretch = &footer->stretch;
    uint64_t size = file.input->stamp.size, tail_bytes = qn_min(size, TAIL_BYTES);
    if (size < MAGIC_BYTES + TRAILER_BYTES)
        return refuse_without_trailer(file, err);
    stretch->memory.budget = budget;
    qn_pq_stretch_start(stretch, file, (qn_stretch){size - tail_bytes, .expected_end = size}, size,
                        READ_BYTES);
    QN_TRY(qn_pq_stretch_require(stretch, tail_bytes, err));
    quern_bytes tail = stretch->bytes;
    if (qn_ends_with(tail, quern_text(QN_PQ_ENCRYPTED_MAGIC)))
        return refuse_encrypted(err);
    if (!qn_ends_with(tail, quern_text(QN_PQ_MAGIC)))
        return refuse_without_trailer(file, err);
    uint64_t bytes = (uint64_t)qn_load32(tail.data + tail.size - TRAILER_BYTES) + TRAILER_BYTES;
    if (bytes > size - MAGIC_BYTES)
        return qn_pq_damaged(err, "its footer claims to be larger than the file");
    footer->begin = size - bytes;

    bool is_held = bytes <= tail.size;
    if (is_held)
        stretch->bytes = qn_skip(tail, tail.size - bytes);
    else
        qn_pq_stretch_start(stretch, file, (qn_stretch){footer->begin, .expected_end = size}, size,
                            READ_BYTES);
    uint64_t groups_at = 0;
    QN_TRY(read_file_metadata(footer, &groups_at, err));
    if (is_held)
        stretch->bytes = qn_skip(tail, tail.size - (size - groups_at));
    else
        qn_pq_stretch_start(stretch, file, (qn_stretch){groups_at, .expected_end = size}, size,
                            READ_BYTES);
    return QUERN_OK;
}

void qn_pq_footer_release(qn_pq_footer *footer)
{
    qn_wire_release(&footer->schema);
    qn_wire_release(&footer->chunks);
    qn_pq_stretch_release(&footer->stretch);
}

/* ---- Row groups ---- */

/* Old writers compared every type as signed numbers or bytes, and used other fields. */
enum { OLD_GREATEST, OLD_LEAST, GREATEST, LEAST, BOUND_COUNT };

typedef struct chunk_metadata {
    uint64_t value_count, bytes;
    int64_t type, codec, data_offset, dictionary_offset, null_count;
    bool is_elsewhere;
    quern_bytes bounds[BOUND_COUNT];
    char (*rooms)[QN_PQ_MAX_BOUND_BYTES]; /* NULL if bounds are not needed */
} chunk_metadata;

static void read_bound(qn_thrift_reader *in, qn_thrift_field field, chunk_metadata *chunk,
                       size_t which)
{
    quern_bytes bound = qn_thrift_bytes(in, field, QN_PQ_MAX_BOUND_BYTES);
    qn_put(chunk->rooms[which], bound);
    chunk->bounds[which] = qn_bytes(bound.data ? chunk->rooms[which] : NULL, bound.size);
}

static void read_statistics(qn_thrift_reader *in, chunk_metadata *chunk)
{
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
        if (field.id == 1 || field.id == 2)
            read_bound(in, field, chunk, field.id == 1 ? OLD_GREATEST : OLD_LEAST);
        else if (field.id == 3)
            chunk->null_count = qn_thrift_int(in, field);
        else if (field.id == 5 || field.id == 6)
            read_bound(in, field, chunk, field.id == 5 ? GREATEST : LEAST);
        else
            qn_thrift_skip(in, field);
}

static void read_column_metadata(qn_thrift_reader *in, chunk_metadata *chunk)
{
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
        if (field.id == 1)
            chunk->type = qn_thrift_int(in, field);
        else if (field.id == 4)
            chunk->codec = (int64_t)qn_thrift_size(in, field, INT32_MAX);
        else if (field.id == 5)
            chunk->value_count = qn_thrift_size(in, field, INT64_MAX);
        else if (field.id == 7)
            chunk->bytes = qn_thrift_size(in, field, INT64_MAX);
        else if (field.id == 9)
            chunk->data_offset = qn_thrift_int(in, field);
        else if (field.id == 11)
            chunk->dictionary_offset = qn_thrift_int(in, field);
        else if (field.id == 12 && chunk->rooms && qn_thrift_struct(in, field))
            read_statistics(in, chunk);
        else
            qn_thrift_skip(in, field);
}

static void read_column_chunk(qn_thrift_reader *in, chunk_metadata *chunk)
{
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
        if (field.id == 1)
            chunk->is_elsewhere = qn_thrift_bytes(in, field, 0).data == NULL;
        else if (field.id == 3 && qn_thrift_struct(in, field))
            read_column_metadata(in, chunk);
        else
            qn_thrift_skip(in, field);
}

static void choose_bounds(const qn_pq_footer *footer, const qn_pq_element *element,
                          const quern_bytes *bounds, qn_pq_chunk *chunk)
{
    bool is_bytes = element->physical >= QN_PQ_BYTE_ARRAY;
    bool is_signed = !is_bytes && !element->is_unsigned;
    bool has_new = bounds[LEAST].data && bounds[GREATEST].data;
    chunk->least = bounds[has_new ? LEAST : OLD_LEAST];
    chunk->greatest = bounds[has_new ? GREATEST : OLD_GREATEST];
    chunk->has_bounds =
        chunk->least.data && chunk->greatest.data && footer->order != QN_PQ_UNKNOWN_ORDER &&
        (is_signed || (has_new && footer->order == QN_PQ_TYPED_ORDER)) &&
        !(is_bytes && element->logical == QN_PQ_DECIMAL && footer->misorders_decimals);
}

static void save_chunk(const qn_pq_chunk *chunk, size_t leaf, qn_wire *out)
{
    qn_wire_number(out, leaf);
    qn_wire_number(out, chunk->begin);
    qn_wire_number(out, chunk->end - chunk->begin);
    qn_wire_number(out, chunk->value_count);
    qn_wire_number(out, chunk->codec);
    qn_wire_number(out, chunk->lacks_nulls);
    qn_wire_number(out, chunk->is_all_null);
    qn_wire_number(out, chunk->has_bounds);
    if (chunk->has_bounds) {
        qn_wire_bytes(out, chunk->least);
        qn_wire_bytes(out, chunk->greatest);
    }
}

qn_pq_chunk qn_pq_chunk_load(qn_unwire *in, size_t *leaf)
{
    *leaf = qn_unwire_number(in);
    qn_pq_chunk chunk = {.begin = qn_unwire_number(in)};
    chunk.end = chunk.begin + qn_unwire_number(in);
    chunk.value_count = qn_unwire_number(in);
    chunk.codec = (qn_pq_codec)qn_unwire_number(in);
    chunk.lacks_nulls = qn_unwire_number(in);
    chunk.is_all_null = qn_unwire_number(in);
    chunk.has_bounds = qn_unwire_number(in);
    if (chunk.has_bounds) {
        chunk.least = qn_unwire_bytes(in);
        chunk.greatest = qn_unwire_bytes(in);
    }
    return chunk;
}

/* Writers put a 0 for the offset of a page that does not exist. */
static quern_status take_chunk(qn_pq_footer *footer, const qn_pq_node *leaf, unsigned needs,
                               qn_pq_chunk *chunk, quern_error *err)
{
    char rooms[BOUND_COUNT][QN_PQ_MAX_BOUND_BYTES];
    chunk_metadata found = {
        .type = QN_PQ_GROUP, .null_count = -1, .rooms = needs & QN_PQ_NEEDS_BOUNDS ? rooms : NULL};
    qn_thrift_reader in = reader_of(footer, err);
    read_column_chunk(&in, &found);
    QN_TRY(in.status);
    if (found.is_elsewhere)
        return qn_error(err, QUERN_FAILED,
                        "this Parquet file only lists the rows of other files; name those");
    bool starts_with_dictionary =
        found.dictionary_offset >= MAGIC_BYTES &&
        (found.dictionary_offset < found.data_offset || found.data_offset == 0);
    uint64_t begin =
        (uint64_t)(starts_with_dictionary ? found.dictionary_offset : found.data_offset);
    if (found.type != leaf->element.physical)
        return qn_pq_damaged(err, "a column is not of the type that the schema gives");
    if (begin > footer->begin || found.bytes > footer->begin - begin)
        return qn_pq_damaged(err, "a column lies outside the file");
    *chunk = (qn_pq_chunk){begin,
                           begin + found.bytes,
                           found.value_count,
                           (qn_pq_codec)found.codec,
                           .lacks_nulls = found.null_count == 0,
                           .is_all_null = (uint64_t)found.null_count == found.value_count};
    choose_bounds(footer, &leaf->element, found.bounds, chunk);
    if (needs)
        save_chunk(chunk, leaf->first_leaf, &footer->chunks);
    chunk->least = chunk->greatest = (quern_bytes){0}; /* their rooms end here */
    return QUERN_OK;
}

/* The numbers of rows that a group's chunks allow. */
typedef struct row_range {
    uint64_t least, most;
} row_range;

static quern_status take_chunks(qn_pq_footer *footer, const qn_pq_schema *schema,
                                const uint8_t *needs, row_range *rows, quern_error *err)
{
    qn_pq_chunk chunk;
    for (const qn_pq_node *leaf = schema->nodes; leaf < schema->nodes->end; leaf++) {
        if (leaf->shape != QN_PQ_LEAF_SHAPE)
            continue;
        QN_TRY(take_chunk(footer, leaf, needs[leaf->first_leaf], &chunk, err));
        footer->reached = qn_max(footer->reached, chunk.end);
        rows->most = qn_min(rows->most, chunk.value_count);
        rows->least = qn_max(rows->least, leaf->repetition ? 0 : chunk.value_count);
    }
    return QUERN_OK;
}

quern_status qn_pq_footer_next_group(qn_pq_footer *footer, const qn_pq_schema *schema,
                                     const uint8_t *needs, qn_pq_group *group, quern_error *err)
{
    qn_thrift_reader in = reader_of(footer, err);
    uint64_t reached = footer->reached, row_count = 0;
    row_range rows = {0, UINT64_MAX};
    footer->groups_left--;
    footer->chunks.size = 0;
    for (qn_thrift_field field = {0}; qn_thrift_next_field(&in, &field);)
        if (field.id == 3)
            row_count = qn_thrift_size(&in, field, INT64_MAX - footer->next_row);
        else if (field.id != 1)
            qn_thrift_skip(&in, field);
        else if (qn_thrift_expect(&in, rows.most == UINT64_MAX) &&
                 qn_thrift_expect(&in,
                                  qn_thrift_struct_list(&in, field) == schema->nodes->leaf_count))
            in.status = take_chunks(footer, schema, needs, &rows, err);
    QN_TRY(in.status);
    if (schema->nodes->leaf_count == 0)
        row_count = 0;
    else if (rows.most == UINT64_MAX || row_count < rows.least || row_count > rows.most)
        return qn_pq_damaged(err, "a row group and its columns differ in their number of rows");
    *group = (qn_pq_group){footer->next_row, row_count, footer->reached - reached,
                           qn_wire_content(&footer->chunks)};
    footer->next_row += row_count;
    return qn_wire_check(&footer->chunks, err);
}

void qn_pq_group_save(const qn_pq_group *group, qn_wire *out)
{
    qn_wire_number(out, group->first_row);
    qn_wire_number(out, group->row_count);
    qn_wire_number(out, group->bytes);
    qn_wire_bytes(out, group->chunks);
}

qn_pq_group qn_pq_group_load(qn_unwire *in)
{
    qn_pq_group group = {.first_row = qn_unwire_number(in)};
    group.row_count = qn_unwire_number(in);
    group.bytes = qn_unwire_number(in);
    group.chunks = qn_unwire_bytes(in);
    return group;
}
