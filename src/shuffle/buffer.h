/* buffer.h: where pairs gather in memory: a map task's until they are dealt, and a reduce task's, a
 * slice at a time, until they are sorted.
 *
 * Adding a pair only appends an entry. Every few kilobytes the new entries are *settled*: with a
 * fold, they merge into the fold table.
 *
 * Call order: init; then fits or make_room, and add, until it is full; deal it, or list and sort
 * it; clear. */
#ifndef QN_BUFFER_H
#define QN_BUFFER_H

#include "shuffle/cursor.h"
#include "shuffle/sort.h"
#include "shuffle/table.h"

typedef struct qn_buffer {
    qn_cursor cursor;
    qn_sort_item *unread, *last;
    size_t yielded;

    qn_entries entries;
    size_t batch_end; /* entries may be appended up to here */
    qn_region memory; /* the entries, and behind them room to sort them */
    size_t limit_bytes, state_size;
    size_t unfolded_bytes; /* a lower limit, for when it is not `probing` */
    bool is_dealt;         /* so it needs no room to sort */
    bool has_orders;

    qn_table table; /* without a `fold`, unused */
    bool probing;   /* off while keys rarely repeat */
    /* How far the task has got, which tells how many pairs are to come. May be NULL. */
    const _Atomic uint64_t *done_bytes;
    uint64_t input_bytes, earlier_pairs;
    size_t next_review;         /* of `probing`, in pairs added */
    unsigned pause, next_pause; /* how many more runs go without probing */
} qn_buffer;

/* `fold` may be NULL. Takes no memory yet. */
void qn_buffer_init(qn_buffer *buffer, const quern_fold *fold, quern_task *task, size_t limit_bytes,
                    qn_budget *budget);
/* The buffer stays usable, empty. */
void qn_buffer_release(qn_buffer *buffer);
/* Gives back what an empty buffer holds beyond about `bytes`. */
void qn_buffer_trim(qn_buffer *buffer, size_t bytes);

static inline bool qn_buffer_fits(const qn_buffer *buffer, size_t entry_bytes)
{
    return buffer->entries.end + entry_bytes <= buffer->batch_end;
}

/* Makes the entry fit. QUERN_NO_MEMORY with entries in the buffer means full, and comes without a
 * message: clear the buffer, and ask again. */
quern_status qn_buffer_make_room(qn_buffer *buffer, size_t entry_bytes, quern_error *err);
/* The same beyond any limit, for qn_buffer_add_pairs. */
quern_status qn_buffer_extend(qn_buffer *buffer, size_t entry_bytes, quern_error *err);
void qn_buffer_settle(qn_buffer *buffer);

/* Adds pairs as a run holds them, for a caller that keeps to a limit of its own and decides on
 * `probing`. Where the table would outgrow its share of `limit_bytes`, the buffer does without it.
 * The pairs have slack after them. QUERN_DAMAGED comes without a message. */
quern_status qn_buffer_add_pairs(qn_buffer *buffer, quern_bytes pairs, quern_error *err);

/* What such a pair takes in a buffer that is sorted, beyond its own size: a header, a padded key, a
 * state that is no longer packed, and two items. */
static inline size_t qn_sorted_pair_bytes(size_t state_size)
{
    return (state_size ? qn_state_entry_bytes(16, state_size) : 2 * sizeof(qn_entry)) +
           2 * sizeof(qn_sort_item);
}

/* Returns where the caller must write the state. */
QN_INLINE int64_t *qn_buffer_add_state(qn_buffer *buffer, quern_bytes key, size_t state_size)
{
    qn_entry *entry = (void *)(buffer->entries.base + buffer->entries.end);
    buffer->entries.end += qn_state_entry_bytes(key.size, state_size);
    buffer->entries.new_count++;
    return qn_start_state_entry(entry, key);
}

/* Places in an array of keys. */
typedef struct qn_key_places {
    size_t count;
    uint8_t places[UINT8_MAX];
} qn_key_places;

