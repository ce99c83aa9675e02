#include "base/hash_avx2.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t qn_hash_avx2(quern_bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

void qn_hasher_add_avx2(qn_hasher *hasher, quern_bytes bytes)
{
    XXH3_64bits_update((XXH3_state_t *)(void *)hasher, bytes.data, bytes.size);
}
