/* extremes.h: the least and the greatest value of a column chunk, by which readers skip it. */
#ifndef QN_PARQUET_EXTREMES_H
#define QN_PARQUET_EXTREMES_H

#include "records/parquet/metadata.h"

enum { QN_PQ_EXTREME_BYTES = 64 };

typedef struct qn_pq_extreme {
    uint64_t rank; /* orders values as far as their first 8 bytes can */
    size_t size;   /* above QN_PQ_EXTREME_BYTES if the value is longer than that */
    char bytes[QN_PQ_EXTREME_BYTES + 1];
} qn_pq_extreme;

typedef struct qn_pq_extremes {
    enum {
        QN_PQ_NO_ORDER, /* the type has none, or the chunk holds a NaN */
        QN_PQ_BY_SIGNED,
        QN_PQ_BY_UNSIGNED,
        QN_PQ_BY_FLOATS,
        QN_PQ_BY_BYTES,
        QN_PQ_BY_SIGNED_BYTES,
    } order;
    bool are_known;
    qn_pq_extreme least, greatest;
    bool is_least_exact, is_greatest_exact; /* once finished */
} qn_pq_extremes;

void qn_pq_extremes_init(qn_pq_extremes *extremes, const qn_pq_element *leaf);
/* `value` is in the plain encoding, without a length, and 8 bytes can be read from its start. */
void qn_pq_extremes_add(qn_pq_extremes *extremes, quern_bytes value);
/* Makes the bounds what the footer may say, or clears `are_known`. */
void qn_pq_extremes_finish(qn_pq_extremes *extremes, const qn_pq_element *leaf);

#endif
