#include "base/hash.h"

#include "base/bytes.h"
#include "base/hash_avx2.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static bool suits_avx2(quern_bytes bytes)
{
#ifdef __x86_64__
    return bytes.size >= QN_KIB && __builtin_cpu_supports("avx2");
#else
    (void)bytes;
    return false;
#endif
}

uint64_t qn_hash(quern_bytes bytes, uint64_t seed)
{
    if (suits_avx2(bytes))
        return qn_hash_avx2(bytes, seed);
    return XXH3_64bits_withSeed(bytes.size ? bytes.data : "", bytes.size, seed);
}

_Static_assert(sizeof(qn_hasher) >= sizeof(XXH3_state_t), "a hasher holds xxHash's state");

void qn_hasher_init(qn_hasher *hasher)
{
    memset(hasher, 0, sizeof *hasher);
    XXH3_64bits_reset((XXH3_state_t *)(void *)hasher);
}

void qn_hasher_add(qn_hasher *hasher, quern_bytes bytes)
{
    if (suits_avx2(bytes))
        qn_hasher_add_avx2(hasher, bytes);
    else
        XXH3_64bits_update((XXH3_state_t *)(void *)hasher, bytes.size ? bytes.data : "",
                           bytes.size);
}

uint64_t qn_hasher_result(const qn_hasher *hasher)
{
    return XXH3_64bits_digest((const XXH3_state_t *)(const void *)hasher);
}

qn_digest qn_digest_add(qn_digest before, quern_bytes bytes)
{
    XXH128_hash_t added = XXH3_128bits(bytes.size ? bytes.data : "", bytes.size);
    uint64_t words[] = {htole64(before.low), htole64(before.high), htole64(added.low64),
                        htole64(added.high64)};
    XXH128_hash_t both = XXH3_128bits(words, sizeof words);
    return (qn_digest){both.low64, both.high64};
}

uint64_t qn_random(void)
{
    uint64_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}
