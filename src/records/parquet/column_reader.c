#include "records/parquet/column_reader.h"

#include "records/parquet/thrift_reader.h"

#if defined(QN_HAVE_ISAL)
#include <isa-l/crc.h>
#elif defined(QN_HAVE_ZLIB)
#include <zlib.h>
#endif

void qn_pq_column_init(qn_pq_column *column, const qn_pq_node *leaf, qn_pq_pages *pages)
{
    const qn_region empty = {.budget = pages->stored.budget};
    *column = (qn_pq_column){leaf,
                             pages,
                             .stretch.memory = empty,
                             .dictionary = {.page = empty, .offsets = empty},
                             .page = empty,
                             .decoder.room = empty,
                             .text_room = empty};
}

void qn_pq_column_release(qn_pq_column *column)
{
    qn_pq_stretch_release(&column->stretch);
    qn_region_release(&column->dictionary.page);
    qn_region_release(&column->dictionary.offsets);
    qn_region_release(&column->page);
    qn_region_release(&column->decoder.room);
    qn_region_release(&column->text_room);
}

/* An old parquet-mr left a page's header out of the chunk's size, so reading may go on past it. */
void qn_pq_column_start(qn_pq_column *column, const qn_pq_chunk *chunk)
{
    const qn_pq_pages *pages = column->pages;
    qn_pq_stretch_start(&column->stretch, pages->file,
                        (qn_stretch){chunk->begin, .expected_end = chunk->end},
                        pages->file.input->stamp.size, pages->read_bytes);
    column->codec = chunk->codec;
    column->chunk_left = chunk->value_count;
    column->page_left = column->count = 0;
    column->dictionary.exists = false;
    column->dictionary.count = 0;
}

quern_status qn_pq_column_blame(const qn_pq_column *column, quern_status status, quern_error *err)
{
    return qn_error_wrap(err, status, "column '%s'",
                         qn_excerpt_of(column->leaf->element.name).text);
}

/* ---- Page headers ---- */

typedef struct page_header {
    uint64_t type, size, stored_size, entry_count;
    uint64_t encoding, definition_encoding, repetition_encoding;
    uint64_t definition_bytes, repetition_bytes; /* in version 2, where they are not compressed */
    bool is_uncompressed, has_checksum;
    uint32_t checksum;
} page_header;

/* The three kinds of header differ in what their numbered fields mean. */
static void read_details(qn_thrift_reader *in, qn_pq_page_type type, page_header *header)
{
    uint64_t *const members[][7] = {
        [QN_PQ_DATA_PAGE] = {[1] = &header->entry_count,
                             &header->encoding,
                             &header->definition_encoding,
                             &header->repetition_encoding},
        [QN_PQ_DICTIONARY_PAGE] = {[1] = &header->entry_count, &header->encoding},
        [QN_PQ_DATA_PAGE_V2] = {[1] = &header->entry_count,
                                [4] = &header->encoding,
                                &header->definition_bytes,
                                &header->repetition_bytes}};
    for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
        if ((uint64_t)field.id < QN_COUNT_OF(*members) && members[type][field.id])
            *members[type][field.id] = qn_thrift_size(in, field, INT32_MAX);
        else if (type == QN_PQ_DATA_PAGE_V2 && field.id == 7)
            header->is_uncompressed = !qn_thrift_bool(in, field);
        else
            qn_thrift_skip(in, field);
}

static quern_status read_header(qn_pq_stretch *stretch, page_header *header, quern_error *err)
{
    enum { FIRST_DETAILS = 5 }; /* one field for each type of page */
    qn_thrift_reader in = {stretch, "the header of a page makes no sense", .err = err};
    *header = (page_header){.type = UINT64_MAX};
    bool has_details = false;
    for (qn_thrift_field field = {0}; qn_thrift_next_field(&in, &field);)
        if (field.id == 1) {
            header->type = qn_thrift_size(&in, field, QN_PQ_DATA_PAGE_V2);
        } else if (field.id == 2 || field.id == 3) {
            *(field.id == 2 ? &header->size : &header->stored_size) =
                qn_thrift_size(&in, field, INT32_MAX);
        } else if (field.id == 4) {
            header->has_checksum = true;
            header->checksum = (uint32_t)qn_thrift_int(&in, field);
        } else if (header->type != UINT64_MAX && field.id == FIRST_DETAILS + (int)header->type &&
                   qn_thrift_struct(&in, field)) {
            read_details(&in, (qn_pq_page_type)header->type, header);
            has_details = true;
        } else {
            qn_thrift_skip(&in, field);
        }
    qn_thrift_expect(&in, (has_details || header->type == QN_PQ_INDEX_PAGE) &&
                              header->definition_bytes + header->repetition_bytes <=
                                  qn_min(header->size, header->stored_size));
    return in.status;
}

