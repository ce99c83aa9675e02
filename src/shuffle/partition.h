/* partition.h: which part a key belongs to, under the partitioners that hash.
 *
 * Users store data by these functions, so their results may never change (docs/partitioners.md).
 * The part's number goes in front of the key, after which the engine sorts and cuts ranges as ever.
 */
#ifndef QN_PARTITION_H
#define QN_PARTITION_H

#include "shuffle/bucket_map.h"

enum { QN_PARTITION_BYTES = 2 };

typedef enum qn_partitioner_kind {
    QN_BY_RANGE,
    QN_BY_MOD,
    QN_BY_CONSISTENT,
    QN_BY_BUCKETS
} qn_partitioner_kind;

typedef struct qn_partitioner {
    qn_partitioner_kind kind;
    size_t count;
    qn_bucket_map buckets;
} qn_partitioner;

/* From the options `partitioner`, `partitions` and `bucket_map`, whose content is `map_text`.
 * Release it after a failure too. */
quern_status qn_partitioner_init(qn_partitioner *partitioner, const quern_options *options,
                                 quern_bytes map_text, quern_error *err);
void qn_partitioner_release(qn_partitioner *partitioner);

/* Not for QN_BY_RANGE, whose bounds are chosen after the map phase. */
size_t qn_partition_of(const qn_partitioner *partitioner, quern_bytes key);

static inline void qn_partition_prefix(char out[QN_PARTITION_BYTES], size_t partition)
{
    out[0] = (char)(partition >> 8);
    out[1] = (char)partition;
}

#endif
