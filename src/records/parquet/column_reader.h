/* column_reader.h: reads one leaf's chunk of a row group, holding a page at a time.
 *
 * An *entry* is a value or a null, with its levels. Outside lists there is one for each row.
 *
 * Call order: init; for each chunk, start, and then next_page and read until `chunk_left` and
 * `page_left` are 0; release. */
#ifndef QN_PARQUET_COLUMN_READER_H
#define QN_PARQUET_COLUMN_READER_H

#include "records/parquet/decoders.h"
#include "records/parquet/footer_reader.h"
#include "records/parquet/page_codec.h"

/* What the columns of one file share. Start from the budgets. */
typedef struct qn_pq_pages {
    qn_input_file file;
    size_t read_bytes; /* how far each column reads ahead */
    qn_pq_codecs codecs;
    qn_region stored; /* a page before it is decompressed */
} qn_pq_pages;

typedef struct qn_pq_dictionary {
    bool exists;
    uint32_t count;
    qn_region page;
    qn_region offsets; /* of each BYTE_ARRAY */
} qn_pq_dictionary;

typedef struct qn_pq_column {
    const qn_pq_node *leaf;
    qn_pq_pages *pages;
    qn_pq_stretch stretch;
    qn_pq_codec codec;
    uint64_t chunk_left, page_left; /* entries in later pages, and in this one */
    qn_pq_dictionary dictionary;

    qn_region page;
    qn_pq_runs repetition_runs, definition_runs, code_runs;
    qn_pq_decoder decoder;
    bool is_coded; /* the page has places in the dictionary, rather than values */

    /* The batch. A null's value is zero, and its code is the dictionary's count. */
    size_t count;
    bool has_nulls;  /* else `definitions` is not set */
    bool has_values; /* else `values` is not set yet */
    uint32_t repetitions[QN_PQ_BATCH], definitions[QN_PQ_BATCH], codes[QN_PQ_BATCH];
    qn_pq_values values;

    /* For value_text.h */
    bool has_texts;
    int usual_scale;
    qn_region text_room;
    quern_batch texts;
} qn_pq_column;

void qn_pq_column_init(qn_pq_column *column, const qn_pq_node *leaf, qn_pq_pages *pages);
void qn_pq_column_release(qn_pq_column *column);

void qn_pq_column_start(qn_pq_column *column, const qn_pq_chunk *chunk);
/* For when `page_left` is 0. Fails if the chunk has no more entries. */
quern_status qn_pq_column_next_page(qn_pq_column *column, quern_error *err);
/* Makes a batch of the next entries, of which the page must have `count`. */
quern_status qn_pq_column_read(qn_pq_column *column, size_t count, quern_error *err);
/* Leaves only these entries in the batch. Their places ascend. */
void qn_pq_column_keep(qn_pq_column *column, const uint8_t *places, size_t count);

/* The batch's values, looked up in the dictionary if need be. */
const qn_pq_values *qn_pq_column_values(qn_pq_column *column);

static inline bool qn_pq_is_null(const qn_pq_column *column, size_t entry)
{
    return column->has_nulls && column->definitions[entry] != column->leaf->definition;
}

/* Puts the column's name before the message. QUERN_OK passes through. */
quern_status qn_pq_column_blame(const qn_pq_column *column, quern_status status, quern_error *err);

#endif
