/* lanes.h: short strings, read and written as whole vectors, so that no branch depends on a size.
 */
#ifndef QN_LANES_H
#define QN_LANES_H

#include "base/bytes.h"

#ifdef __x86_64__
#include <emmintrin.h>
#elif defined(__AARCH64EL__) && defined(__ARM_NEON)
#include <arm_neon.h>
#define QN_NEON
#endif

/* Whether 16 bytes at `data` lie in one page. If the first can be read, then so can the rest,
 * whoever owns them; a function that relies on it is QN_READS_AHEAD and ignores their values. */
static inline bool qn_can_read16(const char *data)
{
    return ((uintptr_t)data + 16) & (4096 - 16);
}

static inline bool qn_can_read32(const char *data)
{
    return ((uintptr_t)data + 32) & (4096 - 32);
}

#define QN_READS_AHEAD __attribute__((no_sanitize("address", "thread")))

#ifdef QN_NEON
/* NEON has no instruction that takes one bit from each byte. So each byte of a comparison keeps
 * the bit of its own position, and neighbours are added up. */
static inline uint8x16_t qn_neon_position_bits(uint8x16_t hits)
{
    return vandq_u8(hits, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)));
}

static inline unsigned qn_neon_bits16(uint8x16_t hits)
{
    uint8x16_t bits = qn_neon_position_bits(hits);
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

/* Sixteen bytes in a vector register. A comparison of them gives all ones where it holds. */
typedef unsigned char qn_lane __attribute__((vector_size(16)));
typedef signed char qn_lane_hits __attribute__((vector_size(16)));

/* Bit i is set when the comparison holds for byte i. */
static inline unsigned qn_lane_bits(qn_lane_hits hits)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_epi8((__m128i)hits);
#elif defined(QN_NEON)
    return qn_neon_bits16((uint8x16_t)hits);
#else
    unsigned bits = 0;
    for (int i = 0; i < 16; i++)
        bits |= (unsigned)(hits[i] & 1) << i;
    return bits;
#endif
}

/* 16 bytes for which qn_can_read16 holds. */
static inline QN_READS_AHEAD qn_lane qn_read_lane(const char *data)
{
    typedef qn_lane __attribute__((aligned(1), may_alias)) loose_lane;
    return *(const loose_lane *)data;
}

/* The first of `size` bytes. Any bytes of the lane beyond them are rubbish. */
static inline qn_lane qn_lane_at(const char *data, size_t size)
{
    if (QN_LIKELY(size && qn_can_read16(data)))
        return qn_read_lane(data);
    qn_lane lane = {0};
    for (size_t i = 0; i < qn_min(size, sizeof lane); i++)
        lane[i] = (unsigned char)data[i];
    return lane;
}

/* Bit i is set when text[i] is ASCII whitespace. Reads exactly 16 bytes. */
static inline unsigned qn_space16(const char *text)
{
    qn_lane lane = qn_read_lane(text);
    return qn_lane_bits((lane == ' ') | (lane - '\t' <= '\r' - '\t'));
}

/* Up to 16 bytes as two little-endian words, padded with zeros. */
typedef struct qn_head {
    uint64_t low, high;
} qn_head;

/* Bit i is set when byte i is a double quote, is `other`, or is at most `low`. */
static inline unsigned qn_head_specials(qn_head head, char other, char low)
{
    typedef uint64_t two_words __attribute__((vector_size(16)));
    qn_lane lane = (qn_lane)(two_words){htole64(head.low), htole64(head.high)};
    return qn_lane_bits((lane == '"') | (lane == (unsigned char)other) |
                        (lane <= (unsigned char)low));
}

/* The first 16 - i bytes of qn_head_masks + i are all ones. */
extern const unsigned char qn_head_masks[32];

/* Keeps the first `size` bytes, of at most 16, and makes the rest 0. */
static inline qn_lane qn_lane_cut(qn_lane lane, size_t size)
{
    qn_lane mask;
    memcpy(&mask, qn_head_masks + 16 - size, sizeof mask);
    return lane & mask;
}

/* `size` is at most 16. No branch depends on it: short keys have unforeseeable sizes. */
static inline QN_READS_AHEAD qn_head qn_head_of(const char *data, size_t size)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;
    char copy[16];
    if (QN_UNLIKELY(size == 0 || !qn_can_read16(data))) {
        memset(copy, 0, sizeof copy);
        qn_put(copy, qn_bytes(data, size));
        data = copy;
    }
    const loose_word *words = (const void *)data, *mask = (const void *)(qn_head_masks + 16 - size);
    return (qn_head){le64toh(words[0] & mask[0]), le64toh(words[1] & mask[1])};
}

typedef char qn_wide_lane __attribute__((vector_size(32), aligned(1), may_alias));

/* qn_put for what is mostly short, where a call to memcpy would spend longer choosing among its
 * sizes than this does copying. It may scribble on 32 bytes at `to`. */
static inline QN_READS_AHEAD char *qn_put_inline(char *to, quern_bytes from)
{
    if (from.size >= sizeof(qn_wide_lane)) {
        size_t last = from.size - sizeof(qn_wide_lane);
        for (size_t at = 0; at < last; at += sizeof(qn_wide_lane))
            *(qn_wide_lane *)(to + at) = *(const qn_wide_lane *)(from.data + at);
        *(qn_wide_lane *)(to + last) = *(const qn_wide_lane *)(from.data + last);
    } else if (QN_LIKELY(from.size && qn_can_read32(from.data))) {
        *(qn_wide_lane *)to = *(const qn_wide_lane *)from.data;
    } else {
        qn_put(to, from);
    }
    return to + from.size;
}

#endif