/* ---- Pages ---- */

static uint32_t crc32_of(quern_bytes bytes)
{
#if defined(QN_HAVE_ISAL)
    return crc32_gzip_refl(0, (const unsigned char *)bytes.data, bytes.size);
#elif defined(QN_HAVE_ZLIB)
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.size);
#else
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= (unsigned char)bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return ~crc;
#endif
}

/* Puts the page's `size` bytes in `room`. */
static quern_status load_page(qn_pq_column *column, const page_header *header, qn_region *room,
                              quern_error *err)
{
    qn_pq_pages *pages = column->pages;
    qn_pq_codec codec = header->is_uncompressed ? QN_PQ_UNCOMPRESSED : column->codec;
    size_t level_bytes = header->definition_bytes + header->repetition_bytes;
    if (header->size - level_bytes > qn_pq_largest_page(codec, header->stored_size - level_bytes))
        return qn_pq_damaged(err, "a page claims more bytes than it can hold");
    bool is_as_stored = codec == QN_PQ_UNCOMPRESSED && header->size == header->stored_size;
    quern_bytes stored;
    QN_TRY(qn_pq_stretch_take(&column->stretch, header->stored_size,
                              is_as_stored ? room : &pages->stored, &stored, err));
    if (header->has_checksum && crc32_of(stored) != header->checksum)
        return qn_pq_damaged(err, "the checksum of a page is wrong");
    if (stored.data == room->data)
        return QUERN_OK;
    QN_TRY(qn_pq_make_room(room, header->size, err));
    return qn_pq_decompress(&pages->codecs, codec, qn_skip(stored, level_bytes),
                            qn_put(room->data, qn_bytes(stored.data, level_bytes)),
                            header->size - level_bytes, err);
}

static quern_status bad_dictionary(quern_error *err)
{
    return qn_pq_damaged(err, "a dictionary is missing, or does not fit its pages");
}

static quern_status index_dictionary(qn_pq_dictionary *dictionary, size_t size, quern_error *err)
{
    QN_TRY(qn_pq_make_room(&dictionary->offsets, dictionary->count * sizeof(uint32_t), err));
    uint32_t *offsets = (uint32_t *)(void *)dictionary->offsets.data;
    size_t at = 0;
    for (size_t i = 0; i < dictionary->count && at <= size; i++) {
        offsets[i] = (uint32_t)at;
        at += 4 + (size_t)qn_load32(dictionary->page.data + at);
    }
    return at <= size ? QUERN_OK : bad_dictionary(err);
}

static quern_status load_dictionary(qn_pq_column *column, const page_header *header,
                                    quern_error *err)
{
    qn_pq_dictionary *dictionary = &column->dictionary;
    const qn_pq_element *element = &column->leaf->element;
    bool is_sized = element->physical == QN_PQ_BYTE_ARRAY;
    uint64_t least_bytes = element->physical == QN_PQ_BOOLEAN
                               ? qn_divide_up(header->entry_count, 8)
                               : header->entry_count * (is_sized ? 4 : qn_pq_width_of(element));
    if (dictionary->exists || least_bytes > header->size ||
        (header->encoding != QN_PQ_PLAIN && header->encoding != QN_PQ_PLAIN_DICTIONARY))
        return bad_dictionary(err);
    QN_TRY(load_page(column, header, &dictionary->page, err));
    dictionary->exists = true;
    dictionary->count = (uint32_t)header->entry_count;
    return is_sized ? index_dictionary(dictionary, header->size, err) : QUERN_OK;
}

static quern_status bad_levels(quern_error *err)
{
    return qn_pq_damaged(err, "the levels of a page do not decode");
}

