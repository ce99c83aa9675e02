/* The first pairs are a sample, from which the fences are chosen. From then on the buffer holds
 * just one batch at a time, in the first cache, and each pair goes from there to the end of its
 * bin. When there are enough, each bin is written as a block.
 *
 * Where the first pairs say little of the rest, the buffer gathers a whole run and that is sampled.
 * So is a fold's table. A bin that turns out too large for a block is sorted, since sorted pairs
 * can be cut anywhere. So a sample that misleads costs time, and nothing else. */
#include "shuffle/deal.h"

#include <stdlib.h>

enum {
    MOST_BINS = 2048,    /* roughly; the end of each must stay in the cache */
    SAMPLE_PER_BIN = 24, /* so that hardly any bin is twice as large as planned */
    CHUNKS_PER_BIN = 6,
    BATCH = QN_FENCE_BATCH,
    PACKED_STATE_BYTES = QUERN_MAX_STATE_SIZE / 8 * QN_PACKED_BYTES + QN_SLACK,
    OVERRUN = 32, /* of qn_put_wide */
};

#define LEAST_LIMIT_BYTES (8 * (size_t)QN_BATCH_BYTES) /* so that a run holds a batch */
#define MOST_LIMIT_BYTES (3 * QN_GIB)                  /* offsets have 32 bits */

/* A list of chunks of pairs. All places are offsets in `chunks`. */
typedef struct qn_bin {
    uint32_t at, end; /* the room in the last chunk */
    uint32_t count, closed_bytes;
    uint32_t first, last;
} bin;

typedef struct chunk {
    uint32_t next, size;
    char pairs[];
} chunk;

static chunk *chunk_at(const qn_dealer *self, uint32_t offset)
{
    return (chunk *)(void *)(self->chunks.data + offset);
}

static inline qn_pair packed_pair(qn_entry *entry, size_t state_size, char room[PACKED_STATE_BYTES])
{
    if (!qn_entry_is_state(entry))
        return qn_entry_pair(entry);
    return (qn_pair){{entry->key, entry->key_size},
                     .value = qn_pack_state(room, qn_entry_state(entry), state_size),
                     .type = QN_STATE};
}

/* ---- Memory ---- */

/* A run that stays in the last cache is the cheapest. Only a large job, which has large tasks,
 * needs to keep its runs few. */
static size_t run_bytes(const qn_dealer *self)
{
    size_t wanted = qn_clamp(self->buffer->input_bytes / 8, 16 * QN_MIB, 64 * QN_MIB);
    return qn_min(self->fills_up ? SIZE_MAX : wanted, self->limit_bytes / 3 * 2);
}

/* For the chunks and the sorter. The buffer may need a quarter of the limit for one long pair. */
static size_t room_bytes(const qn_dealer *self)
{
    size_t held = qn_max(self->buffer->memory.capacity, self->limit_bytes / 4);
    return qn_max(self->limit_bytes - qn_min(held, self->limit_bytes), self->limit_bytes / 4);
}

static void start_over(qn_dealer *self)
{
    qn_fences_release(&self->fences);
    free(self->bins);
    self->bins = NULL;
    qn_region_trim(&self->chunks, self->limit_bytes / 8 * 3);
    self->buffer->unfolded_bytes = qn_min(run_bytes(self) / 8, 8 * QN_MIB);
}

void qn_dealer_init(qn_dealer *dealer, qn_buffer *buffer, qn_run_writer *writer, qn_wire *runs,
                    size_t limit_bytes, bool fills_up)
{
    qn_budget *budget = buffer->memory.budget;
    *dealer = (qn_dealer){buffer,   writer,
                          runs,     qn_clamp(limit_bytes, LEAST_LIMIT_BYTES, MOST_LIMIT_BYTES),
                          fills_up, .chunks = {.budget = budget}};
    qn_buffer_init(&dealer->sorter, buffer->table.fold, buffer->table.task, 0, budget);
    dealer->sorter.probing = false;
    buffer->limit_bytes = qn_min(limit_bytes / 8 * 5, QN_MAX_BUFFER_BYTES);
    buffer->is_dealt = true;
    start_over(dealer);
}