/* Adds a state for some of the keys from the front, and returns how many it has dealt with, which
 * is at least one. Those of them in `*left_out` are for the caller to add next, in that order. The
 * states are `state_step` bytes apart. */
size_t qn_buffer_add_states(qn_buffer *buffer, const quern_bytes *keys, size_t count,
                            const char *states, size_t state_step, qn_key_places *left_out);

QN_INLINE void qn_buffer_add_value(qn_buffer *buffer, const qn_pair *pair)
{
    qn_entry *entry = (void *)(buffer->entries.base + buffer->entries.end);
    buffer->entries.end += qn_value_entry_bytes(pair);
    buffer->entries.new_count++;
    buffer->has_orders |= pair->order.size != 0;
    qn_put_value_entry(entry, pair, qn_put_inline);
}

static inline bool qn_buffer_is_empty(const qn_buffer *buffer)
{
    return buffer->entries.end == 0;
}

static inline qn_sort_item qn_item_at(const char *base, size_t offset, size_t depth)
{
    const qn_entry *entry = (const void *)(base + offset);
    return (qn_sort_item){qn_sort_prefix(entry->key + depth, entry->key_size - depth),
                          (uint32_t)(offset + sizeof *entry), entry->key_size};
}

/* Returns an item for each entry's key, in order of arrival. The keys must agree on their first
 * `depth` bytes. */
qn_items qn_buffer_list(qn_buffer *buffer, size_t depth);

static inline qn_entry *qn_entry_of(const qn_buffer *buffer, const qn_sort_item *item)
{
    return (qn_entry *)(void *)(buffer->entries.base + item->offset) - 1;
}

/* Returns the pairs of the list, or of a part of it, by key, order key and then arrival. A key's
 * states are merged where they can be. */
qn_cursor *qn_buffer_sort(qn_buffer *buffer, qn_items list);

/* After a sort of at least one item: the first that has the greatest key. */
const qn_sort_item *qn_buffer_last_key(const qn_buffer *buffer);

/* Merges into the next state those of its key that follow it, and passes over them. */
void qn_buffer_merge_equals(qn_buffer *buffer);

QN_INLINE void qn_prefetch_ahead(const qn_buffer *buffer, const qn_sort_item *item)
{
    enum { AHEAD = 8 };
    if (buffer->last - item > AHEAD) {
        __builtin_prefetch(qn_entry_of(buffer, item + AHEAD));
        __builtin_prefetch((char *)qn_entry_of(buffer, item + AHEAD) + 63);
    }
}

/* The same as moving that cursor, for a caller with a cursor of its own. */
QN_INLINE bool qn_buffer_next(qn_buffer *buffer, qn_pair *pair)
{
    if (buffer->unread == buffer->last)
        return false;
    qn_prefetch_ahead(buffer, buffer->unread);
    qn_entry *entry = qn_entry_of(buffer, buffer->unread);
    buffer->yielded++;
    if (!qn_entry_is_state(entry)) {
        buffer->unread++;
        *pair = qn_entry_pair(entry);
        return true;
    }
    if (!buffer->probing && buffer->unread + 1 != buffer->last &&
        buffer->unread[1].prefix == QN_REPEAT)
        qn_buffer_merge_equals(buffer);
    buffer->unread++;
    *pair = (qn_pair){{entry->key, entry->key_size},
                      {entry->key, 0},
                      qn_bytes(qn_entry_state(entry), buffer->state_size),
                      QN_STATE};
    return true;
}

/* A cursor's `next_singles`, among the items before `end`, which starts a key. */
size_t qn_buffer_next_singles(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
                              quern_value *values);

/* Returns how many pairs had been added. */
size_t qn_buffer_clear(qn_buffer *buffer);
/* Tells an empty buffer that a run has ended. After a few without `probing`, it tries again. */
void qn_buffer_count_run(qn_buffer *buffer);

#endif
