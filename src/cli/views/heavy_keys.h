/* heavy_keys.h: a job's most emitted keys, summed from those of each map task in fixed memory. */
#ifndef QN_HEAVY_KEYS_H
#define QN_HEAVY_KEYS_H

#include "base/error.h"

enum { QN_HEAVY_KEY_COUNT = 2048 };

typedef struct qn_heavy_key {
    uint64_t hash, pair_count;
    unsigned link, size;
    char text[128];
} qn_heavy_key;

/* Start from {0}. */
typedef struct qn_heavy_keys {
    qn_heavy_key items[QN_HEAVY_KEY_COUNT];
} qn_heavy_keys;

void qn_heavy_keys_note(qn_heavy_keys *keys, const quern_event *event);
/* The link's next lighter key, or NULL. `previous` is NULL for the heaviest. */
const qn_heavy_key *qn_next_heavy_key(const qn_heavy_keys *keys, unsigned link,
                                      const qn_heavy_key *previous);

#endif