void qn_dealer_release(qn_dealer *dealer)
{
    qn_region_shelve(&dealer->chunks);
    qn_buffer_release(&dealer->sorter);
    start_over(dealer);
}

/* ---- Writing a run ---- */

quern_status qn_write_sorted(qn_cursor *pairs, qn_run_writer *writer, quern_error *err)
{
    while (pairs->next(pairs)) {
        qn_pair pair = pairs->pair;
        char room[PACKED_STATE_BYTES];
        if (pair.type == QN_STATE)
            pair.value = qn_pack_state(room, (const void *)pair.value.data, pair.value.size);
        QN_TRY(qn_run_writer_add(writer, &pair, err));
    }
    return QUERN_OK;
}

static void close_chunk(const qn_dealer *self, bin *to, uint32_t next)
{
    *chunk_at(self, to->last) = (chunk){next, to->at - to->last - (uint32_t)sizeof(chunk)};
    to->closed_bytes += chunk_at(self, to->last)->size;
}

static quern_status sort_and_write(qn_dealer *self, const bin *from, quern_error *err)
{
    qn_buffer *sorter = &self->sorter;
    if (self->chunks.capacity + self->sort_bytes > room_bytes(self))
        qn_region_trim(&self->chunks, self->used_bytes);
    qn_buffer_clear(sorter);
    for (size_t at = from->first, done = 0; done < from->closed_bytes;) {
        const chunk *next = chunk_at(self, (uint32_t)at);
        QN_TRY(qn_buffer_add_pairs(sorter, qn_bytes(next->pairs, next->size), err));
        done += next->size;
        at = next->next;
    }
    return qn_write_sorted(qn_buffer_sort(sorter, qn_buffer_list(sorter, 0)), self->writer, err);
}

static QN_NOINLINE QN_HOT quern_status write_bin(qn_dealer *self, const bin *from,
                                                 quern_bytes fence, quern_error *err)
{
    char *to;
    QN_TRY(qn_run_writer_begin_bin(self->writer, from->count, from->closed_bytes, &to, err));
    for (size_t at = from->first, done = 0; done < from->closed_bytes;) {
        const chunk *next = chunk_at(self, (uint32_t)at);
        const char *later = (const char *)chunk_at(self, next->next ? next->next : from[1].first);
        for (size_t i = 0, size = next->size; i < size; i += 64) {
            __builtin_prefetch(later + i);
            qn_put_wide(to + done + i, qn_bytes(next->pairs + i, 64));
        }
        done += next->size;
        at = next->next;
    }
    qn_run_writer_end_bin(self->writer, from->count, from->closed_bytes, fence);
    return QUERN_OK;
}

/* The last bin has no fence, so it is sorted too. */
static quern_status write_run(qn_dealer *self, quern_error *err)
{
    size_t sorted_bytes = 0;
    for (size_t i = 0; i <= self->fences.count; i++) {
        bin *from = &self->bins[i];
        if (!from->count)
            continue;
        close_chunk(self, from, 0);
        if (i < self->fences.count &&
            qn_run_writer_takes_bin(self->writer, from->count, from->closed_bytes)) {
            QN_TRY(write_bin(self, from, self->fences.keys[i], err));
        } else {
            QN_TRY(sort_and_write(self, from, err));
            sorted_bytes += from->closed_bytes;
        }
        *from = (bin){0};
    }
    self->is_uneven = sorted_bytes > self->used_bytes / 8;
    self->used_bytes = self->sort_bytes = 0;
    if (self->sorter.memory.capacity > self->limit_bytes / 16)
        qn_buffer_release(&self->sorter);
    return qn_run_writer_finish(self->writer, self->runs, err);
}

