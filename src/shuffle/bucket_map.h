/* bucket_map.h: which part each virtual bucket lies in, and that as a text file
 * (docs/file-formats.md).
 *
 * A key's bucket never changes, so data is moved between parts a whole bucket at a time. */
#ifndef QN_BUCKET_MAP_H
#define QN_BUCKET_MAP_H

#include "base/wire.h"

enum { QN_USUAL_BUCKETS = 1024, QN_MAX_BUCKETS = 1 << 20, QN_MAX_PARTITIONS = 65536 };

/* Start from {0}. Release it after a failure too. */
typedef struct qn_bucket_map {
    size_t bucket_count, part_count;
    uint32_t *part_of;
} qn_bucket_map;

/* Gives each part a run of buckets, as evenly as can be. */
quern_status qn_bucket_map_make(qn_bucket_map *map, size_t bucket_count, size_t part_count,
                                quern_error *err);
/* The even map for `part_count` parts that differs from `old` in the fewest buckets. */
quern_status qn_bucket_map_rebalance(qn_bucket_map *map, const qn_bucket_map *old,
                                     size_t part_count, quern_error *err);
void qn_bucket_map_release(qn_bucket_map *map);

/* Messages start with `name` and the line. */
quern_status qn_bucket_map_parse(qn_bucket_map *map, const char *name, quern_bytes text,
                                 quern_error *err);
/* Comments mark the buckets that lie elsewhere in `old`, which may be NULL. */
void qn_bucket_map_print(const qn_bucket_map *map, const qn_bucket_map *old, qn_wire *text);

#endif
