/* The range is read in slices that fit the cache. Each is gathered from all runs, folded and sorted
 * there, and read before the next is gathered. No two pairs of different runs are ever merged.
 *
 * Every run has cut its blocks at keys of its own, so the slices follow the blocks' last pairs:
 *
 *     run 0   | c a d | f g h | m k p |      Whole blocks are taken in order of their last pair,
 *     run 1   | b e | j f k | n q |          here d, e and h, until the slice is full. The next
 *                                            such pair, k, is the slice's bound.
 *
 * Each run is then at an *edge* block, the only one that can have pairs on both sides of the bound.
 * Those before it join the slice, and the rest wait. The bound itself follows the slice straight
 * from its block, so a pair too long for any slice is never copied.
 *
 * Most blocks end with a fence rather than a pair, and runs of like data have the same fences. A
 * slice ends at such a fence where it can. Then the edge blocks join it whole, without a
 * comparison.
 *
 * A bound may fall among the values of one key. So a slice is never larger than planned, whatever
 * the keys, and a key of any size is streamed. */
#include "shuffle/slices.h"

enum {
    SLICE_BLOCKS = 32,       /* a slice's least size */
    FENCED_SLICE_BLOCKS = 8, /* the same, if it ends at a fence that most runs share */
    BLOCKS_PER_EDGE = 2,     /* whole blocks in a slice for each edge block, which is more work */
};
#define MAX_SLICE_BYTES (64 * QN_MIB)
#define NO_BLOCK UINT32_MAX

typedef struct qn_source {
    qn_run_reader reader;
    uint32_t first_whole, last_whole; /* its whole blocks in this slice, as a list */
    /* Once its block has been an edge: the offsets of the pairs that wait, other than the last. */
    bool is_listed;
    size_t waiting_count;
    uint16_t *waiting;
} source;

/* In `whole_blocks`, each starts with this. A copy of its pairs follows, unless they stay put. */
typedef struct whole_block {
    const char *pairs;
    uint32_t next, size;
} whole_block;

/* ---- The heap of runs ---- */

/* A fence comes before the pairs that have its key. */
static bool ends_earlier(const source *a, const source *b)
{
    int order = qn_compare_pairs(&a->reader.block.last, &b->reader.block.last);
    if (!order)
        order = b->reader.block.is_fenced - a->reader.block.is_fenced;
    return order ? order < 0 : a < b;
}

