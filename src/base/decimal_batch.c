/* Parses many numbers at once, with vector instructions. qn_decimal_parse defines the result.
 *
 * Numbers of up to 8 bytes go four at a time, by the steps of qn_decimal_parse_short. A number of
 * up to 16 bytes has a vector to itself. */
#include "base/decimal.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define VECTORS AVX2

/* A comparison of two of these gives all ones, which is -1, where it holds. */
typedef int64_t four_words __attribute__((vector_size(32)));
typedef unsigned char lane_bytes __attribute__((vector_size(32)));

/* Eight digit values in each word, the first in the lowest byte. */
static inline AVX2 four_words join_digits(four_words digits)
{
    __m256i pairs = _mm256_maddubs_epi16((__m256i)digits, _mm256_set1_epi16(1 << 8 | 10));
    __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    return (four_words)(_mm256_mul_epu32(fours, _mm256_set1_epi64x(10000)) +
                        _mm256_srli_epi64(fours, 32));
}

/* Returns false, having stored nothing, unless all four are short. */
static inline AVX2 bool parse_four(const quern_bytes *texts, unsigned char point,
                                   int64_t *all_digits, int8_t *all_scales)
{
    const int64_t each_byte = 0x0101010101010101;
    four_words words = {(int64_t)qn_load64(texts[0].data), (int64_t)qn_load64(texts[1].data),
                        (int64_t)qn_load64(texts[2].data), (int64_t)qn_load64(texts[3].data)};
    four_words sizes = {(int64_t)texts[0].size, (int64_t)texts[1].size, (int64_t)texts[2].size,
                        (int64_t)texts[3].size};
    four_words negative = (words & 0xff) == '-';
    words = (words ^ each_byte * '0') & ~(negative & 0xff);
    words = (four_words)_mm256_sllv_epi64((__m256i)words, (__m256i)(64 - (sizes << 3)));

    four_words points = (four_words)((lane_bytes)words == (unsigned char)(point ^ '0'));
    four_words others = (four_words)((lane_bytes)words > 9);
    four_words has_point = points != 0, before = (points & each_byte) + has_point;
    four_words faults = (points ^ others) | (points & before & each_byte) | (sizes > 8) |
                        (sizes + negative + has_point < 1);
    if (!_mm256_testz_si256((__m256i)faults, (__m256i)faults))
        return false;

    four_words after = ~(before | points);
    four_words digits =
        (join_digits((words & before) << 8 | (words & after)) ^ negative) - negative;
    four_words scales = (four_words)_mm256_sad_epu8((__m256i)(after & has_point & each_byte),
                                                    _mm256_setzero_si256());
    memcpy(all_digits, &digits, sizeof digits);
    __m128i halves = _mm_or_si128(_mm256_castsi256_si128((__m256i)scales),
                                  _mm_slli_epi64(_mm256_extracti128_si256((__m256i)scales, 1), 16));
    qn_store32(all_scales, (uint32_t)(halves[0] | halves[1] << 8));
    return true;
}

static AVX2 size_t parse_in_fours(const quern_bytes *texts, size_t first, size_t end,
                                  unsigned char point, quern_numbers *numbers)
{
    while (first + 4 <= end &&
           parse_four(texts + first, point, numbers->digits + first, numbers->scales + first))
        first += 4;
    return first;
}

/* A negative place gives 0. */
static inline AVX2 qn_lane pick(qn_lane bytes, qn_lane places)
{
    return (qn_lane)_mm_shuffle_epi8((__m128i)bytes, (__m128i)places);
}

static inline AVX2 int64_t join_sixteen(qn_lane digits)
{
    __m128i pairs = _mm_maddubs_epi16((__m128i)digits, _mm_set1_epi16(1 << 8 | 10));
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    __m128i eights =
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000));
    int64_t both = _mm_cvtsi128_si64(eights);
    return (both & UINT32_MAX) * 100000000 + (both >> 32);
}
#elif defined(QN_NEON)
#define VECTORS

