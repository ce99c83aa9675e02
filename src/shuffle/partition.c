#include "shuffle/partition.h"

#include "base/hash.h"

quern_status qn_partitioner_init(qn_partitioner *partitioner, const quern_options *options,
                                 quern_error *err)
{
    static const char *const names[] = {"range", "mod", "consistent"};
    const char *name = options->partitioner ? options->partitioner : "range";
    for (size_t kind = 0; kind < QN_COUNT_OF(names); kind++) {
        if (strcmp(name, names[kind]) == 0) {
            *partitioner = (qn_partitioner){(qn_partitioner_kind)kind, options->partitions};
            return QUERN_OK;
        }
    }
    return qn_error(err, QUERN_USAGE, "--partitioner %s: choose range, mod or consistent", name);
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
    return partitioner->kind == QN_BY_MOD ? hash % partitioner->count
                                          : jump(hash, partitioner->count);
}