static void sift_down(qn_slices *self, size_t at)
{
    source **heap = self->heap, *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < self->heap_count; at = child) {
        child += child + 1 < self->heap_count && ends_earlier(heap[child + 1], heap[child]);
        if (ends_earlier(moved, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static quern_status next_block(qn_slices *self, source *from, quern_error *err)
{
    uint64_t offset = from->reader.next_offset;
    self->failed_run = (size_t)(from - self->sources);
    from->is_listed = false;
    QN_TRY(qn_run_reader_next(&from->reader, err));
    atomic_fetch_add_explicit(self->input.done_bytes, from->reader.next_offset - offset,
                              memory_order_relaxed);
    return QUERN_OK;
}

static quern_status advance_top(qn_slices *self, quern_error *err)
{
    QN_TRY(next_block(self, self->heap[0], err));
    if (!self->heap[0]->reader.block.count)
        self->heap[0] = self->heap[--self->heap_count];
    sift_down(self, 0);
    return QUERN_OK;
}

/* How many runs, from `at` down, have a block that ends with the same fence as the top one. */
static size_t count_same_fence(const qn_slices *self, size_t at)
{
    if (at >= self->heap_count || !self->heap[at]->reader.block.is_fenced ||
        !qn_equal_wide(self->heap[at]->reader.block.last.key, self->heap[0]->reader.block.last.key))
        return 0;
    return 1 + count_same_fence(self, 2 * at + 1) + count_same_fence(self, 2 * at + 2);
}

/* ---- Edge blocks ---- */

static quern_status list_pairs(qn_slices *self, source *from, quern_error *err)
{
    const qn_block *block = &from->reader.block;
    size_t at = 0, count = 0;
    for (qn_pair pair; at < block->last_offset && count + 1 < block->count; count++) {
        __builtin_prefetch(block->pairs.data + at + 512);
        from->waiting[count] = (uint16_t)at;
        at += qn_pair_get(block->pairs.data + at, 0, &pair);
    }
    from->waiting_count = count;
    from->is_listed = true;
    self->failed_run = (size_t)(from - self->sources);
    return at == block->last_offset ? QUERN_OK : qn_run_damaged(&from->reader, err);
}

/* Which side a pair is on is a coin toss that no branch predictor can learn, so the usual answer is
 * one comparison's result. */
static inline bool is_before(const qn_pair *pair, const qn_pair *bound, bool or_equal)
{
    for (size_t at = 0;; at += QN_PREFIX_BYTES) {
        uint64_t own = qn_sort_prefix(pair->key.data + at, pair->key.size - at);
        uint64_t other = qn_sort_prefix(bound->key.data + at, bound->key.size - at);
        if (own != other)
            return own < other;
        if (qn_prefix_is_whole(own))
            return quern_compare(pair->order, bound->order) < (int)or_equal;
    }
}

/* Moves the waiting pairs that come before `bound` to `taken`, and returns how many they are. The
 * bound's key must have slack after it. */
static size_t take_before(source *from, qn_pair bound, bool or_equal, uint16_t *taken)
{
    const char *pairs = from->reader.block.pairs.data;
    uint16_t *waiting = from->waiting;
    size_t count = from->waiting_count, taken_count = 0;
    for (size_t i = 0; i < count; i++) {
        qn_pair pair;
        qn_pair_get(pairs + waiting[i], SIZE_MAX, &pair);
        taken[taken_count] = waiting[i - taken_count] = waiting[i];
        taken_count += is_before(&pair, &bound, or_equal);
    }
    from->waiting_count -= taken_count;
    return taken_count;
}

/* ---- Gathering a slice ---- */

static whole_block *whole_at(const qn_slices *self, size_t offset)
{
    return (whole_block *)(void *)(self->whole_blocks.data + offset);
}

/* A slice is filled run by run, to keep equal pairs in order. Until then its blocks wait here. */
static quern_status take_whole_block(qn_slices *self, source *from, quern_error *err)
{
    const qn_block *block = &from->reader.block;
    quern_bytes pairs = {block->pairs.data,
                         block->is_fenced ? block->last_offset : block->pairs.size};
    bool stays = from->reader.object.memory.data && !from->is_listed;
    uint32_t offset = (uint32_t)self->whole_bytes;
    size_t needed = offset + sizeof(whole_block) + (stays ? 0 : pairs.size);
    QN_TRY(qn_region_grow(&self->whole_blocks, stays ? needed : qn_max(needed, self->usual_bytes),
                          err));
    char *start = (char *)(whole_at(self, offset) + 1), *end = start;
    for (size_t i = 0; from->is_listed && i < from->waiting_count; i++) {
        qn_pair unused;
        const char *pair = pairs.data + from->waiting[i];
        end = qn_put_wide(end, qn_bytes(pair, qn_pair_get(pair, 0, &unused)));
    }
    if (!stays)
        end = qn_put(end, qn_skip(pairs, from->is_listed ? block->last_offset : 0));

    *whole_at(self, offset) = stays ? (whole_block){pairs.data, NO_BLOCK, (uint32_t)pairs.size}
                                    : (whole_block){NULL, NO_BLOCK, (uint32_t)(end - start)};
    if (from->first_whole == NO_BLOCK)
        from->first_whole = offset;
    else
        whole_at(self, from->last_whole)->next = offset;
    from->last_whole = offset;
    self->whole_bytes = qn_round_up((size_t)(end - self->whole_blocks.data), sizeof(whole_block));
    return QUERN_OK;
}

static bool is_in_range(const qn_slices *self, const source *from)
{
    const qn_range *range = &self->input.range;
    return !range->bounded || quern_compare(from->reader.block.last.key, range->upper) < 0;
}

static size_t gathered_bytes(const qn_slices *self, const qn_block *block)
{
    return block->pairs.size + block->count * self->pair_bytes;
}

static quern_status take_whole_blocks(qn_slices *self, quern_error *err)
{
    self->whole_bytes = 0;
    self->position = QN_IN_SLICE;
    for (size_t bytes = 0; self->heap_count && is_in_range(self, self->heap[0]);) {
        size_t count = qn_max(count_same_fence(self, 0), 1);
        size_t with_these = bytes + count * gathered_bytes(self, &self->heap[0]->reader.block);
        bool is_shared = self->heap[0]->reader.block.is_fenced && 4 * count >= 3 * self->heap_count;
        self->bound_count = count;
        if (is_shared && with_these >= FENCED_SLICE_BLOCKS * self->input.block_bytes)
            return QUERN_OK;
        for (; self->bound_count; self->bound_count--) {
            bytes += gathered_bytes(self, &self->heap[0]->reader.block);
            if (bytes > self->slice_bytes)
                return QUERN_OK;
            QN_TRY(take_whole_block(self, self->heap[0], err));
            QN_TRY(advance_top(self, err));
        }
    }
    self->position = QN_IN_LAST_SLICE;
    return QUERN_OK;
}

static quern_status add_pairs(qn_slices *self, source *from, quern_bytes pairs, quern_error *err)
{
    self->failed_run = (size_t)(from - self->sources);
    quern_status st = qn_buffer_add_pairs(&self->buffer, pairs, err);
    return st == QUERN_DAMAGED ? qn_run_damaged(&from->reader, err) : st;
}

static quern_status add_whole_blocks(qn_slices *self, source *from, quern_error *err)
{
    for (uint32_t at = from->first_whole; at != NO_BLOCK; at = whole_at(self, at)->next) {
        const whole_block *block = whole_at(self, at);
        const void *pairs = block->pairs ? (const void *)block->pairs : block + 1;
        QN_TRY(add_pairs(self, from, qn_bytes(pairs, block->size), err));
    }
    from->first_whole = NO_BLOCK;
    return QUERN_OK;
}

static quern_status add_edge(qn_slices *self, source *from, quern_error *err)
{
    const qn_block *block = &from->reader.block, *top = &self->heap[0]->reader.block;
    bool is_last = self->position == QN_IN_LAST_SLICE;
    const qn_pair bound = is_last ? (qn_pair){.key = self->input.range.upper} : top->last;
    if (!from->is_listed && block->is_fenced && qn_equal_wide(block->last.key, bound.key))
        return add_pairs(self, from, qn_bytes(block->pairs.data, block->last_offset), err);

    if (!from->is_listed)
        QN_TRY(list_pairs(self, from, err));
    uint16_t taken[QN_MAX_BLOCK_PAIRS];
    size_t count =
        take_before(from, bound, !is_last && !top->is_fenced && from <= self->heap[0], taken);
    char pairs[4096 + QN_SLACK], *end = pairs;
    for (size_t i = 0; i < count; i++) {
        qn_pair unused;
        quern_bytes pair = {block->pairs.data + taken[i], 0};
        pair.size = qn_pair_get(pair.data, 0, &unused);
        if (pair.size > (size_t)(pairs + sizeof pairs - QN_SLACK - end)) {
            QN_TRY(add_pairs(self, from, qn_bytes(pairs, (size_t)(end - pairs)), err));
            QN_TRY(add_pairs(self, from, pair, err));
            end = pairs;
        } else {
            end = qn_put_wide(end, pair);
        }
    }
    return add_pairs(self, from, qn_bytes(pairs, (size_t)(end - pairs)), err);
}

static void keep_lower(qn_slices *self, quern_bytes key)
{
    self->lower_bytes = qn_min(key.size, sizeof self->lower);
    qn_put(self->lower, qn_bytes(key.data, self->lower_bytes));
}

/* Makes the slice's bound the next one's lower key. Returns how many bytes it shares with the old
 * lower key, as do all the keys between them. */
static size_t pass_bound(qn_slices *self)
{
    const qn_range *range = &self->input.range;
    quern_bytes upper = self->position == QN_IN_SLICE ? self->heap[0]->reader.block.last.key
                        : range->bounded              ? range->upper
                                                      : quern_text("");
    size_t shared =
        qn_common_prefix(self->lower, upper.data, qn_min(self->lower_bytes, upper.size));
    keep_lower(self, upper);
    return shared;
}

static QN_NOINLINE quern_status next_slice(qn_slices *self, quern_error *err)
{
    qn_buffer *buffer = &self->buffer;
    for (; self->bound_count; self->bound_count--)
        QN_TRY(advance_top(self, err));
    QN_TRY(take_whole_blocks(self, err));
    /* Equal keys meet in the sort anyway, so the table must save that a good part of its work. */
    size_t added = qn_buffer_clear(buffer);
    buffer->probing = self->input.fold && buffer->yielded <= added / 4 * 3;
    for (source *from = self->sources; from < self->sources + self->source_count; from++) {
        QN_TRY(add_whole_blocks(self, from, err));
        if (from->reader.block.count)
            QN_TRY(add_edge(self, from, err));
    }
    size_t depth = pass_bound(self);
    if (qn_buffer_is_empty(buffer))
        return QUERN_OK;
    qn_buffer_sort(buffer, qn_buffer_list(buffer, depth));
    self->last_key = qn_buffer_last_key(buffer);
    self->pair_count += buffer->entries.added;
    return QUERN_OK;
}

static inline bool next_in_slice(qn_slices *self)
{
    const qn_sort_item *item = self->buffer.unread;
    if (QN_UNLIKELY(!qn_buffer_next(&self->buffer, &self->cursor.pair)))
        return false;
    self->cursor.repeats_key = item->prefix == QN_REPEAT;
    self->cursor.key_stays = self->buffer.unread <= self->last_key;
    return true;
}

static QN_NOINLINE bool next_after_slice(qn_slices *self)
{
    qn_cursor *cursor = &self->cursor;
    cursor->key_stays = cursor->repeats_key = false;
    while (cursor->status == QUERN_OK &&
           (self->position == QN_BEFORE_SLICE ||
            (self->position == QN_IN_SLICE && self->heap[0]->reader.block.is_fenced))) {
        cursor->status = next_slice(self, cursor->err);
        if (cursor->status == QUERN_OK && next_in_slice(self))
            return true;
    }
    if (cursor->status != QUERN_OK || self->position == QN_IN_LAST_SLICE)
        return false;
    self->position = QN_BEFORE_SLICE;
    self->pair_count++;
    cursor->pair = self->heap[0]->reader.block.last;
    if (cursor->pair.type == QN_STATE) {
        qn_unpack_state(cursor->pair.value, self->bound_state, self->buffer.state_size);
        cursor->pair.value = qn_bytes(self->bound_state, self->buffer.state_size);
    }
    return true;
}

static bool next_pair(qn_cursor *cursor)
{
    return next_in_slice((qn_slices *)cursor) || next_after_slice((qn_slices *)cursor);
}

static size_t next_singles(qn_cursor *cursor, quern_bytes *keys, quern_value *values)
{
    qn_slices *self = (qn_slices *)cursor;
    return cursor->key_stays ? qn_buffer_next_singles(&self->buffer, self->last_key, keys, values)
                             : 0;
}

/* ---- Opening ---- */

static size_t bytes_per_pair(const quern_fold *fold)
{
    return qn_sorted_pair_bytes(fold ? fold->state_size : 0);
}

/* The most that one of the run's edge blocks adds to a slice. */
static size_t edge_bytes(const qn_run *run, const quern_fold *fold)
{
    return qn_min(run->largest_block, QN_MAX_BLOCK_BYTES) + run->most_pairs * bytes_per_pair(fold);
}

static size_t source_bytes(const qn_run *run)
{
    return sizeof(source) + sizeof(source *) + run->most_pairs * sizeof(uint16_t);
}

size_t qn_slices_cost(const qn_run *run, const quern_fold *fold)
{
    return source_bytes(run) + qn_run_reader_cost(run) + edge_bytes(run, fold) * 3 / 2;
}

size_t qn_slices_ahead_room(size_t memory_bytes, size_t cost)
{
    return (memory_bytes - qn_min(memory_bytes, 2 * cost)) / 8 * 5;
}

/* Drops the pairs before the range. */
static quern_status start_source(qn_slices *self, source *from, quern_error *err)
{
    const qn_block *block = &from->reader.block;
    quern_bytes lower = self->input.range.lower;
    do
        QN_TRY(next_block(self, from, err));
    while (block->count && quern_compare(block->last.key, lower) < block->is_fenced);
    if (!block->count)
        return QUERN_OK;
    self->heap[self->heap_count++] = from;
    if (!lower.size)
        return QUERN_OK;
    uint16_t dropped[QN_MAX_BLOCK_PAIRS];
    QN_TRY(list_pairs(self, from, err));
    take_before(from, (qn_pair){.key = lower}, false, dropped);
    return QUERN_OK;
}

static quern_status open_sources(qn_slices *self, uint64_t all_bytes, size_t ahead_room,
                                 quern_error *err)
{
    const qn_slices_input *input = &self->input;
    uint16_t *waiting = (uint16_t *)(self->heap + input->run_count);
    qn_unwire runs = {input->runs, false};
    while (self->source_count < input->run_count) {
        qn_run run = qn_run_load(&runs);
        size_t i = self->failed_run = self->source_count++;
        source *from = &self->sources[i];
        *from = (source){.first_whole = NO_BLOCK, .waiting = waiting};
        waiting += run.most_pairs;
        QN_TRY(qn_run_reader_open(&from->reader, input->store, &run, i < input->open_files,
                                  qn_run_ahead_bytes(&run, all_bytes, ahead_room), input->budget,
                                  err));
        QN_TRY(start_source(self, from, err));
    }
    for (size_t i = self->heap_count / 2; i--;)
        sift_down(self, i);
    return QUERN_OK;
}

/* Returns the end of the copy, which has slack after it. */
static char *keep_bound(quern_bytes *bound, char *room)
{
    char *end = qn_put(room, *bound);
    bound->data = room;
    return end;
}

/* A slice's whole blocks are held twice, and half of the memory is left to the reducer. */
static size_t choose_slice_bytes(const qn_slices_input *input, size_t all_edges_bytes)
{
    size_t wanted = qn_max(BLOCKS_PER_EDGE * all_edges_bytes, SLICE_BLOCKS * input->block_bytes);
    size_t half = qn_budget_left(input->budget) / 2;
    size_t affordable = qn_max((half - qn_min(half, all_edges_bytes)) / 2, all_edges_bytes / 4);
    return qn_min(qn_min(wanted, affordable), MAX_SLICE_BYTES);
}

quern_status qn_slices_open(qn_slices *slices, const qn_slices_input *input, quern_error *err)
{
    *slices = (qn_slices){{next_pair, next_singles, .err = err},
                          .input = *input,
                          .memory = {.budget = input->budget},
                          .pair_bytes = bytes_per_pair(input->fold),
                          .whole_blocks = {.budget = input->budget}};
    qn_buffer_init(&slices->buffer, input->fold, input->task, 0, input->budget);
    qn_range *range = &slices->input.range;
    size_t sources_bytes = 0, all_edges_bytes = 0, all_bytes = 0, cost = 0;
    qn_unwire runs = {input->runs, false};
    for (size_t i = 0; i < input->run_count; i++) {
        qn_run run = qn_run_load(&runs);
        sources_bytes += source_bytes(&run);
        all_bytes += qn_run_wanted_bytes(&run);
        cost += qn_slices_cost(&run, input->fold);
        all_edges_bytes += edge_bytes(&run, input->fold);
    }
    QN_TRY(qn_region_reserve(&slices->memory, sources_bytes + range->lower.size + range->upper.size,
                             err));
    slices->sources = (void *)slices->memory.data;
    slices->heap = (void *)(slices->sources + input->run_count);
    keep_bound(&range->upper, keep_bound(&range->lower, slices->memory.data + sources_bytes));
    keep_lower(slices, range->lower);

    size_t ahead_room =
        input->reads_ahead ? qn_slices_ahead_room(qn_budget_left(input->budget), cost) : 0;
    quern_status st = open_sources(slices, all_bytes, ahead_room, err);
    slices->slice_bytes = slices->buffer.limit_bytes = choose_slice_bytes(input, all_edges_bytes);
    /* Memory that grows in small steps comes in small pages, whose faults cost more than a slice.
     */
    slices->usual_bytes = qn_min(slices->slice_bytes, all_bytes);
    qn_region_unshelve(&slices->buffer.memory, slices->usual_bytes);
    return st == QUERN_OK ? qn_region_grow(&slices->buffer.memory, slices->usual_bytes, err) : st;
}

void qn_slices_release(qn_slices *slices)
{
    for (size_t i = 0; i < slices->source_count; i++)
        qn_run_reader_release(&slices->sources[i].reader);
    slices->source_count = 0;
    qn_region_release(&slices->memory);
    qn_region_release(&slices->whole_blocks);
    qn_region_shelve(&slices->buffer.memory);
    qn_buffer_release(&slices->buffer);
}
