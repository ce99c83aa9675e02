/* chunk_writer.h: encodes the values of one leaf in one row group, as compressed pages.
 *
 * Call order: begin; for each row, its values and nulls, and end_row; finish. It may then begin
 * again, for any leaf, and keeps its memory until it is released. */
#ifndef QN_PARQUET_CHUNK_WRITER_H
#define QN_PARQUET_CHUNK_WRITER_H

#include "base/wire.h"
#include "records/parquet/page_codec.h"
#include "records/parquet_writer/extremes.h"
#include "store/stream.h"

/* What the footer says of a chunk. */
typedef struct qn_pq_chunk_facts {
    uint64_t entry_count, null_count; /* a null is an entry too */
    uint64_t stored_bytes, plain_bytes;
    uint64_t dictionary_bytes; /* of the stored page that comes first; 0 if there is none */
    qn_pq_extremes extremes;
} qn_pq_chunk_facts;

typedef struct qn_pq_bytes {
    qn_region memory;
    size_t size;
} qn_pq_bytes;

/* What the chunk writers of one thread share. A failure sticks in `status`, and later values are
 * dropped. Start from {.err = ...}. */
typedef struct qn_pq_workspace {
    quern_status status;
    quern_error *err;
    qn_pq_codecs codecs;
    qn_region page, stored;
    qn_wire header;
} qn_pq_workspace;

void qn_pq_workspace_release(qn_pq_workspace *workspace);

/* Start from {0}. */
typedef struct qn_pq_chunk_writer {
    qn_pq_workspace *workspace;
    const qn_pq_element *leaf;
    unsigned max_repetition, max_definition;
    qn_pq_chunk_facts facts;

    /* The current page. Its values are in `indexes` while `uses_dictionary`, and else in `plain`.
     */
    qn_pq_bytes repetitions, definitions, indexes; /* of uint16_t */
    qn_pq_bytes plain;

    bool uses_dictionary, has_dictionary_pages;
    qn_pq_bytes dictionary; /* as its page has it */
    qn_pq_bytes words;      /* one for each value in it */
    qn_region slots;        /* a hash table of the words' numbers, from 1 */
    unsigned slot_bits;

    qn_pq_bytes pages; /* that have ended */
} qn_pq_chunk_writer;

void qn_pq_chunk_begin(qn_pq_chunk_writer *chunk, qn_pq_workspace *workspace,
                       const qn_pq_element *leaf, unsigned max_repetition, unsigned max_definition);
/* `value` is in the plain encoding, without a length; a boolean is one byte. 16 bytes can be read
 * from its start. Returns false if the leaf holds text, and this is not UTF-8. */
bool qn_pq_chunk_add(qn_pq_chunk_writer *chunk, unsigned repetition, quern_bytes value);
void qn_pq_chunk_add_null(qn_pq_chunk_writer *chunk, unsigned repetition, unsigned definition);
void qn_pq_chunk_end_page(qn_pq_chunk_writer *chunk);

static inline void qn_pq_chunk_end_row(qn_pq_chunk_writer *chunk)
{
    if (QN_UNLIKELY(chunk->plain.size + chunk->definitions.size > 512 * QN_KIB))
        qn_pq_chunk_end_page(chunk);
}

/* Writes the whole chunk, and completes `facts`. */
void qn_pq_chunk_finish(qn_pq_chunk_writer *chunk, qn_writer *out);
void qn_pq_chunk_writer_release(qn_pq_chunk_writer *chunk);

#endif
