/* hash.h: checksums and digests. Both are XXH3, whose results are the same on every machine. */
#ifndef QN_HASH_H
#define QN_HASH_H

#include <quern.h>

uint64_t qn_hash(quern_bytes bytes, uint64_t seed);

/* qn_hash, with seed 0, of bytes that come in parts. */
typedef struct qn_hasher {
    _Alignas(64) unsigned char state[576];
} qn_hasher;

void qn_hasher_init(qn_hasher *hasher);
void qn_hasher_add(qn_hasher *hasher, quern_bytes bytes);
uint64_t qn_hasher_result(const qn_hasher *hasher);

typedef struct qn_digest {
    uint64_t low, high;
} qn_digest;

/* The digest of what `before` stands for, followed by `bytes`. Start from {0}. */
qn_digest qn_digest_add(qn_digest before, quern_bytes bytes);

static inline bool qn_digest_equal(qn_digest a, qn_digest b)
{
    return a.low == b.low && a.high == b.high;
}

/* A number that nobody can foresee. */
uint64_t qn_random(void);

#endif
