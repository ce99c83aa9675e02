/* Each row's sizes, key and packed cells lie together in one block of text. A hash table with
 * linear probing holds each row's place there, and a tag. The tag of a short key is the key itself,
 * so finding one touches only its slot. */
#include "task/api/side_table.h"

#include "base/hash.h"
#include "base/scan.h"

enum { FIRST_SLOT_COUNT = 64, SHORT_KEY_BYTES = 7, SIZE_SHIFT = 56 };

typedef struct table_slot {
    uint64_t tag;
    size_t key_at; /* in the text, or 0 if the slot is free */
} table_slot;

/* Comes just before the key. */
typedef struct row_head {
    uint32_t key_size, cells_size;
} row_head;

struct quern_table {
    quern_buffer text, slots;
    quern_buffer key_places; /* each row's `key_at` */
    size_t row_count, slot_count;
    uint64_t seed; /* so that no input can be made to collide */
};

static row_head head_before(const quern_table *table, size_t key_at)
{
    row_head head;
    memcpy(&head, table->text.data + key_at - sizeof head, sizeof head);
    return head;
}

static quern_bytes key_of(const quern_table *table, size_t key_at)
{
    return qn_bytes(table->text.data + key_at, head_before(table, key_at).key_size);
}

static inline quern_bytes cells_of(const quern_table *table, size_t key_at)
{
    if (!key_at)
        return (quern_bytes){0};
    row_head head = head_before(table, key_at);
    return qn_bytes(table->text.data + key_at + head.key_size, head.cells_size);
}

static size_t place_of_row(const quern_table *table, size_t index)
{
    return ((const size_t *)(void *)table->key_places.data)[index];
}

/* A short key has its size in the top byte. A longer one has all ones there, above its hash. */
static inline uint64_t tag_of(const quern_table *table, quern_bytes key)
{
    if (key.size <= SHORT_KEY_BYTES)
        return qn_head_of(key.data, key.size).low | (uint64_t)key.size << SIZE_SHIFT;
    return qn_hash(key, table->seed) | (uint64_t)UINT8_MAX << SIZE_SHIFT;
}

static inline size_t home_of(const quern_table *table, uint64_t tag)
{
    uint64_t mixed = (tag ^ table->seed) * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
    return mixed ^ mixed >> 32;
}

static inline table_slot *slot_at(const quern_table *table, size_t index)
{
    return (table_slot *)(void *)table->slots.data + (index & (table->slot_count - 1));
}

/* The first slot from `index` on that is free or has the tag. */
static inline size_t find_tag(const quern_table *table, size_t index, uint64_t tag)
{
    while (slot_at(table, index)->tag != tag && slot_at(table, index)->key_at)
        index++;
    return index;
}

/* The slot that holds the key, or the free one where it belongs. The search starts at `index`. */
static inline table_slot *find_key(const quern_table *table, size_t index, quern_bytes key,
                                   uint64_t tag)
{
    for (;; index++) {
        table_slot *slot = slot_at(table, index = find_tag(table, index, tag));
        if (key.size <= SHORT_KEY_BYTES || !slot->key_at ||
            quern_equal(key_of(table, slot->key_at), key))
            return slot;
    }
}

static inline table_slot *slot_of(const quern_table *table, quern_bytes key, uint64_t tag)
{
    return find_key(table, home_of(table, tag), key, tag);
}

static void index_row(quern_table *table, size_t key_at)
{
    quern_bytes key = key_of(table, key_at);
    uint64_t tag = tag_of(table, key);
    *slot_of(table, key, tag) = (table_slot){tag, key_at};
}

static bool resize_slots(quern_task *task, quern_table *table, size_t count)
{
    if (!quern_reserve(task, &table->slots, count * sizeof(table_slot)))
        return false;
    memset(table->slots.data, 0, count * sizeof(table_slot));
    table->slot_count = count;
    for (size_t i = 0; i < table->row_count; i++)
        index_row(table, place_of_row(table, i));
    return true;
}

quern_table *qn_side_table_new(quern_task *task)
{
    quern_table *table = quern_alloc(task, sizeof *table);
    if (!table)
        return NULL;
    table->seed = qn_random();
    return resize_slots(task, table, FIRST_SLOT_COUNT) ? table : NULL;
}

bool qn_side_table_add(quern_task *task, quern_table *table, quern_bytes key, quern_bytes cells)
{
    uint64_t tag = tag_of(table, key);
    table_slot *slot = slot_of(table, key, tag);
    if (slot->key_at)
        return true;
    row_head head = {(uint32_t)key.size, (uint32_t)cells.size}; /* a row is at most 2 GB */
    size_t key_at = table->text.size + sizeof head;
    if (!quern_append(task, &table->text, qn_bytes(&head, sizeof head)) ||
        !quern_append(task, &table->text, key) || !quern_append(task, &table->text, cells) ||
        !quern_append(task, &table->key_places, qn_bytes(&key_at, sizeof key_at)))
        return false;
    *slot = (table_slot){tag, key_at};
    table->row_count++;
    return 2 * table->row_count <= table->slot_count ||
           resize_slots(task, table, 2 * table->slot_count);
}

quern_bytes quern_look_up_packed(const quern_table *table, quern_bytes key)
{
    return cells_of(table, table ? slot_of(table, key, tag_of(table, key))->key_at : 0);
}

/* Each pass prefetches for the next, so that the cache misses of all the keys overlap. */
static void look_up_batch(const quern_table *table, const quern_bytes *keys, size_t count,
                          quern_bytes *packed)
{
    uint64_t tags[QUERN_ROW_BATCH];
    size_t indexes[QUERN_ROW_BATCH];
    for (size_t i = 0; i < count; i++) {
        tags[i] = tag_of(table, keys[i]);
        indexes[i] = home_of(table, tags[i]);
        __builtin_prefetch(slot_at(table, indexes[i]));
    }
    for (size_t i = 0; i < count; i++) {
        indexes[i] = find_tag(table, indexes[i], tags[i]);
        size_t key_at = slot_at(table, indexes[i])->key_at;
        /* Even a short row often crosses into the next cache line. */
        const char *row = table->text.data + (key_at ? key_at - sizeof(row_head) : 0);
        __builtin_prefetch(row);
        __builtin_prefetch(row + 48);
    }
    for (size_t i = 0; i < count; i++)
        packed[i] = cells_of(table, find_key(table, indexes[i], keys[i], tags[i])->key_at);
}

void quern_look_up_each(const quern_table *table, const quern_bytes *keys, size_t count,
                        quern_bytes *packed)
{
    bool is_empty = quern_table_size(table) == 0;
    for (size_t i = 0; is_empty && i < count; i++)
        packed[i] = (quern_bytes){0};
    for (size_t i = 0; !is_empty && i < count; i += QUERN_ROW_BATCH)
        look_up_batch(table, keys + i, qn_min(count - i, QUERN_ROW_BATCH), packed + i);
}

bool quern_look_up(const quern_table *table, quern_bytes key, quern_value *cells, size_t count)
{
    quern_bytes packed = quern_look_up_packed(table, key);
    if (packed.data)
        quern_unpack_cells(packed, cells, count);
    return packed.data != NULL;
}

size_t quern_table_size(const quern_table *table)
{
    return table ? table->row_count : 0;
}

quern_bytes quern_table_key(const quern_table *table, size_t index)
{
    return index < quern_table_size(table) ? key_of(table, place_of_row(table, index))
                                           : quern_text("");
}