/* ---- Dealing ---- */

static QN_NOINLINE quern_status add_chunk(qn_dealer *self, bin *to, size_t pair_bytes,
                                          quern_error *err)
{
    size_t size = qn_max(self->chunk_bytes, qn_round_up(sizeof(chunk) + pair_bytes + OVERRUN, 64));
    size_t bin_bytes = to->closed_bytes + (to->at - to->last) + size, room = room_bytes(self);
    size_t sort_bytes = qn_max(
        self->sort_bytes, bin_bytes + to->count * qn_sorted_pair_bytes(self->buffer->state_size));
    if (self->used_bytes && self->used_bytes + size + sort_bytes > room)
        QN_TRY(write_run(self, err));
    else
        self->sort_bytes = sort_bytes;
    size_t end = self->used_bytes + size;
    if (end > self->chunks.capacity)
        QN_TRY(qn_region_reserve(&self->chunks, qn_max(end, qn_min(2 * end, room)), err));

    uint32_t start = (uint32_t)self->used_bytes;
    if (to->count)
        close_chunk(self, to, start);
    else
        to->first = start;
    to->last = start;
    to->at = start + (uint32_t)sizeof(chunk);
    to->end = (uint32_t)(end - OVERRUN);
    self->used_bytes = end;
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch(self->chunks.data + end + 64 * line, 1);
    return QUERN_OK;
}

/* The most that an entry takes as a pair. */
QN_INLINE size_t most_pair_bytes(const qn_entry *entry, size_t state_size)
{
    size_t rest = state_size && qn_entry_is_state(entry)
                      ? state_size / 8 * QN_PACKED_BYTES
                      : qn_entry_pair(entry).order.size + qn_entry_pair(entry).value.size;
    return QN_LONG_HEADER_BYTES + entry->key_size + rest;
}

/* Any entry, as a pair. */
QN_INLINE char *put_entry(char *at, qn_entry *entry, size_t state_size)
{
    size_t key_size = entry->key_size;
    if (state_size && qn_entry_is_state(entry) &&
        (key_size | state_size / 8 * QN_PACKED_BYTES) <= UINT8_MAX) {
        qn_pair pair = {{entry->key, key_size}, .type = QN_STATE};
        char *value = qn_put_wide(at + QN_SHORT_HEADER_BYTES, pair.key);
        pair.value = qn_pack_state(value, qn_entry_state(entry), state_size);
        qn_pair_put_short_header(at, &pair);
        return value + pair.value.size;
    }
    char room[PACKED_STATE_BYTES];
    const qn_pair pair = state_size ? packed_pair(entry, state_size, room) : qn_entry_pair(entry);
    at = qn_put_wide(qn_pair_put_header(at, &pair), pair.key);
    if (pair.order.size)
        at = qn_put_wide(at, pair.order);
    __builtin_prefetch(at + 160, 1);
    return pair.value.size ? qn_put_wide(at, pair.value) : at;
}

/* The same, if it fits `room`, with short cuts for the usual entries. Else NULL. */
QN_INLINE char *put_entry_within(char *at, size_t room, qn_entry *entry, size_t state_size)
{
    size_t key_size = entry->key_size, value_size = entry->tag >> QN_ENTRY_TAG_SHIFT;
    size_t most_packed_bytes = state_size / 8 * QN_PACKED_BYTES;
    char *key = at + QN_SHORT_HEADER_BYTES;
    if (state_size && most_packed_bytes <= UINT8_MAX && QN_LIKELY(qn_is_short_state(entry)) &&
        QN_LIKELY(QN_SHORT_HEADER_BYTES + 16 + most_packed_bytes <= room)) {
        memcpy(key, entry->key, 16);
        value_size =
            qn_pack_state(key + key_size, (const void *)(entry->key + 16), state_size).size;
        qn_store32(at, qn_short_header(QN_STATE, key_size, 0, value_size));
        return key + key_size + value_size;
    }
    if (!state_size && qn_is_plain_value(entry) && (key_size | value_size) <= UINT8_MAX &&
        QN_LIKELY(QN_SHORT_HEADER_BYTES + key_size + value_size <= room)) {
        qn_store32(at, qn_short_header(entry->tag & QN_ENTRY_TYPE, key_size, 0, value_size));
        __builtin_prefetch(key + key_size + value_size + 160, 1);
        return qn_put_wide(key, qn_bytes(entry->key, key_size + value_size));
    }
    return most_pair_bytes(entry, state_size) <= room ? put_entry(at, entry, state_size) : NULL;
}

