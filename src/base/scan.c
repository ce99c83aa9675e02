#include "base/scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

const unsigned char qn_head_masks[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                         255, 255, 255, 255, 255, 255, 255, 255};

enum { EDGE_STEPS = 22, LIST_STEPS = 8, SAMPLED_BLOCKS = 6 };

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

/* Makes a scanner from NAME_byte64 and NAME_space64, which each read exactly 64 bytes, and a
 * function that does what list_bits does. */
#define DEFINE_SCANNER(name, target, lister)                                                       \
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
            count += lister(edges + count, spaces ^ (spaces << 1 | before), 64 * i, EDGE_STEPS);   \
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
    QN_INLINE target size_t name##_list_in(const char *text, size_t blocks, char byte,             \
                                           uint16_t *places, int steps)                            \
    {                                                                                              \
        size_t count = 0;                                                                          \
        for (size_t at = 0; at < 64 * blocks; at += 64)                                            \
            count += lister(places + count, name##_byte64(text + at, byte), at, steps);            \
        return count;                                                                              \
    }                                                                                              \
    static target size_t name##_list(const char *text, size_t blocks, char byte, uint16_t *places) \
    {                                                                                              \
        size_t most = 0;                                                                           \
        for (size_t i = 0; i < qn_min(blocks, SAMPLED_BLOCKS); i++)                                \
            most = qn_max(most, name##_count(text + 64 * i, 1, byte));                             \
        return most <= 2   ? name##_list_in(text, blocks, byte, places, 2)                         \
               : most <= 3 ? name##_list_in(text, blocks, byte, places, 3)                         \
               : most <= 6 ? name##_list_in(text, blocks, byte, places, 6)                         \
                           : name##_list_in(text, blocks, byte, places, LIST_STEPS);               \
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

DEFINE_SCANNER(plain, , list_bits);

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

DEFINE_SCANNER(sse2, , list_bits);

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
static inline __m128i spaces_by_low_bits(void)
{
    return _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0);
}

static inline AVX2 uint64_t avx2_space64(const char *block)
{
    const __m256i by_low_bits = _mm256_broadcastsi128_si256(spaces_by_low_bits());
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 32) {
        __m256i lane = _mm256_loadu_si256((const void *)(block + i));
        __m256i hits = _mm256_cmpeq_epi8(lane, _mm256_shuffle_epi8(by_low_bits, lane));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(hits) << i;
    }
    return bits;
}

/* For each value of a byte, the places of its set bits, one in each byte from the lowest up. */
#define PLACE(n, bit)                                                                              \
    ((uint64_t)((n) >> (bit)&1) * (bit) << 8 * __builtin_popcount((n) % (1 << (bit))))
#define PLACES_1(n)                                                                                \
    (PLACE(n, 1) | PLACE(n, 2) | PLACE(n, 3) | PLACE(n, 4) | PLACE(n, 5) | PLACE(n, 6) |           \
     PLACE(n, 7))
#define PLACES_4(n) PLACES_1(n), PLACES_1((n) + 1), PLACES_1((n) + 2), PLACES_1((n) + 3)
#define PLACES_16(n) PLACES_4(n), PLACES_4((n) + 4), PLACES_4((n) + 8), PLACES_4((n) + 12)
#define PLACES_64(n) PLACES_16(n), PLACES_16((n) + 16), PLACES_16((n) + 32), PLACES_16((n) + 48)
static const uint64_t places_of_bits[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128),
                                             PLACES_64(192)};

/* Eight bits at a step, however many of them are set. Few bits are quicker one by one. */
static inline AVX2 size_t look_up_bits(uint16_t *out, uint64_t bits, size_t base, int steps)
{
    if (steps < LIST_STEPS)
        return list_bits(out, bits, base, steps);
    __m128i bases = _mm_set1_epi16((short)base);
    size_t count = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++, bits >>= 8) {
        __m128i places = _mm_cvtepu8_epi16(_mm_cvtsi64_si128((int64_t)places_of_bits[bits & 0xff]));
        _mm_storeu_si128((void *)(out + count), _mm_add_epi16(places, bases));
        count += (size_t)__builtin_popcountll(bits & 0xff);
        bases = _mm_add_epi16(bases, _mm_set1_epi16(8));
    }
    return count;
}

DEFINE_SCANNER(avx2, AVX2, look_up_bits);

#define AVX512 __attribute__((target("avx512bw,avx512vbmi2,popcnt,bmi")))

static inline AVX512 uint64_t avx512_byte64(const char *block, char byte)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(byte));
}

static inline AVX512 uint64_t avx512_space64(const char *block)
{
    __m512i bytes = _mm512_loadu_si512(block);
    __m512i by_low_bits = _mm512_broadcast_i32x4(spaces_by_low_bits());
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_shuffle_epi8(by_low_bits, bytes));
}

/* One instruction packs the places of all the set bits together. */
static inline AVX512 size_t compress_bits(uint16_t *out, uint64_t bits, size_t base, int steps)
{
    (void)steps;
    const __m512i ascending = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    __m512i places = _mm512_maskz_compress_epi8(bits, ascending);
    __m512i bases = _mm512_set1_epi16((short)base);
    size_t count = (size_t)__builtin_popcountll(bits);
    __m512i first = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(places));
    _mm512_storeu_si512(out, _mm512_add_epi16(first, bases));
    if (QN_UNLIKELY(count > 32)) {
        __m512i second = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(places, 1));
        _mm512_storeu_si512(out + 32, _mm512_add_epi16(second, bases));
    }
    return count;
}

DEFINE_SCANNER(avx512, AVX512, compress_bits);

const qn_scanner *const *qn_scanners(void)
{
    static const qn_scanner *const old[] = {&plain, &sse2, NULL};
    static const qn_scanner *const recent[] = {&plain, &sse2, &avx2, NULL};
    static const qn_scanner *const newest[] = {&plain, &sse2, &avx2, &avx512, NULL};
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi"))
        return old;
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2") ? newest
                                                                                       : recent;
}
#elif defined(QN_NEON)
static inline uint64_t neon_bits64(uint8x16x4_t hits)
{
    for (int i = 0; i < 4; i++)
        hits.val[i] = qn_neon_position_bits(hits.val[i]);
    uint8x16_t fours =
        vpaddq_u8(vpaddq_u8(hits.val[0], hits.val[1]), vpaddq_u8(hits.val[2], hits.val[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}

static inline uint64_t neon_byte64(const char *block, char byte)
{
    uint8x16x4_t lanes = vld1q_u8_x4((const uint8_t *)block);
    for (int i = 0; i < 4; i++)
        lanes.val[i] = vceqq_u8(lanes.val[i], vdupq_n_u8((uint8_t)byte));
    return neon_bits64(lanes);
}

static inline uint8x16_t neon_spaces(uint8x16_t lane)
{
    uint8x16_t control = vcleq_u8(vsubq_u8(lane, vdupq_n_u8('\t')), vdupq_n_u8('\r' - '\t'));
    return vorrq_u8(control, vceqq_u8(lane, vdupq_n_u8(' ')));
}

static inline uint64_t neon_space64(const char *block)
{
    uint8x16x4_t lanes = vld1q_u8_x4((const uint8_t *)block);
    for (int i = 0; i < 4; i++)
        lanes.val[i] = neon_spaces(lanes.val[i]);
    return neon_bits64(lanes);
}

DEFINE_SCANNER(neon, , list_bits);

const qn_scanner *const *qn_scanners(void)
{
    static const qn_scanner *const all[] = {&plain, &neon, NULL};
    return all;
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
