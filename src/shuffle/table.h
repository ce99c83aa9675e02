/* table.h: the hash table of a fold. It finds the entry that holds a key's state, and merges later
 * states into it.
 *
 * The table is only an index. The entries stay in the buffer, in the order in which their keys
 * first came. So common keys share cache lines, and growing the table moves no entry. */
#ifndef QN_TABLE_H
#define QN_TABLE_H

#include "base/memory.h"
#include "base/scan.h"
#include "shuffle/entry.h"
#include "shuffle/fold_traits.h"

/* Entries enough to hide a cache miss, and few enough to stay in the first cache. */
enum { QN_BATCH_BYTES = 8192, QN_BATCH_ENTRIES = QN_BATCH_BYTES / sizeof(qn_entry) };

typedef struct qn_table {
    const quern_fold *fold;
    quern_task *task;  /* for the fold */
    uint64_t seeds[2]; /* random, so that no input can be made to collide */
    qn_region slots;
    size_t slot_count, key_count;
    char *homes;        /* the slots; or without any, an address that is cheap to prefetch */
    uint32_t home_mask; /* the bits of a tag that are the offset of its group of slots */
} qn_table;

/* Entries in one block of memory: the table holds those before `settled`, and the rest are new. */
typedef struct qn_entries {
    char *base;
    size_t settled, end;
    size_t count; /* of the settled entries */
    size_t new_count;
    size_t added; /* entries ever settled or merged */
} qn_entries;

void qn_table_init(qn_table *table, const quern_fold *fold, quern_task *task, qn_budget *budget);
/* Forgets every key. */
void qn_table_clear(qn_table *table);
void qn_table_release(qn_table *table);

/* Makes room for `more` keys, in at most `limit_bytes`. QUERN_NO_MEMORY leaves the table empty. */
quern_status qn_table_reserve(qn_table *table, const qn_entries *entries, size_t more,
                              size_t limit_bytes, quern_error *err);

/* Merges each new entry into its key's entry, or else moves it down to be that entry. There are at
 * most QN_BATCH_ENTRIES of them. */
void qn_table_settle(qn_table *table, qn_entries *entries);

/* Merges states straight into the entries of their keys, which is quicker while those are in the
 * cache. Stops at the first that would need an entry of its own, and returns how many it has
 * merged. The table must hold a key, and all entries must be settled. */
size_t qn_table_merge_each(const qn_table *table, qn_entries *entries, const quern_bytes *keys,
                           size_t count, const char *states);

static inline uint64_t qn_table_mix(const qn_table *table, uint64_t hash, qn_head chunk)
{
    /* GCC takes a product that is kept whole through memory. */
    uint64_t a = chunk.low ^ table->seeds[0], b = chunk.high ^ table->seeds[1] ^ hash;
    return a * b ^ (uint64_t)((__uint128_t)a * b >> 64);
}

/* Takes in the last chunk of a key, and returns the tag of its state. */
static inline uint32_t qn_table_last_mix(const qn_table *table, uint64_t hash, qn_head chunk)
{
    hash = qn_table_mix(table, hash, chunk) * 0x9e3779b97f4a7c15U;
    return (uint32_t)(hash >> 36) << QN_ENTRY_TAG_SHIFT | QN_STATE;
}

/* Hashes the key. With `padded`, also copies it there as a state entry holds it. Returns an entry's
 * tag.
 */
QN_INLINE uint32_t qn_table_tag(const qn_table *table, quern_bytes key, char *padded)
{
    uint64_t hash = key.size;
    size_t at = 0;
    for (; QN_UNLIKELY(key.size - at > 16); at += 16) {
        hash = qn_table_mix(table, hash,
                            (qn_head){qn_load64(key.data + at), qn_load64(key.data + at + 8)});
        if (padded)
            memcpy(padded + at, key.data + at, 16);
    }
    qn_head last = qn_head_of(at ? key.data + at : key.data, key.size - at);
    if (padded) {
        qn_store64(padded + at, last.low);
        qn_store64(padded + at + 8, last.high);
    }
    return qn_table_last_mix(table, hash, last);
}

static inline uint32_t *qn_table_home(const qn_table *table, uint32_t tag)
{
    return (uint32_t *)(void *)(table->homes + (tag & table->home_mask));
}

/* Writes a state entry up to its state, and returns that. */
QN_INLINE int64_t *qn_table_start_entry(const qn_table *table, qn_entry *entry, quern_bytes key)
{
    uint32_t tag = qn_table_tag(table, key, entry->key);
    __builtin_prefetch(qn_table_home(table, tag));
    *entry = (qn_entry){(uint32_t)key.size, tag};
    return (int64_t *)(void *)(entry->key + qn_padded_key_bytes(key.size));
}

/* For such a key, qn_table_start_entry has no loop or call. */
static inline bool qn_is_short_key(quern_bytes key)
{
    return key.size - 1 < 16 && qn_can_read16(key.data);
}

#endif
