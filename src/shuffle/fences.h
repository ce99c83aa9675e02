/* fences.h: keys that divide all keys into bins, chosen from a sample. A key's bin is the number of
 * fences that are not greater than it.
 *
 * Fences are as round as the sample allows: "m" rather than "lunch". So tasks that have seen
 * different samples of like data choose mostly the same ones, without a word to each other. */
#ifndef QN_FENCES_H
#define QN_FENCES_H

#include "base/error.h"
#include "shuffle/sort.h"

enum { QN_MAX_FENCE_BYTES = UINT8_MAX, QN_FENCE_LANES = 8, QN_FENCE_BATCH = 64 };

/* Start from {0}. */
typedef struct qn_fences {
    quern_bytes *keys; /* ascending */
    size_t count;
    /* Few bins hold keys from the end of the sample, as in sorted input. So the sample says little
     * of the keys that will follow it. */
    bool keys_drift;
    struct qn_fence_level *top;
    struct qn_fence_guide *guide;
} qn_fences;

/* Sorts the sample, whose offsets must ascend, and cuts it into bins. Each has at most `bin_items`
 * of the items and at least a quarter of that, as far as equal keys allow. There must be
 * fewer than 65,536 bins. */
quern_status qn_fences_choose(qn_fences *fences, qn_items sample, size_t bin_items,
                              quern_error *err);
void qn_fences_release(qn_fences *fences);

/* Finds the bins of keys that have slack after them. `count` is a multiple of QN_FENCE_LANES, and
 * at most QN_FENCE_BATCH. */
void qn_fences_find(const qn_fences *fences, const quern_bytes *keys, size_t count, uint32_t *bins);

#endif
