/* row_reader.h: feeds the rows of a Parquet row group to a job.
 *
 * A row's offset is its number in the file. A job that has `map_vectors` gets whole batches, and
 * only what it asks for is turned into text. */
#ifndef QN_PARQUET_ROW_READER_H
#define QN_PARQUET_ROW_READER_H

#include "records/parquet/cells.h"

/* Start from `reading`, the regions' budgets, and cells that are open. */
typedef struct qn_pq_rows {
    qn_vectors vectors;
    qn_pq_cells cells;
    const qn_reading *reading;
    qn_feed *feed;
    _Atomic uint64_t *done_bytes;

    qn_region chunks;    /* of the row group, for each leaf */
    qn_region record;    /* for a job that reads more than fields */
    qn_region exploded;  /* a tree's text, with one item in the place of the list */
    qn_region constants; /* a batch for each field that is the same in every row */
} qn_pq_rows;

/* Returns QUERN_OK also when the feed has closed. */
quern_status qn_pq_read_group(qn_pq_rows *rows, const qn_pq_group *group, quern_error *err);
void qn_pq_rows_release(qn_pq_rows *rows);

#endif
