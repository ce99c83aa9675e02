/* footer_writer.h: writes the footer of a Parquet file. The numbers in its source are those of the
 * fields in the specification's parquet.thrift. */
#ifndef QN_PARQUET_FOOTER_WRITER_H
#define QN_PARQUET_FOOTER_WRITER_H

#include "records/parquet_writer/columns.h"

/* Start from {0}. */
typedef struct qn_pq_footer_writer {
    qn_wire groups;
    size_t group_count;
    uint64_t row_count, data_bytes;
} qn_pq_footer_writer;

/* Notes the row group that follows those before it. `facts` has an entry for each leaf. */
void qn_pq_footer_add_group(qn_pq_footer_writer *footer, const qn_pq_columns *columns,
                            const qn_pq_chunk_facts *facts, size_t row_count);
/* Writes all that follows the last row group, and makes the footer empty for another file. */
quern_status qn_pq_footer_finish(qn_pq_footer_writer *footer, const qn_pq_columns *columns,
                                 qn_writer *out, quern_error *err);
void qn_pq_footer_writer_release(qn_pq_footer_writer *footer);

#endif