/* Takes the levels off the front of `page`. `bytes` is their size in version 2. */
static bool start_levels(qn_pq_runs *runs, const page_header *header, uint64_t encoding,
                         size_t bytes, unsigned greatest, quern_bytes *page)
{
    unsigned width = greatest ? 32 - (unsigned)__builtin_clz(greatest) : 0;
    if (header->type == QN_PQ_DATA_PAGE_V2) {
        *runs = (qn_pq_runs){{page->data, bytes}, .width = width};
        *page = qn_skip(*page, bytes);
        return true;
    }
    if (width && encoding == QN_PQ_BIT_PACKED)
        return qn_pq_runs_start_packed(runs, page, width, header->entry_count);
    return !width || (encoding == QN_PQ_RLE && qn_pq_runs_start_sized(runs, page, width));
}

static quern_status load_data_page(qn_pq_column *column, const page_header *header,
                                   quern_error *err)
{
    const qn_pq_node *leaf = column->leaf;
    if (header->entry_count > column->chunk_left)
        return qn_pq_damaged(err, "a page has more values than its column");
    QN_TRY(load_page(column, header, &column->page, err));
    quern_bytes page = {column->page.data, header->size};
    if (!start_levels(&column->repetition_runs, header, header->repetition_encoding,
                      header->repetition_bytes, leaf->repetition, &page) ||
        !start_levels(&column->definition_runs, header, header->definition_encoding,
                      header->definition_bytes, leaf->definition, &page))
        return bad_levels(err);
    column->page_left = header->entry_count;
    column->chunk_left -= header->entry_count;
    column->is_coded =
        header->encoding == QN_PQ_PLAIN_DICTIONARY || header->encoding == QN_PQ_RLE_DICTIONARY;
    if (!column->is_coded)
        return qn_pq_decoder_start(&column->decoder, &leaf->element,
                                   (qn_pq_encoding)header->encoding, page, err);
    column->code_runs = (qn_pq_runs){qn_skip(page, page.size > 0),
                                     .width = page.size ? (unsigned char)*page.data : 0};
    return column->code_runs.width <= 32 && (column->dictionary.exists || page.size <= 1)
               ? QUERN_OK
               : bad_dictionary(err);
}

static quern_status next_page(qn_pq_column *column, quern_error *err)
{
    while (column->page_left == 0) {
        page_header header;
        if (column->chunk_left == 0)
            return qn_pq_damaged(err, "it has fewer values than the file has rows");
        QN_TRY(read_header(&column->stretch, &header, err));
        if (header.type == QN_PQ_DICTIONARY_PAGE)
            QN_TRY(load_dictionary(column, &header, err));
        else if (header.entry_count)
            QN_TRY(load_data_page(column, &header, err));
        else
            QN_TRY(qn_pq_stretch_skip(&column->stretch, header.stored_size, err));
    }
    return QUERN_OK;
}

quern_status qn_pq_column_next_page(qn_pq_column *column, quern_error *err)
{
    return qn_pq_column_blame(column, next_page(column, err), err);
}

/* ---- Batches ---- */

/* Always looks at a whole batch, so that the compiler uses vectors. */
static bool are_below(uint32_t numbers[QN_PQ_BATCH], size_t count, uint32_t limit)
{
    uint32_t any_beyond = 0;
    memset(numbers + count, 0, (QN_PQ_BATCH - count) * sizeof *numbers);
    for (size_t i = 0; i < QN_PQ_BATCH; i++)
        any_beyond |= numbers[i] >= limit;
    return count == 0 || !any_beyond;
}

static bool read_levels(qn_pq_runs *runs, uint32_t *levels, size_t count, unsigned greatest)
{
    return qn_pq_runs_read(runs, levels, count) && are_below(levels, count, greatest + 1);
}

/* Moves the `present` codes or values from the front of the batch to their entries. */
static void spread(qn_pq_column *column, size_t present)
{
    qn_pq_values *values = &column->values;
    bool is_bytes = qn_pq_is_bytes(column->leaf->element.physical);
    for (size_t i = column->count; i-- > present;) {
        bool is_null = qn_pq_is_null(column, i);
        present -= !is_null;
        if (column->is_coded)
            column->codes[i] = is_null ? column->dictionary.count : column->codes[present];
        else if (is_bytes)
            values->bytes[i] = is_null ? (quern_bytes){0} : values->bytes[present];
        else
            values->words[i] = is_null ? 0 : values->words[present];
    }
}

