/* entry.h: how a pair lies in a map task's buffer. Entries are 8-byte aligned and follow one
 * another.
 *
 *   a state:  header | key, zero-padded to whole 16-byte chunks | the fold's state
 *   a value:  header | key | order size and order key, if ORDERED | value
 */
#ifndef QN_ENTRY_H
#define QN_ENTRY_H

#include "base/pair.h"
#include "base/scan.h"

typedef struct qn_entry {
    uint32_t key_size;
    uint32_t tag; /* the type; a flag; then 28 bits: a value's size, or in a table a state's hash */
    char key[];
} qn_entry;

enum {
    QN_ENTRY_TYPE = 7,
    QN_ENTRY_ORDERED = 8, /* the flag of a value */
    QN_ENTRY_SEALED = 8,  /* the flag of a state: later values of its key go to a later entry */
    QN_ENTRY_TAG_SHIFT = 4,
};

/* Entry offsets and value sizes must fit their bits. */
#define QN_MAX_BUFFER_BYTES (256 * QN_MIB)

static inline bool qn_entry_is_state(const qn_entry *entry)
{
    return (entry->tag & QN_ENTRY_TYPE) == QN_STATE;
}

static inline bool qn_is_short_state(const qn_entry *entry)
{
    return entry->key_size <= 16 && qn_entry_is_state(entry);
}

static inline size_t qn_padded_key_bytes(size_t key_size)
{
    return QN_LIKELY(key_size <= 16) ? 16 : (key_size + 15) & ~(size_t)15;
}

static inline size_t qn_state_entry_bytes(size_t key_size, size_t state_size)
{
    return sizeof(qn_entry) + qn_padded_key_bytes(key_size) + state_size;
}

static inline int64_t *qn_entry_state(qn_entry *entry)
{
    return (int64_t *)(void *)(entry->key + qn_padded_key_bytes(entry->key_size));
}

/* Writes a state entry up to its state, and returns that. The key is the first `size` bytes of
 * `lane`. */
QN_INLINE int64_t *qn_start_short_entry(qn_entry *entry, qn_lane lane, size_t size)
{
    lane = qn_lane_cut(lane, size);
    *entry = (qn_entry){(uint32_t)size, QN_STATE};
    memcpy(entry->key, &lane, sizeof lane);
    return (int64_t *)(void *)(entry->key + 16);
}

/* The same for any key. */
QN_INLINE int64_t *qn_start_state_entry(qn_entry *entry, quern_bytes key)
{
    size_t at = 0;
    for (; QN_UNLIKELY(key.size - at > 16); at += 16)
        memcpy(entry->key + at, key.data + at, 16);
    qn_lane last =
        qn_lane_cut(qn_lane_at(at ? key.data + at : key.data, key.size - at), key.size - at);
    *entry = (qn_entry){(uint32_t)key.size, QN_STATE};
    memcpy(entry->key + at, &last, sizeof last);
    return (int64_t *)(void *)(entry->key + at + 16);
}

/* For such a key, qn_start_state_entry has no loop. */
static inline bool qn_is_short_key(quern_bytes key)
{
    return key.size - 1 < 16 && qn_can_read16(key.data);
}

/* For a few words, where a call to memcpy would cost more. They may move down onto themselves. */
QN_INLINE void qn_copy_words(void *to, const void *from, size_t bytes)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes; i += 8)
        qn_store64((char *)to + i, qn_load64((const char *)from + i));
}

static inline size_t qn_value_entry_bytes(const qn_pair *pair)
{
    size_t order_header = pair->order.size ? sizeof(uint32_t) : 0;
    return (sizeof(qn_entry) + order_header + qn_pair_body_bytes(pair) + 7) & ~(size_t)7;
}

/* `put` is qn_put_inline, or qn_put_wide for a pair with slack. */
QN_INLINE void qn_put_value_entry(qn_entry *entry, const qn_pair *pair,
                                  char *(*put)(char *to, quern_bytes from))
{
    *entry = (qn_entry){(uint32_t)pair->key.size,
                        (uint32_t)pair->value.size << QN_ENTRY_TAG_SHIFT | pair->type};
    char *rest = put(entry->key, pair->key);
    if (pair->order.size) {
        entry->tag |= QN_ENTRY_ORDERED;
        qn_store32(rest, (uint32_t)pair->order.size);
        rest = put(rest + sizeof(uint32_t), pair->order);
    }
    if (pair->value.size)
        put(rest, pair->value);
}

static inline qn_pair qn_entry_pair(const qn_entry *entry)
{
    const char *rest = entry->key + entry->key_size;
    quern_bytes order = {rest, 0};
    if (entry->tag & QN_ENTRY_ORDERED)
        order = qn_bytes(rest + sizeof(uint32_t), qn_load32(rest));
    return (qn_pair){{entry->key, entry->key_size},
                     order,
                     {order.data + order.size, entry->tag >> QN_ENTRY_TAG_SHIFT},
                     entry->tag & QN_ENTRY_TYPE};
}

/* Without an order key, a value follows its key just as in a run. */
static inline bool qn_is_plain_value(const qn_entry *entry)
{
    return (entry->tag & (QN_ENTRY_ORDERED | QN_ENTRY_TYPE)) < QN_STATE;
}

static inline size_t qn_plain_entry_bytes(size_t body_bytes)
{
    return (sizeof(qn_entry) + body_bytes + 7) & ~(size_t)7;
}

static inline size_t qn_entry_bytes(const qn_entry *entry, size_t state_size)
{
    /* A predicted branch lets a walk over entries run ahead of its loads. */
    if (state_size && QN_LIKELY(qn_is_short_state(entry)))
        return qn_state_entry_bytes(16, state_size);
    if (qn_is_plain_value(entry))
        return qn_plain_entry_bytes((size_t)entry->key_size + (entry->tag >> QN_ENTRY_TAG_SHIFT));
    if (qn_entry_is_state(entry))
        return sizeof(qn_entry) + qn_round_up(entry->key_size, 16) + state_size;
    qn_pair pair = qn_entry_pair(entry);
    return qn_value_entry_bytes(&pair);
}

#endif
