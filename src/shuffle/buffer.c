#include "shuffle/buffer.h"

enum {
    FIRST_REVIEW = 1 << 17,
    BATCH_STATES = QN_BATCH_BYTES / 32,
    LONGEST_PAUSE = 8,
    TABLE_SHARE = 8, /* the table gets this fraction of the limit */
};

void qn_buffer_init(qn_buffer *buffer, const quern_fold *fold, quern_task *task, size_t limit_bytes,
                    qn_budget *budget)
{
    *buffer = (qn_buffer){
        .memory = {.budget = budget},
        .limit_bytes = qn_min(limit_bytes, QN_MAX_BUFFER_BYTES),
        .unfolded_bytes = 16 * QN_MIB, /* sorting more leaves the cache */
        .state_size = fold ? fold->state_size : 0,
        .probing = fold != NULL,
        .next_review = FIRST_REVIEW,
    };
    if (fold)
        qn_table_init(&buffer->table, fold, task, budget);
}

void qn_buffer_release(qn_buffer *buffer)
{
    qn_region_release(&buffer->memory);
    qn_table_release(&buffer->table);
    buffer->entries = (qn_entries){0};
    buffer->batch_end = 0;
}

void qn_buffer_trim(qn_buffer *buffer, size_t bytes)
{
    qn_region_trim(&buffer->memory, bytes);
}

void qn_buffer_settle(qn_buffer *buffer)
{
    qn_entries *entries = &buffer->entries;
    if (buffer->probing && entries->settled < entries->end)
        qn_table_settle(&buffer->table, entries);
    else
        entries->count += entries->new_count;
    entries->settled = entries->end;
    entries->added += entries->new_count;
    entries->new_count = 0;
    /* The room of a long entry that has merged away would hold more than a batch. */
    buffer->batch_end = qn_min(buffer->batch_end, entries->end + QN_BATCH_BYTES);
}

/* A probe costs about a third of what shuffling its entry would, so a third of the pairs
 * must fold. Where fewer have so far, the repeats still hint at how many keys there are: n draws
 * from k keys repeat about n * n / 2k times. A third will fold if the table can hold most of them,
 * and the task is long enough. */
static bool probing_pays(const qn_buffer *buffer)
{
    double added = (double)buffer->entries.added, repeats = added - (double)buffer->entries.count;
    if (repeats >= added / 3)
        return true;
    double keys = added * added / (2 * repeats + 1);
    double key_bytes =
        (double)buffer->entries.end / (double)buffer->entries.count + 2 * sizeof(qn_sort_item);
    uint64_t done_bytes = buffer->done_bytes ? atomic_load(buffer->done_bytes) : 0;
    double share_left = (double)(buffer->input_bytes - qn_min(done_bytes, buffer->input_bytes)) /
                        (double)(done_bytes + 1);
    double pairs = added + (added + (double)buffer->earlier_pairs) * share_left;
    return keys < pairs && keys * key_bytes < 1.5 * (double)buffer->limit_bytes;
}

static void stop_probing(qn_buffer *buffer)
{
    buffer->probing = false;
    qn_table_release(&buffer->table);
}

/* Keys may begin to repeat later in the input, so probing is tried again, ever more rarely. */
static void review_probing(qn_buffer *buffer)
{
    buffer->next_review *= 2;
    if (probing_pays(buffer))
        return;
    stop_probing(buffer);
    buffer->pause = buffer->next_pause =
        (unsigned)qn_clamp(4 * (size_t)buffer->next_pause, 2, LONGEST_PAUSE);
}

/* The entries up to `end`, and two items for each. */
static size_t needed_bytes(const qn_buffer *buffer, size_t end)
{
    size_t count = buffer->entries.count + QN_BATCH_ENTRIES;
    return buffer->is_dealt ? end
                            : end + 2 * count * sizeof(qn_sort_item) + qn_sort_counts_bytes(count);
}

