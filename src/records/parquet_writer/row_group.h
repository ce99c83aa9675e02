/* row_group.h: gathers the rows of one row group, and surveys or encodes them column by column.
 *
 * The rows are stored as a dataset's are. Where a group ends depends on the rows alone, and not on
 * how their bytes arrive. Call order: start from
 * {.columns = ...}; for each group, fill, then survey or encode, then
 * clear; release. Groups share nothing that changes, so each may be on a thread of its own. */
#ifndef QN_PARQUET_ROW_GROUP_H
#define QN_PARQUET_ROW_GROUP_H

#include "records/parquet_writer/columns.h"

#define QN_PQ_GROUP_BYTES (8 * QN_MIB) /* but for its last row */
#define QN_PQ_GROUP_ROWS (128 * QN_KIB)

typedef struct qn_pq_row_group {
    const qn_pq_columns *columns;
    qn_region rows, places; /* the latter has where each row's next cell is */
    size_t row_count, whole_bytes, size;
    uint64_t rows_before; /* for messages */

    qn_pq_survey *surveys;    /* of each column, over all groups so far */
    qn_pq_chunk_facts *facts; /* of each leaf, in the last group */

    qn_pq_workspace workspace;
    qn_pq_chunk_writer *chunks;
    size_t chunk_capacity, fact_capacity, survey_capacity;
} qn_pq_row_group;

static inline bool qn_pq_group_is_full(const qn_pq_row_group *group)
{
    return group->row_count == QN_PQ_GROUP_ROWS || group->whole_bytes >= QN_PQ_GROUP_BYTES;
}

/* Takes from the front of `bytes` until they end or the group is full. */
quern_status qn_pq_group_fill(qn_pq_row_group *group, quern_bytes *bytes, quern_error *err);
quern_status qn_pq_group_survey(qn_pq_row_group *group, quern_error *err);
quern_status qn_pq_group_encode(qn_pq_row_group *group, qn_writer *out, quern_error *err);
void qn_pq_group_clear(qn_pq_row_group *group);
void qn_pq_group_release(qn_pq_row_group *group);

#endif
