/* hash_avx2.h: two functions of hash.h again, twice as fast, for a CPU that has AVX2. xxHash
 * chooses its vectors when it is compiled, so they have a file to themselves. */
#ifndef QN_HASH_AVX2_H
#define QN_HASH_AVX2_H

#include "base/hash.h"

uint64_t qn_hash_avx2(quern_bytes bytes, uint64_t seed);
void qn_hasher_add_avx2(qn_hasher *hasher, quern_bytes bytes);

#endif