quern_status qn_buffer_make_room(qn_buffer *buffer, size_t entry_bytes, quern_error *err)
{
    qn_buffer_settle(buffer);
    buffer->batch_end = 0;
    if (buffer->probing && buffer->entries.added >= buffer->next_review)
        review_probing(buffer);
    size_t table_limit = buffer->table.fold ? buffer->limit_bytes / TABLE_SHARE : 0;
    size_t limit = qn_min(buffer->limit_bytes - table_limit,
                          buffer->probing ? SIZE_MAX : buffer->unfolded_bytes);
    size_t end = buffer->entries.end + qn_max(entry_bytes, QN_BATCH_BYTES);
    size_t needed = needed_bytes(buffer, end);
    if (needed > limit && !qn_buffer_is_empty(buffer))
        return QUERN_NO_MEMORY;
    if (needed > buffer->memory.capacity) {
        quern_status st = needed * 2 < limit
                              ? qn_region_grow(&buffer->memory, needed, err)
                              : qn_region_reserve(&buffer->memory, qn_max(needed, limit), err);
        if (st == QUERN_NO_MEMORY)
            st = qn_region_grow(&buffer->memory, needed, err);
        QN_TRY(st);
        buffer->entries.base = buffer->memory.data;
    }
    if (buffer->probing)
        QN_TRY(qn_table_reserve(&buffer->table, &buffer->entries, BATCH_STATES, table_limit, err));
    buffer->batch_end = end;
    return QUERN_OK;
}

static QN_NOINLINE quern_status extend(qn_buffer *buffer, size_t entry_bytes, quern_error *err)
{
    qn_buffer_settle(buffer);
    buffer->batch_end = 0;
    size_t end = buffer->entries.end + qn_max(entry_bytes, QN_BATCH_BYTES);
    QN_TRY(qn_region_grow(&buffer->memory, needed_bytes(buffer, end), err));
    buffer->entries.base = buffer->memory.data;
    if (buffer->probing && (end > QN_MAX_BUFFER_BYTES ||
                            qn_table_reserve(&buffer->table, &buffer->entries, BATCH_STATES,
                                             buffer->limit_bytes / TABLE_SHARE, err) != QUERN_OK))
        stop_probing(buffer);
    buffer->batch_end = end;
    return QUERN_OK;
}

/* The usual case of what follows: states with short keys. Returns the end of those that it has
 * added. */
QN_INLINE const char *add_short_states(qn_buffer *buffer, const char *at, const char *end,
                                       size_t state_size)
{
    /* Copies stay in registers across the stores to entries. */
    const qn_table table = buffer->table;
    const size_t entry_bytes = qn_state_entry_bytes(16, state_size);
    char *first = buffer->entries.base + buffer->entries.end, *to = first;
    for (const char *last = buffer->entries.base + buffer->batch_end - entry_bytes;
         at < end && to <= last; to += entry_bytes) {
        __builtin_prefetch(at + 1024);
        uint32_t header = qn_load32(at);
        size_t key_size = header >> 8 & 0xff;
        const char *key = at + QN_SHORT_HEADER_BYTES, *next = key + key_size + (header >> 24);
        if (QN_UNLIKELY((header & 0xff00ff) != QN_STATE || key_size > 16 || next > end))
            break;
        qn_head head = qn_head_wide(key, key_size);
        uint32_t tag = qn_table_last_mix(&table, key_size, head);
        __builtin_prefetch(qn_table_home(&table, tag));
        qn_entry *entry = (void *)to;
        *entry = (qn_entry){(uint32_t)key_size, tag};
        qn_store64(entry->key, head.low);
        qn_store64(entry->key + 8, head.high);
        qn_unpack_state(qn_bytes(key + key_size, header >> 24), (void *)(entry->key + 16),
                        state_size);
        at = next;
    }
    buffer->entries.end += (size_t)(to - first);
    buffer->entries.new_count += (size_t)(to - first) / entry_bytes;
    return at;
}

/* Adds pairs from the front while they fit the batch, and returns the end of those; or NULL, if
 * one is cut short. */
