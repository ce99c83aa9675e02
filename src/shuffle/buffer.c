#include "shuffle/buffer.h"

enum {
    FIRST_REVIEW = 1 << 17,
    BATCH_STATES = QN_BATCH_BYTES / 32,
    PREFETCH_AHEAD = 16,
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
    buffer->rows = (qn_rows_in_use){0};
    buffer->batch_end = 0;
}

static qn_row *row_at(const qn_buffer *buffer, size_t offset)
{
    return (qn_row *)(void *)(buffer->rows.base + offset);
}

static qn_row *row_of(const qn_buffer *buffer, const qn_sort_entry *entry)
{
    return row_at(buffer, entry->offset - sizeof(qn_row));
}

static void settle(qn_buffer *buffer)
{
    qn_rows_in_use *rows = &buffer->rows;
    if (buffer->probing && rows->settled < rows->end)
        qn_table_settle(&buffer->table, rows);
    for (; rows->settled < rows->end; rows->count++, rows->added++)
        rows->settled += qn_row_bytes(row_at(buffer, rows->settled), buffer->state_size);
}

/* A probe costs about a third of what sorting and merging its row would, so a third of the pairs
 * must fold. Where fewer have so far, the repeats still hint at how many keys there are: n draws
 * from k keys repeat about n * n / 2k times. A third will fold if the table can hold most of them,
 * and the task is long enough. */
static bool probing_pays(const qn_buffer *buffer, size_t distinct)
{
    double added = (double)buffer->rows.added, repeats = added - (double)distinct;
    if (repeats >= added / 3)
        return true;
    double keys = added * added / (2 * repeats + 1);
    double key_bytes =
        (double)buffer->rows.end / (double)buffer->rows.count + 2 * sizeof(qn_sort_entry);
    uint64_t done_bytes = buffer->done_bytes ? atomic_load(buffer->done_bytes) : 0;
    double share_left = (double)(buffer->input_bytes - qn_min(done_bytes, buffer->input_bytes)) /
                        (double)(done_bytes + 1);
    double pairs = added + (added + (double)buffer->earlier_pairs) * share_left;
    return keys < pairs && keys * key_bytes < 1.5 * (double)buffer->limit_bytes;
}

static void review_probing(qn_buffer *buffer)
{
    buffer->next_review *= 2;
    buffer->probing = probing_pays(buffer, buffer->rows.count);
    if (!buffer->probing)
        qn_table_release(&buffer->table);
}

/* Rows that are not folded gain nothing from a large buffer: their sort leaves the cache, to spare
 * a merge level. Only a large job, which has large tasks, needs to keep its runs few. */
static size_t most_unfolded_bytes(const qn_buffer *buffer)
{
    return qn_clamp(buffer->input_bytes / 4, 16 * QN_MIB, 64 * QN_MIB);
}

quern_status qn_buffer_make_room(qn_buffer *buffer, size_t row_bytes, quern_error *err)
{
    settle(buffer);
    buffer->batch_end = 0;
    if (buffer->probing && buffer->rows.added >= buffer->next_review)
        review_probing(buffer);
    size_t table_limit = buffer->table.fold ? buffer->limit_bytes / TABLE_SHARE : 0;
    size_t limit = qn_min(buffer->limit_bytes - table_limit,
                          buffer->probing ? SIZE_MAX : most_unfolded_bytes(buffer));
    size_t end = buffer->rows.end + qn_max(row_bytes, QN_BATCH_BYTES);
    size_t count = buffer->rows.count + QN_BATCH_ROWS;
    size_t needed = end + count * sizeof(qn_sort_entry) + qn_sort_scratch_bytes(count);
    if (needed > limit && !qn_buffer_is_empty(buffer))
        return qn_error(err, QUERN_NO_MEMORY, "the buffer is full");
    if (needed > buffer->memory.capacity) {
        quern_status st = needed * 2 < limit
                              ? qn_region_grow(&buffer->memory, needed, err)
                              : qn_region_reserve(&buffer->memory, qn_max(needed, limit), err);
        if (st == QUERN_NO_MEMORY)
            st = qn_region_grow(&buffer->memory, needed, err);
        QN_TRY(st);
        buffer->rows.base = buffer->memory.data;
    }
    if (buffer->probing)
        QN_TRY(qn_table_reserve(&buffer->table, &buffer->rows, BATCH_STATES, table_limit, err));
    buffer->batch_end = end;
    return QUERN_OK;
}

static bool same_key(const qn_buffer *buffer, const qn_sort_entry *a, const qn_sort_entry *b)
{
    return qn_equal_wide(qn_bytes(buffer->rows.base + a->offset, a->size),
                         qn_bytes(buffer->rows.base + b->offset, b->size));
}

