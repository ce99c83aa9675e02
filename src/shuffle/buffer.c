#include "shuffle/buffer.h"

enum {
    FIRST_REVIEW = 1 << 17,
    BATCH_STATES = QN_BATCH_BYTES / 32,
    PREFETCH_AHEAD = 8,
    LONGEST_PAUSE = 8,
    TABLE_SHARE = 8, /* the table gets this fraction of the limit */
};

void qn_buffer_init(qn_buffer *buffer, const quern_fold *fold, quern_task *task, size_t limit_bytes,
                    qn_budget *budget)
{
    *buffer = (qn_buffer){
        .memory = {.budget = budget},
        .limit_bytes = qn_min(limit_bytes, QN_MAX_BUFFER_BYTES),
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

static void settle(qn_buffer *buffer)
{
    qn_entries *entries = &buffer->entries;
    if (buffer->probing && entries->settled < entries->end)
        qn_table_settle(&buffer->table, entries);
    else
        entries->count += entries->new_count;
    entries->settled = entries->end;
    entries->added += entries->new_count;
    entries->new_count = 0;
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

/* Entries that are not folded gain nothing from a large buffer: dealing them leaves the cache.
 * Only a large job, which has large tasks, needs to keep its runs few. */
static size_t most_unfolded_bytes(const qn_buffer *buffer)
{
    return qn_clamp(buffer->input_bytes / 8, 16 * QN_MIB, 64 * QN_MIB);
}

/* The entries up to `end`, and two items for each. */
static size_t needed_bytes(const qn_buffer *buffer, size_t end)
{
    size_t count = buffer->entries.count + QN_BATCH_ENTRIES;
    return end + 2 * count * sizeof(qn_sort_item) + qn_sort_counts_bytes(count);
}

quern_status qn_buffer_make_room(qn_buffer *buffer, size_t entry_bytes, quern_error *err)
{
    settle(buffer);
    buffer->batch_end = 0;
    if (buffer->probing && buffer->entries.added >= buffer->next_review)
        review_probing(buffer);
    size_t table_limit = buffer->table.fold ? buffer->limit_bytes / TABLE_SHARE : 0;
    size_t limit =
        qn_min(buffer->limit_bytes - table_limit,
               buffer->probing || buffer->fills_up ? SIZE_MAX : most_unfolded_bytes(buffer));
    size_t end = buffer->entries.end + qn_max(entry_bytes, QN_BATCH_BYTES);
    size_t needed = needed_bytes(buffer, end);
    if (needed > limit && !qn_buffer_is_empty(buffer))
        return qn_error(err, QUERN_NO_MEMORY, "the buffer is full");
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

quern_status qn_buffer_extend(qn_buffer *buffer, size_t entry_bytes, size_t table_bytes,
                              quern_error *err)
{
    settle(buffer);
    buffer->batch_end = 0;
    size_t end = buffer->entries.end + qn_max(entry_bytes, QN_BATCH_BYTES);
    QN_TRY(qn_region_grow(&buffer->memory, needed_bytes(buffer, end), err));
    buffer->entries.base = buffer->memory.data;
    if (buffer->probing &&
        (end > QN_MAX_BUFFER_BYTES || qn_table_reserve(&buffer->table, &buffer->entries,
                                                       BATCH_STATES, table_bytes, err) != QUERN_OK))
        stop_probing(buffer);
    buffer->batch_end = end;
    return QUERN_OK;
}

qn_items qn_buffer_list(qn_buffer *buffer)
{
    settle(buffer);
    size_t count = buffer->entries.count;
    qn_sort_item *items = (void *)(buffer->entries.base + buffer->entries.end);
    const char *base = buffer->entries.base;
    for (size_t i = 0, at = 0, state_size = buffer->state_size; i < count; i++) {
        const qn_entry *entry = (const void *)(base + at);
        __builtin_prefetch(base + at + 2048);
        __builtin_prefetch(base + at + 2048 + 64);
        items[i] = (qn_sort_item){qn_sort_prefix(entry->key, entry->key_size),
                                  (uint32_t)(at + sizeof *entry), entry->key_size};
        at += qn_entry_bytes(entry, state_size);
    }
    return (qn_items){buffer->entries.base,           items, items + count, count, 0,
                      (uint32_t *)(items + 2 * count)};
}

static bool same_key(const qn_buffer *buffer, const qn_sort_item *a, const qn_sort_item *b)
{
    return qn_equal_wide(qn_bytes(buffer->entries.base + a->offset, a->size),
                         qn_bytes(buffer->entries.base + b->offset, b->size));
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
        items[i] = (qn_sort_item){0, items[i].offset - distance, key_size};
}

void qn_buffer_merge_equals(qn_buffer *buffer, qn_entry *entry)
{
    for (const qn_sort_item *item = buffer->unread - 1; buffer->unread != buffer->last;
         buffer->unread++) {
        qn_entry *next = qn_entry_of(buffer, buffer->unread);
        if (next->tag != entry->tag || !same_key(buffer, item, buffer->unread) ||
            !buffer->table.fold->merge(buffer->table.task, qn_entry_state(entry),
                                       qn_entry_state(next)))
            break;
    }
}

static bool next_sorted(qn_cursor *cursor)
{
    return qn_buffer_next((qn_buffer *)cursor, &cursor->pair);
}

qn_cursor *qn_buffer_sort(qn_buffer *buffer, qn_items list)
{
    qn_sort(list);
    for (size_t first = 0, i = 1; buffer->has_orders && i <= list.count; i++) {
        if (i + PREFETCH_AHEAD < list.count)
            __builtin_prefetch(qn_entry_of(buffer, &list.items[i + PREFETCH_AHEAD]));
        if (i < list.count && same_key(buffer, &list.items[first], &list.items[i]))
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
    while (item > buffer->unread && same_key(buffer, item - 1, item))
        item--;
    return item;
}

size_t qn_buffer_clear(qn_buffer *buffer)
{
    size_t added = buffer->entries.added;
    if (buffer->pause && added)
        buffer->probing = --buffer->pause == 0;
    qn_table_clear(&buffer->table);
    buffer->earlier_pairs += added;
    buffer->next_review = FIRST_REVIEW;
    buffer->entries = (qn_entries){.base = buffer->memory.data};
    buffer->batch_end = 0;
    buffer->has_orders = false;
    return added;
}
