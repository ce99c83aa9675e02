/* shredder.h: takes the cells of one column apart, into the values and levels of its leaves.
 *
 * A nested cell is JSON, as the reader gives it. */
#ifndef QN_PARQUET_SHREDDER_H
#define QN_PARQUET_SHREDDER_H

#include "records/json/json.h"
#include "records/parquet/schema.h"
#include "records/parquet_writer/chunk_writer.h"

/* Start from the first four members. */
typedef struct qn_pq_shredder {
    qn_pq_workspace *workspace;
    const qn_pq_node *column;   /* of a type from column_type.h */
    qn_pq_chunk_writer *chunks; /* one for each leaf; or NULL, only to learn whether cells fit */
    bool refuses_rounding;      /* for copies of floats; a mean takes the nearest */

    /* After a cell has not fitted: which part of it, and where that had to go. */
    quern_value misfit;
    const qn_pq_node *misfit_node;

    qn_json json;
    qn_region quoted;
    qn_region seen; /* a flag for each node, on whether its struct has had that member */
} qn_pq_shredder;

/* Adds one row's cell, which has slack after it. Returns false if the type cannot hold it, or if
 * the workspace has failed. */
bool qn_pq_shred(qn_pq_shredder *shredder, const quern_value *cell);
void qn_pq_shredder_release(qn_pq_shredder *shredder);

#endif
