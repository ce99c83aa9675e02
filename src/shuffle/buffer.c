/* A buffer's memory, and whether it folds. buffer_adding.c fills it, and buffer_sorting.c reads it.
 */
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

quern_status qn_buffer_extend(qn_buffer *buffer, size_t entry_bytes, quern_error *err)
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