static inline qn_lane pick(qn_lane bytes, qn_lane places)
{
    return (qn_lane)vqtbl1q_u8((uint8x16_t)bytes, (uint8x16_t)places);
}

static inline int64_t join_sixteen(qn_lane digits)
{
    uint8x16_t tens = vreinterpretq_u8_u16(vdupq_n_u16(1 << 8 | 10));
    uint16x8_t hundreds = vreinterpretq_u16_u32(vdupq_n_u32(1 << 16 | 100));
    uint32x4_t myriads = vreinterpretq_u32_u64(vdupq_n_u64((uint64_t)1 << 32 | 10000));
    uint16x8_t pairs = vpaddlq_u8(vmulq_u8((uint8x16_t)digits, tens));
    uint32x4_t fours = vpaddlq_u16(vmulq_u16(pairs, hundreds));
    uint64x2_t eights = vpaddlq_u32(vmulq_u32(fours, myriads));
    return (int64_t)(vgetq_lane_u64(eights, 0) * 100000000 + vgetq_lane_u64(eights, 1));
}
#endif

#ifdef VECTORS
/* Takes up to 16 bytes of digits, a point and a minus sign, and reads exactly 16. */
static inline VECTORS bool parse_sixteen(quern_bytes text, unsigned char point,
                                         quern_numbers *numbers, size_t index)
{
    const qn_lane ascending = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (text.size - 1 >= 16)
        return false;
    qn_lane bytes;
    memcpy(&bytes, text.data, sizeof bytes);
    qn_lane digits = bytes ^ '0', others = (qn_lane)(digits > 9);
    unsigned size = (unsigned)text.size, used = (1U << size) - 1, negative = *text.data == '-';
    unsigned points = qn_lane_bits(bytes == point) & used, has_point = points != 0;
    if ((qn_lane_bits(digits > 9) & used) != (points | negative) || (points & (points - 1)) ||
        size == negative + has_point)
        return false;

    /* The digits move to the end, and those before the point close its gap. */
    int scale = (int)size - 1 - __builtin_ctz(points | 1U << (size - 1));
    qn_lane is_before = (qn_lane)(ascending < (unsigned char)(16 - scale));
    qn_lane places =
        ascending + (unsigned char)(size - 16) - (is_before & (unsigned char)has_point);
    int64_t value = join_sixteen(pick(digits & ~others, places));
    numbers->digits[index] = (value ^ -(int64_t)negative) + negative;
    numbers->scales[index] = (int8_t)scale;
    return true;
}

static VECTORS size_t parse_in_sixteens(const quern_bytes *texts, size_t first, size_t end,
                                        unsigned char point, quern_numbers *numbers)
{
    while (first < end && parse_sixteen(texts[first], point, numbers, first))
        first++;
    return first;
}
#endif

/* Returns the index of the first text that the vector kernels do not take. */
static size_t parse_with_vectors(const quern_bytes *texts, size_t first, size_t end,
                                 unsigned char point, quern_numbers *numbers)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2"))
        return first;
    first = parse_in_fours(texts, first, end, point, numbers);
#endif
#ifdef VECTORS
    return parse_in_sixteens(texts, first, end, point, numbers);
#else
    (void)texts, (void)end, (void)point, (void)numbers;
    return first;
#endif
}

size_t qn_decimal_parse_batch(const quern_bytes *texts, size_t first, size_t end,
                              qn_number_style style, quern_numbers *numbers)
{
    unsigned char point = style == QN_DECIMAL_COMMA ? ',' : '.';
    for (quern_number number;; first++) {
        first = parse_with_vectors(texts, first, end, point, numbers);
        if (first == end || qn_decimal_parse(texts[first], style, &number) != QN_NUMBER ||
            number.wide.size)
            return first;
        numbers->digits[first] = number.digits;
        numbers->scales[first] = (int8_t)number.scale;
    }
}