static quern_status read_batch(qn_pq_column *column, size_t count, quern_error *err)
{
    const qn_pq_node *leaf = column->leaf;
    size_t present = count;
    if (leaf->repetition &&
        !read_levels(&column->repetition_runs, column->repetitions, count, leaf->repetition))
        return bad_levels(err);
    if (leaf->definition && !qn_pq_runs_pass(&column->definition_runs, leaf->definition, count)) {
        if (!read_levels(&column->definition_runs, column->definitions, count, leaf->definition))
            return bad_levels(err);
        for (size_t i = 0; i < count; i++)
            present -= column->definitions[i] != leaf->definition;
    }
    column->page_left -= count;
    column->count = count;
    column->has_nulls = present < count;
    column->has_values = !column->is_coded;
    column->has_texts = false;
    if (!column->is_coded)
        QN_TRY(qn_pq_decoder_read(&column->decoder, &column->values, present, err));
    else if (!qn_pq_runs_read(&column->code_runs, column->codes, present) ||
             !are_below(column->codes, present, column->dictionary.count))
        return bad_dictionary(err);
    spread(column, present);
    return QUERN_OK;
}

quern_status qn_pq_column_read(qn_pq_column *column, size_t count, quern_error *err)
{
    return qn_pq_column_blame(column, read_batch(column, count, err), err);
}

void qn_pq_column_keep(qn_pq_column *column, const uint8_t *places, size_t count)
{
    qn_pq_values *values = &column->values;
    for (size_t i = 0; column->has_nulls && i < count; i++)
        column->definitions[i] = column->definitions[places[i]];
    if (column->is_coded)
        for (size_t i = 0; i < count; i++)
            column->codes[i] = column->codes[places[i]];
    else if (qn_pq_is_bytes(column->leaf->element.physical))
        for (size_t i = 0; i < count; i++)
            values->bytes[i] = values->bytes[places[i]];
    else
        for (size_t i = 0; i < count; i++)
            values->words[i] = values->words[places[i]];
    column->count = count;
    column->has_values = !column->is_coded;
    column->has_texts = false;
}

static void look_up_words(qn_pq_column *column, size_t width)
{
    const char *page = column->dictionary.page.data;
    const uint32_t *codes = column->codes, null = column->dictionary.count;
    uint64_t *words = column->values.words;
    size_t count = column->count;
    if (width == 8)
        for (size_t i = 0; i < count; i++)
            words[i] = codes[i] == null ? 0 : qn_load64(page + 8 * (size_t)codes[i]);
    else if (width == 4)
        for (size_t i = 0; i < count; i++)
            words[i] =
                codes[i] == null ? 0 : (uint64_t)(int32_t)qn_load32(page + 4 * (size_t)codes[i]);
    else
        for (size_t i = 0; i < count; i++)
            words[i] = codes[i] != null && (unsigned char)page[codes[i] / 8] >> codes[i] % 8 & 1;
}

static void look_up_bytes(qn_pq_column *column, size_t width)
{
    const char *page = column->dictionary.page.data;
    const uint32_t *offsets = (const uint32_t *)(void *)column->dictionary.offsets.data;
    const uint32_t *codes = column->codes, null = column->dictionary.count;
    quern_bytes *bytes = column->values.bytes;
    for (size_t i = 0, count = column->count; i < count; i++)
        if (codes[i] == null)
            bytes[i] = (quern_bytes){0};
        else if (width)
            bytes[i] = qn_bytes(page + codes[i] * width, width);
        else
            bytes[i] = qn_bytes(page + offsets[codes[i]] + 4, qn_load32(page + offsets[codes[i]]));
}

const qn_pq_values *qn_pq_column_values(qn_pq_column *column)
{
    const qn_pq_element *element = &column->leaf->element;
    if (!column->has_values && qn_pq_is_bytes(element->physical))
        look_up_bytes(column, qn_pq_width_of(element));
    else if (!column->has_values)
        look_up_words(column, qn_pq_width_of(element));
    column->has_values = true;
    return &column->values;
}
