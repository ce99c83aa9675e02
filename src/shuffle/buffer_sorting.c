/* Sorts a buffer's entries, and reads them in order. */
#include "shuffle/buffer.h"

static QN_HOT qn_items list_entries(qn_buffer *buffer, size_t depth)
{
    qn_buffer_settle(buffer);
    size_t count = buffer->entries.count;
    qn_sort_item *items = (void *)(buffer->entries.base + buffer->entries.end);
    const char *base = buffer->entries.base;
    for (size_t i = 0, at = 0, state_size = buffer->state_size; i < count; i++) {
        const qn_entry *entry = (const void *)(base + at);
        if (QN_UNLIKELY(entry->key_size < depth)) /* only in a run that is out of order */
            return list_entries(buffer, 0);
        __builtin_prefetch(base + at + 2048);
        __builtin_prefetch(base + at + 2048 + 64);
        size_t bytes = qn_entry_bytes(entry, state_size);
        items[i] = qn_item_at(base, at, depth);
        at += bytes;
    }
    return (qn_items){buffer->entries.base,           items, items + count, count, depth,
                      (uint32_t *)(items + 2 * count)};
}

qn_items qn_buffer_list(qn_buffer *buffer, size_t depth)
{
    return list_entries(buffer, depth);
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

static QN_HOT size_t next_singles(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
                                  quern_value *values)
{
    if (buffer->unread->prefix == QN_REPEAT)
        return 0;
    qn_sort_item *item = buffer->unread - 1;
    size_t count = 0, state_size = buffer->state_size;
    for (; count < QUERN_SINGLE_BATCH && item < end; count++, item++) {
        qn_prefetch_ahead(buffer, item);
        qn_entry *entry = qn_entry_of(buffer, item);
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

size_t qn_buffer_next_singles(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
                              quern_value *values)
{
    return next_singles(buffer, end, keys, values);
}