/* Deals the entries that have these keys, from `first` on, until one needs a new chunk. */
QN_INLINE size_t fill_chunks(const qn_dealer *self, const quern_bytes *keys,
                             const uint32_t *numbers, size_t first, size_t count, size_t state_size)
{
    /* Copies stay in registers across the stores of pairs. */
    char *base = self->chunks.data;
    bin *bins = self->bins;
    for (; first < count; first++) {
        bin *to = &bins[numbers[first]];
        qn_entry *entry = (qn_entry *)(void *)keys[first].data - 1;
        char *end = put_entry_within(base + to->at, to->end - to->at, entry, state_size);
        if (QN_UNLIKELY(!end))
            break;
        to->at = (uint32_t)(end - base);
        to->count++;
        __builtin_prefetch(end + 96, 1);
    }
    return first;
}

QN_INLINE quern_status deal_entries_of(qn_dealer *self, size_t state_size, quern_error *err)
{
    char *at = self->buffer->entries.base, *end = at + self->buffer->entries.end;
    while (at < end) {
        quern_bytes keys[BATCH];
        uint32_t bins[BATCH];
        size_t count = 0;
        for (; count < BATCH && at < end; count++) {
            const qn_entry *entry = (const void *)at;
            __builtin_prefetch(at + 4096);
            keys[count] = qn_bytes(entry->key, entry->key_size);
            at += qn_entry_bytes(entry, state_size);
        }
        size_t padded = count;
        for (; padded % QN_FENCE_LANES; padded++)
            keys[padded] = keys[0];
        qn_fences_find(&self->fences, keys, padded, bins);
        for (size_t i = 0; (i = fill_chunks(self, keys, bins, i, count, state_size)) < count;) {
            const qn_entry *entry = (const qn_entry *)(const void *)keys[i].data - 1;
            QN_TRY(add_chunk(self, &self->bins[bins[i]], most_pair_bytes(entry, state_size), err));
        }
    }
    return QUERN_OK;
}

/* The usual sizes get loops of their own. */
static QN_HOT quern_status deal_entries(qn_dealer *self, quern_error *err)
{
    switch (self->buffer->state_size) {
    case 0:
        return deal_entries_of(self, 0, err);
    case 8:
        return deal_entries_of(self, 8, err);
    case 16:
        return deal_entries_of(self, 16, err);
    default:
        return deal_entries_of(self, self->buffer->state_size, err);
    }
}

/* ---- Planning a run ---- */

/* Lists one of every `stride` entries. Which one varies, lest it follow a rhythm of the job's. */
static quern_status take_sample(qn_dealer *self, size_t stride, qn_items *sample, quern_error *err)
{
    const qn_entries *entries = &self->buffer->entries;
    size_t count = entries->count / stride, state_size = self->buffer->state_size;
    QN_TRY(qn_region_reserve(&self->chunks,
                             2 * count * sizeof(qn_sort_item) + qn_sort_counts_bytes(count), err));
    qn_sort_item *items = (void *)self->chunks.data;
    *sample =
        (qn_items){entries->base, items, items + count, count, 0, (void *)(items + 2 * count)};
    for (size_t i = 0, at = 0, index = 0; i < count; i++) {
        for (size_t wanted = i * stride + (i * 0x9e3779b1 >> 16) % stride; index < wanted;
             index++) {
            __builtin_prefetch(entries->base + at + 2048);
            at += qn_entry_bytes((const void *)(entries->base + at), state_size);
        }
        items[i] = qn_item_at(entries->base, at, 0);
    }
    return QUERN_OK;
}

