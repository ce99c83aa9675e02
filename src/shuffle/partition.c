#include "shuffle/partition.h"

#include "base/hash.h"

static quern_status init_buckets(qn_partitioner *partitioner, const quern_options *options,
                                 quern_bytes map_text, quern_error *err)
{
    qn_bucket_map *map = &partitioner->buckets;
    if (!options->bucket_map && !options->partitions)
        return qn_error(err, QUERN_USAGE,
                        "--partitioner buckets needs --bucket-map FILE or --partitions N");
    if (!options->bucket_map)
        return qn_bucket_map_make(map, QN_USUAL_BUCKETS, options->partitions, err);
    QN_TRY(qn_bucket_map_parse(map, options->bucket_map, map_text, err));
    if (options->partitions && options->partitions != map->part_count)
        return qn_error(err, QUERN_USAGE,
                        "%s has %zu parts; `quern buckets --partitions %zu` rebalances it",
                        options->bucket_map, map->part_count, options->partitions);
    partitioner->count = map->part_count;
    return QUERN_OK;
}

quern_status qn_partitioner_init(qn_partitioner *partitioner, const quern_options *options,
                                 quern_bytes map_text, quern_error *err)
{
    static const char *const names[] = {"range", "mod", "consistent", "buckets"};
    const char *name = options->partitioner;
    qn_partitioner_kind kind = name || !options->bucket_map ? QN_BY_RANGE : QN_BY_BUCKETS;
    while (name && kind < QN_BY_BUCKETS && strcmp(name, names[kind]) != 0)
        kind++;
    *partitioner = (qn_partitioner){kind, .count = options->partitions};
    if (name && strcmp(name, names[kind]) != 0)
        return qn_error(err, QUERN_USAGE,
                        "--partitioner %s: choose range, mod, consistent or buckets", name);
    if (options->bucket_map && kind != QN_BY_BUCKETS)
        return qn_error(err, QUERN_USAGE, "--bucket-map is only for --partitioner buckets");
    return kind == QN_BY_BUCKETS ? init_buckets(partitioner, options, map_text, err) : QUERN_OK;
}

void qn_partitioner_release(qn_partitioner *partitioner)
{
    qn_bucket_map_release(&partitioner->buckets);
}

/* Lamping and Veach's jump hash. As parts are added one by one, a key moves to part n with chance
 * 1/(n + 1); this draws the next part that it moves to, until that is one too many. */
static size_t jump(uint64_t hash, size_t count)
{
    uint64_t part = 0;
    for (uint64_t next = 0; next < count;) {
        part = next;
        hash = hash * 2862933555777941757U + 1;
        next = ((part + 1) << 31) / ((hash >> 33) + 1);
    }
    return part;
}

size_t qn_partition_of(const qn_partitioner *partitioner, quern_bytes key)
{
    uint64_t hash = qn_hash(key, 0);
    if (partitioner->kind == QN_BY_BUCKETS)
        return partitioner->buckets.part_of[hash % partitioner->buckets.bucket_count];
    return partitioner->kind == QN_BY_MOD ? hash % partitioner->count
                                          : jump(hash, partitioner->count);
}