QN_INLINE const char *add_batch(qn_buffer *buffer, const char *at, const char *end,
                                size_t state_size, size_t *wanted_bytes)
{
    if (state_size && qn_buffer_fits(buffer, qn_state_entry_bytes(16, state_size)))
        at = add_short_states(buffer, at, end, state_size);
    const qn_table table = buffer->table;
    char *base = buffer->entries.base;
    size_t used = buffer->entries.end, batch_end = buffer->batch_end, count = 0;
    for (qn_pair pair; at < end; count++) {
        __builtin_prefetch(at + 1024);
        size_t left = (size_t)(end - at), size = qn_pair_get(at, left, &pair);
        if (QN_UNLIKELY(size > left))
            return NULL;
        bool is_state = state_size && pair.type == QN_STATE;
        size_t bytes = is_state ? qn_state_entry_bytes(pair.key.size, state_size)
                                : qn_value_entry_bytes(&pair);
        if (QN_UNLIKELY(used + bytes > batch_end)) {
            *wanted_bytes = bytes;
            break;
        }
        qn_entry *entry = (void *)(base + used);
        if (is_state) {
            qn_unpack_state(pair.value, qn_table_start_entry(&table, entry, pair.key), state_size);
        } else {
            __builtin_prefetch(at + 1024 + 64);
            qn_put_value_entry(entry, &pair, qn_put_wide);
            buffer->has_orders |= pair.order.size != 0;
        }
        used += bytes;
        at += size;
    }
    buffer->entries.end = used;
    buffer->entries.new_count += count;
    return at;
}

quern_status qn_buffer_add_pairs(qn_buffer *buffer, quern_bytes pairs, quern_error *err)
{
    for (const char *at = pairs.data, *end = at + pairs.size;;) {
        size_t state_size = buffer->state_size, wanted = 0;
        /* The usual sizes get loops of their own. */
        at = state_size == 0    ? add_batch(buffer, at, end, 0, &wanted)
             : state_size == 8  ? add_batch(buffer, at, end, 8, &wanted)
             : state_size == 16 ? add_batch(buffer, at, end, 16, &wanted)
                                : add_batch(buffer, at, end, state_size, &wanted);
        if (!wanted)
            return at ? QUERN_OK : QUERN_DAMAGED;
        QN_TRY(extend(buffer, wanted, err));
    }
}

qn_items qn_buffer_list(qn_buffer *buffer)
{
    qn_buffer_settle(buffer);
    size_t count = buffer->entries.count;
    qn_sort_item *items = (void *)(buffer->entries.base + buffer->entries.end);
    const char *base = buffer->entries.base;
    for (size_t i = 0, at = 0, state_size = buffer->state_size; i < count; i++) {
        __builtin_prefetch(base + at + 2048);
        __builtin_prefetch(base + at + 2048 + 64);
        items[i] = qn_item_at(base, at);
        at += qn_entry_bytes((const void *)(base + at), state_size);
    }
    return (qn_items){buffer->entries.base,           items, items + count, count, 0,
                      (uint32_t *)(items + 2 * count)};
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

void qn_buffer_merge_equals(qn_buffer *buffer)
{
    qn_sort_item *item = buffer->unread;
    uint32_t offset = item->offset;
    qn_entry *entry = qn_entry_of(buffer, item);
    for (; item + 1 != buffer->last && item[1].prefix == QN_REPEAT; item++) {
        qn_entry *next = qn_entry_of(buffer, item + 1);
        if (next->tag != entry->tag ||
            !buffer->table.fold->merge(buffer->table.task, qn_entry_state(entry),
                                       qn_entry_state(next)))
            break;
    }
    item->offset = offset;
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

size_t qn_buffer_next_singles(qn_buffer *buffer, const qn_sort_item *end, quern_bytes *keys,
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

size_t qn_buffer_clear(qn_buffer *buffer)
{
    size_t added = buffer->entries.added;
    qn_table_clear(&buffer->table);
    buffer->earlier_pairs += added;
    buffer->next_review = FIRST_REVIEW;
    buffer->entries = (qn_entries){.base = buffer->memory.data};
    buffer->batch_end = 0;
    buffer->has_orders = false;
    return added;
}

void qn_buffer_count_run(qn_buffer *buffer)
{
    if (buffer->pause)
        buffer->probing = --buffer->pause == 0;
}