/* Sorts the entries of one key by their order keys. Meanwhile an entry stands for the order key,
 * which lies at one distance from the key in all of them; an entry without one stands for no bytes
 * there. */
static void sort_by_order(qn_buffer *buffer, qn_sort_entry *entries, size_t count, void *scratch)
{
    uint32_t key_size = entries->size, distance = key_size + (uint32_t)sizeof(uint32_t);
    for (size_t i = 0; i < count; i++) {
        quern_bytes order = qn_row_pair(row_of(buffer, &entries[i])).order;
        entries[i] = (qn_sort_entry){qn_sort_prefix(order.data, order.size),
                                     entries[i].offset + distance, (uint32_t)order.size};
    }
    qn_sort(buffer->rows.base, entries, count, scratch);
    for (size_t i = 0; i < count; i++)
        entries[i] = (qn_sort_entry){0, entries[i].offset - distance, key_size};
}

static inline qn_row *take_row(qn_buffer *buffer)
{
    if (buffer->last - buffer->unread > PREFETCH_AHEAD) {
        const qn_sort_entry *ahead = buffer->unread + PREFETCH_AHEAD;
        const char *row = (const char *)row_of(buffer, ahead);
        size_t last_byte = buffer->usual_row_bytes - 1;
        for (size_t at = 0; at < last_byte; at += 64)
            __builtin_prefetch(row + at);
        __builtin_prefetch(row + last_byte);
    }
    return row_of(buffer, buffer->unread++);
}

static bool next_sorted(qn_cursor *cursor)
{
    qn_buffer *buffer = (qn_buffer *)cursor;
    if (buffer->unread == buffer->last)
        return false;
    const qn_sort_entry *entry = buffer->unread;
    qn_row *row = take_row(buffer);
    buffer->yielded++;
    if (!qn_row_is_state(row)) {
        cursor->pair = qn_row_pair(row);
        return true;
    }
    int64_t *state = qn_row_state(row);
    while (!buffer->probing && buffer->unread != buffer->last &&
           row_of(buffer, buffer->unread)->tag == row->tag &&
           same_key(buffer, entry, buffer->unread) &&
           buffer->table.fold->merge(buffer->table.task, state,
                                     qn_row_state(row_of(buffer, buffer->unread))))
        take_row(buffer);
    cursor->pair = (qn_pair){{row->key, row->key_size},
                             {row->key, 0},
                             qn_pack_state(buffer->packed, state, buffer->state_size),
                             QN_STATE};
    return true;
}

qn_cursor *qn_buffer_sort(qn_buffer *buffer)
{
    settle(buffer);
    size_t count = buffer->rows.count;
    qn_sort_entry *entries = (void *)(buffer->rows.base + buffer->rows.end);
    for (size_t i = 0, at = 0; i < count; i++) {
        const qn_row *row = row_at(buffer, at);
        __builtin_prefetch((const char *)row + 2048);
        entries[i] = (qn_sort_entry){qn_sort_prefix(row->key, row->key_size),
                                     (uint32_t)(at + sizeof *row), row->key_size};
        at += qn_row_bytes(row, buffer->state_size);
    }
    qn_sort(buffer->rows.base, entries, count, entries + count);

    for (size_t first = 0, i = 1; buffer->has_orders && i <= count; i++) {
        if (i + PREFETCH_AHEAD < count)
            __builtin_prefetch(row_of(buffer, &entries[i + PREFETCH_AHEAD]));
        if (i < count && same_key(buffer, &entries[first], &entries[i]))
            continue;
        if (i - first > 1)
            sort_by_order(buffer, entries + first, i - first, entries + count);
        first = i;
    }
    buffer->cursor = (qn_cursor){.next = next_sorted};
    buffer->unread = entries;
    buffer->last = entries + count;
    buffer->yielded = 0;
    buffer->usual_row_bytes = qn_clamp(qn_divide_up(buffer->rows.end, qn_max(count, 1)), 32, 256);
    return &buffer->cursor;
}

size_t qn_buffer_clear(qn_buffer *buffer)
{
    size_t added = buffer->rows.added;
    /* Equal keys have met in the sort, which shows whether they have begun to repeat again. */
    if (buffer->table.fold && added)
        buffer->probing = probing_pays(buffer, buffer->yielded);
    qn_table_clear(&buffer->table);
    buffer->earlier_pairs += added;
    buffer->next_review = FIRST_REVIEW;
    buffer->rows = (qn_rows_in_use){.base = buffer->memory.data};
    buffer->batch_end = 0;
    buffer->has_orders = false;
    return added;
}
