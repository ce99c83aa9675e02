/* pair.h: a key, an order key and a value, and how they are laid out in runs and pair files.
 * docs/file-formats.md describes the layout; pair files are stored data, so it may not change. */
#ifndef QN_PAIR_H
#define QN_PAIR_H

#include "base/bytes.h"

/* Beside the quern_types: the value is a fold's state. */
enum { QN_STATE = 7 };

/* An INT's `value` is a packed number, a STATE's is one for each of its words, and a DOUBLE's is
 * its eight bytes. */
typedef struct qn_pair {
    quern_bytes key, order, value;
    unsigned type;
} qn_pair;

#define QN_MAX_PAIR_BYTES (2 * QN_GIB - QN_MIB)

enum { QN_PACKED_BYTES = 9 };

/* Small magnitudes take few bytes. The first byte's low three bits give the length, so that, unlike
 * with LEB128, no branch depends on it. Needs QN_PACKED_BYTES of room; returns the end. */
static inline char *qn_pack(char *out, int64_t number)
{
    uint64_t zigzag = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
    if (QN_UNLIKELY(zigzag >> 53)) {
        *out = 7;
        qn_store64(out + 1, zigzag);
        return out + 9;
    }
    unsigned extra_bytes = (63 - (unsigned)__builtin_clzll(zigzag << 3 | 1)) / 8;
    qn_store64(out, zigzag << 3 | extra_bytes);
    return out + 1 + extra_bytes;
}

/* Reads up to QN_PACKED_BYTES, whatever the number's length. */
static inline const char *qn_unpack(const char *in, int64_t *number)
{
    uint64_t word = qn_load64(in);
    unsigned extra_bytes = word & 7;
    uint64_t zigzag = (word & ~(uint64_t)0 >> (56 - 8 * extra_bytes)) >> 3;
    if (QN_UNLIKELY(extra_bytes == 7)) {
        zigzag = qn_load64(in + 1);
        extra_bytes = 8;
    }
    *number = (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
    return in + 1 + extra_bytes;
}

static inline quern_bytes qn_pack_state(char *out, const int64_t *state, size_t state_size)
{
    char *end = out;
#pragma GCC unroll 2
    for (size_t i = 0; i < state_size / 8; i++)
        end = qn_pack(end, state[i]);
    return qn_bytes(out, (size_t)(end - out));
}

/* `packed` must have slack after it. Four numbers fit that even if it is empty, and no later one
 * starts past its end. */
static inline void qn_unpack_state(quern_bytes packed, int64_t *state, size_t state_size)
{
    const char *in = packed.data, *end = in + packed.size;
#pragma GCC unroll 2
    for (size_t i = 0; i < state_size / 8; i++)
        in = qn_unpack(i < 4 || in < end ? in : end, &state[i]);
}

/* A number's bytes are written in `room`. */
static inline quern_bytes qn_value_pack(const quern_value *value, char room[QN_PACKED_BYTES])
{
    if (value->type == QUERN_INT)
        return qn_bytes(room, (size_t)(qn_pack(room, value->integer) - room));
    if (value->type != QUERN_DOUBLE)
        return value->type == QUERN_NULL ? qn_bytes(room, 0) : value->bytes;
    qn_store64(room, (uint64_t)value->integer);
    return qn_bytes(room, 8);
}

/* The pair must have slack after it. */
static inline void qn_value_unpack(const qn_pair *pair, quern_value *value)
{
    value->type = (quern_type)pair->type;
    if (pair->type == QUERN_INT)
        qn_unpack(pair->value.data, &value->integer);
    else if (pair->type == QUERN_DOUBLE)
        value->integer = (int64_t)qn_load64(pair->value.data);
    else /* member by member, since one wide load would wait for the pair's stores */
        value->bytes = pair->type == QUERN_NULL ? qn_bytes(NULL, 0)
                                                : qn_bytes(pair->value.data, pair->value.size);
}

/* A header is the type and the three sizes: a byte each, or with QN_LONG_PAIR four bytes each. */
enum { QN_SHORT_HEADER_BYTES = 4, QN_LONG_HEADER_BYTES = 13, QN_LONG_PAIR = 8 };

static inline size_t qn_pair_body_bytes(const qn_pair *pair)
{
    return pair->key.size + pair->order.size + pair->value.size;
}

static inline bool qn_pair_is_short(const qn_pair *pair)
{
    return (pair->key.size | pair->order.size | pair->value.size) <= UINT8_MAX;
}

static inline uint32_t qn_short_header(unsigned type, size_t key_size, size_t order_size,
                                       size_t value_size)
{
    return (uint32_t)(type | key_size << 8 | order_size << 16 | value_size << 24);
}

static inline void qn_pair_put_short_header(char *out, const qn_pair *pair)
{
    qn_store32(out,
               qn_short_header(pair->type, pair->key.size, pair->order.size, pair->value.size));
}

static inline char *qn_pair_put_header(char *out, const qn_pair *pair)
{
    if (QN_LIKELY(qn_pair_is_short(pair))) {
        qn_pair_put_short_header(out, pair);
        return out + QN_SHORT_HEADER_BYTES;
    }
    *out = (char)(pair->type | QN_LONG_PAIR);
    qn_store32(out + 1, (uint32_t)pair->key.size);
    qn_store32(out + 5, (uint32_t)pair->order.size);
    qn_store32(out + 9, (uint32_t)pair->value.size);
    return out + QN_LONG_HEADER_BYTES;
}

static inline char *qn_pair_put(char *out, const qn_pair *pair)
{
    return qn_put(qn_put(qn_put(qn_pair_put_header(out, pair), pair->key), pair->order),
                  pair->value);
}

/* Returns the size of the pair at `in`, which must have slack after its `size` bytes. If that is
 * more than `size`, the pair is cut short and `*pair` means nothing. */
static inline size_t qn_pair_get(const char *in, size_t size, qn_pair *pair)
{
    const unsigned char *header = (const unsigned char *)in;
    size_t header_bytes = QN_SHORT_HEADER_BYTES;
    size_t key = header[1], order = header[2], value = header[3];
    if (QN_UNLIKELY(header[0] & QN_LONG_PAIR)) {
        header_bytes = QN_LONG_HEADER_BYTES;
        key = qn_load32(in + 1);
        order = qn_load32(in + 5);
        value = qn_load32(in + 9);
    }
    size_t total = header_bytes + key + order + value;
    if (QN_LIKELY(total <= size)) {
        const char *body = in + header_bytes;
        *pair = (qn_pair){
            {body, key}, {body + key, order}, {body + key + order, value}, header[0] & 7U};
    }
    return total;
}

#endif
