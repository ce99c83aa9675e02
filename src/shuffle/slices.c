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
 * A bound may fall among the values of one key. So a slice is never larger than planned, whatever
 * the keys, and a key of any size is streamed. */
#include "shuffle/slices.h"

enum {
    SLICE_BLOCKS = 32,   /* a slice's least size */
    BLOCKS_PER_EDGE = 2, /* whole blocks in a slice for each edge block, which is more work */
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

/* In `whole_blocks`, each starts with this. */
typedef struct whole_block {
    uint32_t next, size;
} whole_block;

/* ---- The heap of runs ---- */

static bool ends_earlier(const source *a, const source *b)
{
    int order = qn_compare_pairs(&a->reader.block.last, &b->reader.block.last);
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
    uint32_t offset = (uint32_t)self->whole_bytes;
    size_t needed = offset + sizeof(whole_block) + block->pairs.size;
    QN_TRY(qn_region_grow(&self->whole_blocks, qn_max(needed, self->usual_bytes), err));
    char *start = (char *)(whole_at(self, offset) + 1), *end = start;
    for (size_t i = 0; from->is_listed && i < from->waiting_count; i++) {
        qn_pair unused;
        const char *pair = block->pairs.data + from->waiting[i];
        end = qn_put_wide(end, qn_bytes(pair, qn_pair_get(pair, 0, &unused)));
    }
    end = qn_put(end, qn_skip(block->pairs, from->is_listed ? block->last_offset : 0));

    *whole_at(self, offset) = (whole_block){NO_BLOCK, (uint32_t)(end - start)};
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

static quern_status take_whole_blocks(qn_slices *self, quern_error *err)
{
    self->whole_bytes = 0;
    for (size_t bytes = 0; self->heap_count && is_in_range(self, self->heap[0]);) {
        const qn_block *block = &self->heap[0]->reader.block;
        bytes += block->pairs.size + block->count * self->pair_bytes;
        if (bytes > self->slice_bytes) {
            self->position = QN_IN_SLICE;
            return QUERN_OK;
        }
        QN_TRY(take_whole_block(self, self->heap[0], err));
        QN_TRY(advance_top(self, err));
    }
    self->position = QN_IN_LAST_SLICE;
    return QUERN_OK;
}

QN_INLINE quern_status add_pair(qn_slices *self, const qn_pair *pair, quern_error *err)
{
    qn_buffer *buffer = &self->buffer;
    size_t state_size = buffer->state_size;
    size_t bytes = pair->type == QN_STATE ? qn_state_entry_bytes(pair->key.size, state_size)
                                          : qn_value_entry_bytes(pair);
    if (QN_UNLIKELY(!qn_buffer_fits(buffer, bytes)))
        QN_TRY(qn_buffer_extend(buffer, bytes, self->slice_bytes / 8, err));
    if (pair->type == QN_STATE)
        qn_unpack_state(pair->value, qn_buffer_add_state(buffer, pair->key, state_size),
                        state_size);
    else
        qn_buffer_add_value(buffer, pair, qn_put_wide);
    return QUERN_OK;
}

static quern_status add_whole_blocks(qn_slices *self, source *from, quern_error *err)
{
    self->failed_run = (size_t)(from - self->sources);
    for (uint32_t at = from->first_whole; at != NO_BLOCK; at = whole_at(self, at)->next) {
        quern_bytes pairs = qn_bytes(whole_at(self, at) + 1, whole_at(self, at)->size);
        while (pairs.size) {
            qn_pair pair;
            size_t size = qn_pair_get(pairs.data, pairs.size, &pair);
            if (QN_UNLIKELY(size > pairs.size))
                return qn_run_damaged(&from->reader, err);
            QN_TRY(add_pair(self, &pair, err));
            pairs = qn_skip(pairs, size);
        }
    }
    from->first_whole = NO_BLOCK;
    return QUERN_OK;
}

static quern_status add_edge(qn_slices *self, source *from, quern_error *err)
{
    if (!from->is_listed)
        QN_TRY(list_pairs(self, from, err));
    uint16_t taken[QN_MAX_BLOCK_PAIRS];
    const source *top = self->heap[0];
    size_t count = self->position == QN_IN_SLICE
                       ? take_before(from, top->reader.block.last, from <= top, taken)
                       : take_before(from, (qn_pair){.key = self->input.range.upper}, false, taken);
    for (size_t i = 0; i < count; i++) {
        qn_pair pair;
        qn_pair_get(from->reader.block.pairs.data + taken[i], SIZE_MAX, &pair);
        QN_TRY(add_pair(self, &pair, err));
    }
    return QUERN_OK;
}

static QN_NOINLINE quern_status next_slice(qn_slices *self, quern_error *err)
{
    qn_buffer *buffer = &self->buffer;
    if (self->position == QN_AT_BOUND)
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
    if (qn_buffer_is_empty(buffer))
        return QUERN_OK;
    qn_buffer_sort(buffer, qn_buffer_list(buffer));
    self->last_key = qn_buffer_last_key(buffer);
    self->pair_count += buffer->entries.added;
    return QUERN_OK;
}

static bool next_pair(qn_cursor *cursor)
{
    qn_slices *self = (qn_slices *)cursor;
    if (QN_UNLIKELY(self->position == QN_BEFORE_SLICE || self->position == QN_AT_BOUND))
        cursor->status = next_slice(self, cursor->err);
    if (QN_UNLIKELY(cursor->status != QUERN_OK))
        return false;
    if (QN_LIKELY(qn_buffer_next(&self->buffer, &cursor->pair))) {
        cursor->key_stays = self->buffer.unread <= self->last_key;
        return true;
    }
    cursor->key_stays = false;
    if (self->position == QN_IN_LAST_SLICE)
        return false;
    self->position = QN_AT_BOUND;
    self->pair_count++;
    cursor->pair = self->heap[0]->reader.block.last;
    if (cursor->pair.type == QN_STATE) {
        qn_unpack_state(cursor->pair.value, self->bound_state, self->buffer.state_size);
        cursor->pair.value = qn_bytes(self->bound_state, self->buffer.state_size);
    }
    return true;
}

/* ---- Opening ---- */

/* A header, a padded key, a state that is no longer packed, and two items to sort by. */
static size_t bytes_per_pair(const quern_fold *fold)
{
    return (fold ? qn_state_entry_bytes(16, fold->state_size) : 2 * sizeof(qn_entry)) +
           2 * sizeof(qn_sort_item);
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
    while (block->count && quern_compare(block->last.key, lower) < 0);
    if (!block->count)
        return QUERN_OK;
    self->heap[self->heap_count++] = from;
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
    *slices = (qn_slices){{.next = next_pair, .err = err},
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

    size_t ahead_room =
        input->reads_ahead ? qn_slices_ahead_room(qn_budget_left(input->budget), cost) : 0;
    quern_status st = open_sources(slices, all_bytes, ahead_room, err);
    slices->slice_bytes = choose_slice_bytes(input, all_edges_bytes);
    /* Memory that grows in small steps comes in small pages, whose faults cost more than a slice.
     */
    slices->usual_bytes = qn_min(slices->slice_bytes, all_bytes);
    return st == QUERN_OK ? qn_region_grow(&slices->buffer.memory, slices->usual_bytes, err) : st;
}

void qn_slices_release(qn_slices *slices)
{
    for (size_t i = 0; i < slices->source_count; i++)
        qn_run_reader_release(&slices->sources[i].reader);
    slices->source_count = 0;
    qn_region_release(&slices->memory);
    qn_region_release(&slices->whole_blocks);
    qn_buffer_release(&slices->buffer);
}