/* Judged by the first few. */
static size_t usual_pair_bytes(const qn_buffer *buffer)
{
    size_t at = 0, bytes = 0;
    for (size_t i = 0; i < qn_min(buffer->entries.count, BATCH); i++) {
        char room[PACKED_STATE_BYTES];
        qn_entry *entry = (void *)(buffer->entries.base + at);
        const qn_pair pair = packed_pair(entry, buffer->state_size, room);
        bytes += qn_pair_bytes(&pair);
        at += qn_entry_bytes(entry, buffer->state_size);
    }
    return qn_max(buffer->entries.end * bytes / qn_max(buffer->entries.count * at, 1), 1);
}

static quern_status plan_run(qn_dealer *self, bool is_sample, quern_error *err)
{
    size_t held = self->buffer->entries.count, pair_bytes = usual_pair_bytes(self->buffer);
    size_t pairs = qn_max(held, is_sample ? run_bytes(self) / pair_bytes : 0);
    size_t bin_pairs =
        qn_clamp(self->writer->block_bytes / pair_bytes, 1, self->writer->block_pairs);
    size_t bins = qn_min(pairs / bin_pairs + 1, MOST_BINS);
    qn_items sample;
    size_t bytes = pairs * pair_bytes, all_chunks_bytes = qn_min(bytes / 4 * 5, room_bytes(self));
    qn_region_unshelve(&self->chunks, all_chunks_bytes);
    QN_TRY(take_sample(self, qn_max(held / (bins * SAMPLE_PER_BIN), 1), &sample, err));
    QN_TRY(qn_fences_choose(&self->fences, sample, qn_divide_up(sample.count, bins), err));
    bins = self->fences.count + 1;
    self->bins = calloc(bins, sizeof *self->bins);
    if (!self->bins)
        return qn_error_oom(err);
    /* An odd number of cache lines keeps the ends of the bins from meeting in the cache's sets. */
    self->chunk_bytes = (qn_clamp(bytes / bins / CHUNKS_PER_BIN, 256, 8192) / 64 | 1) * 64;
    return qn_region_reserve(&self->chunks, all_chunks_bytes, err);
}

quern_status qn_deal(qn_dealer *dealer, bool ends_run, quern_error *err)
{
    qn_buffer *buffer = dealer->buffer;
    size_t whole_run_bytes = qn_min(run_bytes(dealer), dealer->limit_bytes / 2);
    qn_buffer_settle(buffer);
    if (!dealer->bins && qn_buffer_is_empty(buffer))
        return QUERN_OK;
    if (!dealer->bins) {
        ends_run |= buffer->probing || buffer->unfolded_bytes == whole_run_bytes;
        qn_table_release(&buffer->table);
        QN_TRY(plan_run(dealer, !ends_run, err));
        if (!ends_run && dealer->fences.keys_drift) {
            start_over(dealer);
            buffer->unfolded_bytes = whole_run_bytes;
            return QUERN_OK;
        }
    }
    if (!qn_buffer_is_empty(buffer))
        QN_TRY(deal_entries(dealer, err));
    qn_buffer_clear(buffer);
    if (!ends_run) {
        qn_buffer_trim(buffer, dealer->limit_bytes / 4);
        buffer->unfolded_bytes = 0;
        if (dealer->used_bytes < run_bytes(dealer) &&
            dealer->used_bytes + dealer->sort_bytes < room_bytes(dealer) / 16 * 15)
            return QUERN_OK;
    }
    QN_TRY(write_run(dealer, err));
    qn_buffer_count_run(buffer);
    if (ends_run || dealer->is_uneven || buffer->probing)
        start_over(dealer);
    return QUERN_OK;
}
