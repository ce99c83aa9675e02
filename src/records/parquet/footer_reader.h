/* footer_reader.h: reads a Parquet file's footer: first the schema, and then one row group at a
 * time. A footer grows with its file, so it is never held whole.
 *
 * Call order: open; next_group until there is none; release. */
#ifndef QN_PARQUET_FOOTER_READER_H
#define QN_PARQUET_FOOTER_READER_H

#include "records/parquet/schema.h"
#include "records/parquet/stretch.h"

/* Longer bounds are ignored. */
enum { QN_PQ_MAX_BOUND_BYTES = 256 };

/* What a row group says of one column. The offsets lie within the file. */
typedef struct qn_pq_chunk {
    uint64_t begin, end, value_count;
    qn_pq_codec codec;
    bool lacks_nulls, is_all_null; /* surely */
    bool has_bounds;               /* in the order of the column's type */
    quern_bytes least, greatest;   /* in the plain encoding, but without a length */
} qn_pq_chunk;

typedef struct qn_pq_group {
    uint64_t first_row, row_count;
    uint64_t bytes;     /* of the file, since the end of the group before it */
    quern_bytes chunks; /* those that were asked for, each after its leaf's number */
} qn_pq_group;

/* Each that loads borrows from the message. */
void qn_pq_group_save(const qn_pq_group *group, qn_wire *out);
qn_pq_group qn_pq_group_load(qn_unwire *in);
qn_pq_chunk qn_pq_chunk_load(qn_unwire *in, size_t *leaf);

/* What the reader of a row group needs of a leaf. */
typedef enum qn_pq_need { QN_PQ_NEEDS_VALUES = 1, QN_PQ_NEEDS_BOUNDS = 2 } qn_pq_need;

/* Start from {0}. */
typedef struct qn_pq_footer {
    qn_wire schema; /* saved */
    uint64_t begin, reached, next_row;
    size_t groups_left;
    enum { QN_PQ_SIGNED_ORDER, QN_PQ_TYPED_ORDER, QN_PQ_UNKNOWN_ORDER } order; /* of bounds */
    bool misorders_decimals;
    qn_pq_stretch stretch;
    qn_wire chunks;
} qn_pq_footer;

quern_status qn_pq_footer_open(qn_pq_footer *footer, qn_input_file file, qn_budget *budget,
                               quern_error *err);
/* `needs` has a set of qn_pq_need for each leaf. The group lasts until the next call. */
quern_status qn_pq_footer_next_group(qn_pq_footer *footer, const qn_pq_schema *schema,
                                     const uint8_t *needs, qn_pq_group *group, quern_error *err);
void qn_pq_footer_release(qn_pq_footer *footer);

#endif
