#include "base/scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

const unsigned char qn_head_masks[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                         255, 255, 255, 255, 255, 255, 255, 255};

enum { EDGE_STEPS = 22 };

/* Stores the positions of the set bits, and some rubbish after them: a fixed number of steps serves
 * nearly every block of text, so the loop's branch is foreseen. */
QN_INLINE size_t list_bits(uint16_t *out, uint64_t bits, size_t base, int steps)
{
    size_t count = (size_t)__builtin_popcountll(bits);
    do {
#pragma GCC unroll 22
        for (int i = 0; i < steps; i++, bits &= bits - 1)
            *out++ = (uint16_t)(base + (size_t)__builtin_ctzll(bits | (uint64_t)1 << 63));
    } while (bits);
    return count;
}

/* Makes a scanner from NAME_byte64 and NAME_space64, which each read exactly 64 bytes. */
#define DEFINE_SCANNER(name, target)                                                               \
    static target void name##_byte(const char *text, size_t blocks, char byte, uint64_t *bits)     \
    {                                                                                              \
        for (size_t i = 0; i < blocks; i++)                                                        \
            bits[i] = name##_byte64(text + 64 * i, byte);                                          \
    }                                                                                              \
    static target size_t name##_edges(const char *text, size_t blocks, size_t enough,              \
                                      uint16_t *edges)                                             \
    {                                                                                              \
        size_t count = 0;                                                                          \
        for (uint64_t i = 0, before = 1; i < blocks && count < enough; i++) {                      \
            uint64_t spaces = name##_space64(text + 64 * i);                                       \
            count +=                                                                               \
                list_bits(edges + count, spaces ^ (spaces << 1 | before), 64 * i, EDGE_STEPS);     \
            before = spaces >> 63;                                                                 \
        }                                                                                          \
        return count;                                                                              \
    }                                                                                              \
    static target size_t name##_count(const char *text, size_t blocks, char byte)                  \
    {                                                                                              \
        size_t count = 0;                                                                          \
        for (size_t i = 0; i < blocks; i++)                                                        \
            count += (size_t)__builtin_popcountll(name##_byte64(text + 64 * i, byte));             \
        return count;                                                                              \
    }                                                                                              \
    static target size_t name##_list(const char *text, size_t blocks, char byte, uint16_t *places) \
    {                                                                                              \
        size_t count = 0;                                                                          \
        for (size_t i = 0; i < blocks; i++)                                                        \
            count += list_bits(places + count, name##_byte64(text + 64 * i, byte), 64 * i,         \
                               QN_LIST_SLACK);                                                     \
        return count;                                                                              \
    }                                                                                              \
    static const qn_scanner name = {#name, name##_byte, name##_edges, name##_count, name##_list}

static inline uint64_t plain_byte64(const char *block, char byte)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++)
        bits |= (uint64_t)(block[i] == byte) << i;
    return bits;
}

static inline uint64_t plain_space64(const char *block)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++)
        bits |= (uint64_t)qn_is_space(block[i]) << i;
    return bits;
}

DEFINE_SCANNER(plain, );

#ifdef __x86_64__
static inline uint64_t sse2_byte64(const char *block, char byte)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 16) {
        __m128i lane = _mm_loadu_si128((const void *)(block + i));
        bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(lane, _mm_set1_epi8(byte))) << i;
    }
    return bits;
}

static inline uint64_t sse2_space64(const char *block)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 16)
        bits |= (uint64_t)qn_space16(block + i) << i;
    return bits;
}

DEFINE_SCANNER(sse2, );

#define AVX2 __attribute__((target("avx2,popcnt,bmi")))

static inline AVX2 uint64_t avx2_byte64(const char *block, char byte)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 32) {
        __m256i lane = _mm256_loadu_si256((const void *)(block + i));
        __m256i hits = _mm256_cmpeq_epi8(lane, _mm256_set1_epi8(byte));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(hits) << i;
    }
    return bits;
}

/* The six whitespace bytes differ in their low four bits, which pick the one to compare with. */
static inline AVX2 uint64_t avx2_space64(const char *block)
{
    const __m256i by_low_bits = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0));
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 32) {
        __m256i lane = _mm256_loadu_si256((const void *)(block + i));
        __m256i hits = _mm256_cmpeq_epi8(lane, _mm256_shuffle_epi8(by_low_bits, lane));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(hits) << i;
    }
    return bits;
}

DEFINE_SCANNER(avx2, AVX2);

const qn_scanner *const *qn_scanners(void)
{
    static const qn_scanner *const old[] = {&plain, &sse2, NULL};
    static const qn_scanner *const recent[] = {&plain, &sse2, &avx2, NULL};
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") ? recent : old;
}
#else
const qn_scanner *const *qn_scanners(void)
{
    static const qn_scanner *const any[] = {&plain, NULL};
    return any;
}
#endif

const qn_scanner *qn_scanner_best(void)
{
    const qn_scanner *const *scanner = qn_scanners();
    while (scanner[1])
        scanner++;
    return *scanner;
}

size_t qn_count_byte(quern_bytes text, char byte)
{
    size_t count = qn_scanner_best()->count(text.data, text.size / 64, byte);
    for (size_t i = text.size / 64 * 64; i < text.size; i++)
        count += text.data[i] == byte;
    return count;
}

size_t qn_common_prefix(const char *a, const char *b, size_t most)
{
    size_t shared = 0;
    while (shared + 8 <= most && qn_load64(a + shared) == qn_load64(b + shared))
        shared += 8;
    while (shared < most && a[shared] == b[shared])
        shared++;
    return shared;
}
