/* Sorts a buffer's entries, and reads them in order. */
#include "shuffle/buffer.h"

/* Returns false if a key is shorter than `depth`, as it can be only in a run that is out of order.
 */
QN_INLINE bool list_entries_of(const qn_items *list, size_t state_size)
{
    const char *base = list->base;
    size_t at = 0, depth = list->depth;
    for (qn_sort_item *item = list->items, *end = item + list->count; item < end; item++) {
        const qn_entry *entry = (const void *)(base + at);
        if (QN_UNLIKELY(entry->key_size < depth))
            return false;
        __builtin_prefetch(base + at + 2048);
        size_t bytes = qn_entry_bytes(entry, state_size);
        *item = qn_item_at(base, at, depth);
        at += bytes;
    }
    return true;
}

static QN_HOT bool list_entries(const qn_items *list, size_t state_size)
{
    return state_size ? list_entries_of(list, state_size) : list_entries_of(list, 0);
}

qn_items qn_buffer_list(qn_buffer *buffer, size_t depth)
{
    qn_buffer_settle(buffer);
    size_t count = buffer->entries.count;
    qn_sort_item *items = (void *)(buffer->entries.base + buffer->entries.end);
    qn_items list = {buffer->entries.base,           items, items + count, count, depth,
                     (uint32_t *)(items + 2 * count)};
    while (!list_entries(&list, buffer->state_size))
        list.depth = 0;
    return list;
}

/* Sorts the items of one key by their order keys. Meanwhile an item stands for the order key,
 * which lies at one distance from the key in all of them; an item without one stands for no bytes
 * there. */
static void sort_by_order(qn_buffer *buffer, qn_items list)
{
    qn_sort_item *items = list.items;
    size_t count = list.count;
    uint32_t key_size = items->size, distance = key_size + (uint32_t)sizeof(uint32_t);
    for (size_t i = 0; i < count; i++) {
        quern_bytes order = qn_entry_pair(qn_entry_of(buffer, &items[i])).order;
        items[i] = (qn_sort_item){qn_sort_prefix(order.data, order.size),
                                  items[i].offset + distance, (uint32_t)order.size};
    }
    list.depth = 0;
    qn_sort(list);
    for (size_t i = 0; i < count; i++)
        items[i] = (qn_sort_item){i ? QN_REPEAT : 0, items[i].offset - distance, key_size};
}

QN_NOINLINE void qn_buffer_merge_equals(qn_buffer *buffer)
{
    qn_sort_item *item = buffer->unread;
    qn_entry *entry = qn_entry_of(buffer, item);
    for (; item + 1 != buffer->last && item[1].prefix == QN_REPEAT; item++) {
        qn_entry *next = qn_entry_of(buffer, item + 1);
        if (!qn_entry_is_state(next) ||
            !buffer->table.fold->merge(buffer->table.task, qn_entry_state(entry),
                                       qn_entry_state(next)))
            break;
    }
    *item = *buffer->unread;
    buffer->unread = item;
}

static bool next_sorted(qn_cursor *cursor)
{
    return qn_buffer_next((qn_buffer *)cursor, &cursor->pair);
}

qn_cursor *qn_buffer_sort(qn_buffer *buffer, qn_items list)
{
    qn_sort(list);
    for (size_t first = 0, i = 1; buffer->has_orders && i <= list.count; i++) {
        if (i < list.count && list.items[i].prefix == QN_REPEAT)
            continue;
        if (i - first > 1)
            sort_by_order(buffer, qn_items_between(list, first, i));
        first = i;
    }
    buffer->cursor = (qn_cursor){.next = next_sorted};
    buffer->unread = list.items;
    buffer->last = list.items + list.count;
    buffer->yielded = 0;
    return &buffer->cursor;
}

const qn_sort_item *qn_buffer_last_key(const qn_buffer *buffer)
{
    const qn_sort_item *item = buffer->last - 1;
    while (item->prefix == QN_REPEAT)
        item--;
    return item;
}

QN_INLINE size_t next_singles_of(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
                                 quern_value *values, size_t state_size)
{
    if (buffer->unread->prefix == QN_REPEAT)
        return 0;
    qn_sort_item *item = buffer->unread - 1;
    const qn_buffer view = {.entries.base = buffer->entries.base,
                            .last = buffer->last}; /* in registers */
    size_t count = 0;
    for (; count < QUERN_SINGLE_BATCH && item < end; count++, item++) {
        qn_prefetch_ahead(&view, item);
        qn_entry *entry = qn_entry_of(&view, item);
        if (state_size && !qn_entry_is_state(entry))
            break;
        if (item[1].prefix == QN_REPEAT && state_size && !buffer->probing) {
            buffer->unread = item;
            qn_buffer_merge_equals(buffer);
            item = buffer->unread;
        }
        if (item[1].prefix == QN_REPEAT)
            break;
        keys[count] = qn_bytes(entry->key, entry->key_size);
        if (state_size) {
            values[count].type = QUERN_BYTES;
            values[count].bytes = qn_bytes(qn_entry_state(entry), state_size);
        } else {
            const qn_pair pair = qn_entry_pair(entry);
            qn_value_unpack(&pair, &values[count]);
        }
    }
    if (count) {
        buffer->unread = item;
        buffer->yielded += count - 1;
    }
    return count;
}

static QN_HOT size_t next_singles(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
                                  quern_value *values)
{
    return buffer->state_size ? next_singles_of(buffer, end, keys, values, buffer->state_size)
                              : next_singles_of(buffer, end, keys, values, 0);
}

size_t qn_buffer_next_singles(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
                              quern_value *values)
{
    return next_singles(buffer, end, keys, values);
}
