/* sample.h: a bounded sample of keys, weighted by the bytes of their pairs, and the ranges it
 * suggests.
 *
 * One key is taken for every `stride` bytes. When the sample is full, half of it goes and the
 * stride doubles. A map attempt samples what it writes, and the master samples those samples. The
 * same keys in the same order give the same sample, which a resumed job relies on. */
#ifndef QN_SAMPLE_H
#define QN_SAMPLE_H

#include "base/wire.h"

enum { QN_FIRST_STRIDE = 8 };
/* The most memory that a sample takes for each key of its limit, also while it is sorted. */
enum { QN_SAMPLE_KEY_COST = 112 };

typedef struct qn_sample {
    int64_t credit; /* bytes to pass before the next key is taken */
    uint64_t stride, random;
    size_t count, limit_count;
    qn_wire keys;
} qn_sample;

/* The keys take at most 64 bytes each on average. */
void qn_sample_init(qn_sample *sample, size_t limit_count);
void qn_sample_release(qn_sample *sample);

void qn_sample_take(qn_sample *sample, quern_bytes key);

/* Returns whether the key was taken. */
static inline bool qn_sample_add(qn_sample *sample, quern_bytes key, size_t weight)
{
    sample->credit -= (int64_t)weight;
    if (QN_LIKELY(sample->credit >= 0))
        return false;
    qn_sample_take(sample, key);
    return true;
}

/* Passes over keys of this weight in all, unless one of them would be taken. */
static inline bool qn_sample_skip(qn_sample *sample, size_t weight)
{
    bool skips = sample->credit >= (int64_t)weight;
    if (skips)
        sample->credit -= (int64_t)weight;
    return skips;
}

void qn_sample_save(const qn_sample *sample, qn_wire *out);
void qn_sample_add_saved(qn_sample *sample, quern_bytes saved);

/* Its `count` keys in order, in an array for the caller to free; or NULL, without memory. */
quern_bytes *qn_sample_sorted(const qn_sample *sample);

/* Fills `bounds` with `ranges` - 1 ascending keys, borrowed from the sample, that cut it into
 * ranges with about these `weights`, which add up to 1. Bounds repeat where there are too few
 * distinct keys. */
quern_status qn_sample_bounds(const qn_sample *sample, size_t ranges, const double *weights,
                              quern_bytes *bounds, quern_error *err);

#endif
