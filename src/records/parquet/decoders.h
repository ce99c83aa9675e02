/* decoders.h: Parquet's encodings of levels and values, read a batch at a time.
 *
 * Every input needs slack after it. A function that returns a bool gives false for bad data. */
#ifndef QN_PARQUET_DECODERS_H
#define QN_PARQUET_DECODERS_H

#include "base/memory.h"
#include "records/parquet/metadata.h"

enum { QN_PQ_BATCH = QUERN_ROW_BATCH };

/* Runs of one number, and groups of packed ones: the encoding that is called RLE. Start from the
 * first two members. */
typedef struct qn_pq_runs {
    quern_bytes rest;
    unsigned width; /* in bits, up to 32 */
    uint64_t left;  /* in this run */
    uint32_t repeated;
    const char *packed; /* NULL unless the run is packed */
    uint64_t bit;
    bool is_high_first; /* as in BIT_PACKED */
} qn_pq_runs;

/* For `count` levels in the old BIT_PACKED encoding. Takes them off the front of `page`. */
bool qn_pq_runs_start_packed(qn_pq_runs *runs, quern_bytes *page, unsigned width, uint64_t count);
/* For runs that follow their size. */
bool qn_pq_runs_start_sized(qn_pq_runs *runs, quern_bytes *page, unsigned width);
bool qn_pq_runs_read(qn_pq_runs *runs, uint32_t *numbers, size_t count);
/* Passes the next `count` numbers, if they lie in one run of `number`. */
bool qn_pq_runs_pass(qn_pq_runs *runs, uint32_t number, size_t count);

/* DELTA_BINARY_PACKED */
typedef struct qn_pq_deltas {
    quern_bytes rest;
    uint64_t left, last, least_delta;
    uint64_t miniblock_count, miniblock_size;
    quern_bytes widths; /* of the block's further miniblocks */
    const char *packed;
    uint64_t bit, miniblock_left;
    unsigned width;
    bool has_begun;
} qn_pq_deltas;

/* A batch of values. Types of up to 8 bytes are words: a float is its bits, and an INT32 is
 * extended by its sign. INT96 and the byte arrays are bytes. */
typedef union qn_pq_values {
    uint64_t words[QN_PQ_BATCH];
    quern_bytes bytes[QN_PQ_BATCH];
} qn_pq_values;

static inline bool qn_pq_is_bytes(qn_pq_physical type)
{
    return type == QN_PQ_INT96 || type >= QN_PQ_BYTE_ARRAY;
}

/* The bytes of each value; 0 for BOOLEAN and BYTE_ARRAY. */
size_t qn_pq_width_of(const qn_pq_element *element);

/* The values of one page, in any encoding but that of a dictionary. Start from
 * {.room.budget = ...}; then `start` for each page. */
typedef struct qn_pq_decoder {
    qn_pq_encoding encoding;
    qn_pq_physical type;
    size_t width;
    quern_bytes rest;
    uint64_t position; /* among bits, or in each stream */
    qn_pq_runs runs;
    qn_pq_deltas deltas, prefixes;
    qn_region room;       /* for values that are not in the page as they stand */
    quern_bytes previous; /* in `room` */
} qn_pq_decoder;

quern_status qn_pq_decoder_start(qn_pq_decoder *decoder, const qn_pq_element *element,
                                 qn_pq_encoding encoding, quern_bytes page, quern_error *err);
/* Bytes last until the next call. */
quern_status qn_pq_decoder_read(qn_pq_decoder *decoder, qn_pq_values *values, size_t count,
                                quern_error *err);

#endif
