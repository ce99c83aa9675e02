/* cursor.h: pairs in sorted order, from a buffer or from slices of runs; and quick ways to copy and
 * compare pairs. */
#ifndef QN_CURSOR_H
#define QN_CURSOR_H

#include "base/pair.h"
#include "base/scan.h"

typedef struct qn_cursor qn_cursor;

struct qn_cursor {
    /* Moves to the first or next pair. Returns false at the end, or with `status` set. */
    bool (*next)(qn_cursor *cursor);
    /* May be NULL. From the first pair of a key on, takes pairs as quern_next_singles does, and
     * stays at the last of them, though `pair` does not show it. */
    size_t (*next_singles)(qn_cursor *cursor, quern_bytes *keys, quern_value *values);
    /* Until the next move. Each part has slack after it. A state is not packed here, and is
     * aligned. */
    qn_pair pair;
    bool key_stays;   /* the pair's key stays valid while the cursor moves on to the next key */
    bool repeats_key; /* it is known to be that of the pair before */
    quern_status status;
    quern_error *err; /* says why */
};

/* Copies whole vectors, so both sides need slack. A call to memcpy would spend longer choosing
 * among its sizes than this does copying. Returns the end of the copy. */
static inline char *qn_put_wide(char *to, quern_bytes from)
{
    size_t i = 0;
    do {
        *(qn_wide_lane *)(to + i) = *(const qn_wide_lane *)(from.data + i);
        i += sizeof(qn_wide_lane);
    } while (i < from.size);
    return to + from.size;
}

static inline size_t qn_pair_bytes(const qn_pair *pair)
{
    return qn_pair_body_bytes(pair) +
           (qn_pair_is_short(pair) ? QN_SHORT_HEADER_BYTES : QN_LONG_HEADER_BYTES);
}

/* By key, and then by order key. */
static inline int qn_compare_pairs(const qn_pair *a, const qn_pair *b)
{
    int order = quern_compare(a->key, b->key);
    return order ? order : quern_compare(a->order, b->order);
}

/* qn_head_of for bytes that have slack after them. */
static inline qn_head qn_head_wide(const char *data, size_t size)
{
    const unsigned char *mask = qn_head_masks + 16 - size;
    return (qn_head){qn_load64(data) & qn_load64(mask), qn_load64(data + 8) & qn_load64(mask + 8)};
}

/* qn_common_prefix for bytes that have slack after them. */
static inline size_t qn_shared_wide(const char *a, const char *b, size_t most)
{
    for (size_t at = 0; at < most; at += 8) {
        uint64_t differ = qn_load64(a + at) ^ qn_load64(b + at);
        if (differ)
            return qn_min(at + (size_t)__builtin_ctzll(differ) / 8, most);
    }
    return most;
}

/* quern_equal for bytes that have slack after them. */
static inline bool qn_equal_wide(quern_bytes a, quern_bytes b)
{
    const unsigned char *mask = qn_head_masks + 16 - qn_min(a.size, 16);
    uint64_t differ = (a.size ^ b.size) |
                      ((qn_load64(a.data) ^ qn_load64(b.data)) & qn_load64(mask)) |
                      ((qn_load64(a.data + 8) ^ qn_load64(b.data + 8)) & qn_load64(mask + 8));
    return !differ &&
           (a.size <= 16 || qn_shared_wide(a.data + 16, b.data + 16, a.size - 16) == a.size - 16);
}

#endif
