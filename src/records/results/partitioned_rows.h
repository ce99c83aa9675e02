/* partitioned_rows.h: results for --partition-by, which go to folders named NAME=VALUE.
 *
 * The job writes each row as a pair: the folder's path, and the other cells in the output's format.
 * A further link of the chain (task/attempt/partition_link.h) brings each folder's rows together,
 * and writes them as stretches, which the master's partitioning target takes apart:
 *
 *     stretch = 2 * size + 1 if it is a folder's path (4 bytes), bytes */
#ifndef QN_PARTITIONED_ROWS_H
#define QN_PARTITIONED_ROWS_H

#include "records/results/rows.h"

enum { QN_STRETCH_HEAD_BYTES = 4, QN_MAX_PARTITION_FIELDS = 16 };

typedef struct qn_partitioning {
    qn_row_style files; /* without the fields' columns */
    size_t field_count;
    const char *names[QN_MAX_PARTITION_FIELDS];
    size_t columns[QN_MAX_PARTITION_FIELDS]; /* QUERN_NO_COLUMN for a member of a whole object */
} qn_partitioning;

/* Both write such pairs, for a style that has a `partitioning`. The first makes a pair file of
 * them. The second is for the last link, whose pieces have no start or end of their own. */
extern const qn_row_format qn_partitioned_pairs, qn_partitioned_stretches;

/* The style of what the user finds in the output's files. */
static inline const qn_row_style *qn_style_of_files(const qn_row_style *style)
{
    return style->partitioning ? &style->partitioning->files : style;
}

#endif
