/* Open addressing with linear probing, from the start of a group of four slots. A slot is 32 bits:
 * an entry's offset, and seven bits of its hash, which nearly always pick the right entry in the
 * group without a branch.
 *
 * With a million keys, a probe misses the cache twice, for the slot and for the entry. So entries
 * are settled a batch at a time, in passes that each start the loads which the next will need:
 * adding an entry prefetches its slot, one pass prefetches entries, and another compares and
 * merges. Keys inside the slots would save one miss, but every empty slot would then cost an
 * entry's memory, and fresh memory is dearer than a prefetched miss. */
#include "shuffle/table.h"

#include "base/hash.h"
#include "shuffle/cursor.h"

enum { OFFSET_BITS = 25, LEAST_SLOTS = 1024, FEW = 64 };
#define OFFSET_MASK (((uint32_t)1 << OFFSET_BITS) - 1)
/* Up to here the slots stay in cache, and a sparse table saves mispredicted branches. */
#define SPARSE_SLOTS ((size_t)1 << 18)

/* A slot points just past the entry's header, so 0 is free to mean empty. */
static inline uint32_t slot_for(const char *base, const qn_entry *entry)
{
    return (entry->tag & ~OFFSET_MASK) | (uint32_t)((size_t)(entry->key - base) / 8);
}

static inline qn_entry *entry_of(char *base, uint32_t slot)
{
    return (qn_entry *)(void *)(base + (size_t)(slot & OFFSET_MASK) * 8) - 1;
}

static inline uint32_t *next_slot(const qn_table *table, uint32_t *slot)
{
    uint32_t *first = (uint32_t *)(void *)table->slots.data;
    return slot + 1 == first + table->slot_count ? first : slot + 1;
}

void qn_table_init(qn_table *table, const quern_fold *fold, quern_task *task, qn_budget *budget)
{
    *table = (qn_table){fold,
                        task,
                        {qn_random(), qn_random()},
                        .slots = {.budget = budget},
                        .homes = (char *)table};
}

void qn_table_clear(qn_table *table)
{
    if (table->key_count)
        memset(table->slots.data, 0, table->slot_count * sizeof(uint32_t));
    table->key_count = 0;
}

void qn_table_release(qn_table *table)
{
    qn_region_release(&table->slots);
    table->slot_count = table->key_count = table->home_mask = 0;
    table->homes = (char *)table;
}

static void index_entries(qn_table *table, const qn_entries *entries)
{
    enum { AHEAD = 16 };
    const qn_entry *queue[AHEAD] = {0};
    size_t at = 0, state_size = table->fold->state_size;
    for (size_t i = 0; i < entries->count + AHEAD; i++) {
        const qn_entry *due = queue[i % AHEAD];
        if (due && (due->tag & (QN_ENTRY_TYPE | QN_ENTRY_SEALED)) == QN_STATE) {
            uint32_t *slot = qn_table_home(table, due->tag);
            while (*slot)
                slot = next_slot(table, slot);
            *slot = slot_for(entries->base, due);
            table->key_count++;
        }
        if (i < entries->count) {
            const qn_entry *entry = queue[i % AHEAD] = (const void *)(entries->base + at);
            __builtin_prefetch(qn_table_home(table, entry->tag));
            at += qn_entry_bytes(entry, state_size);
        } else {
            queue[i % AHEAD] = NULL;
        }
    }
}

quern_status qn_table_reserve(qn_table *table, const qn_entries *entries, size_t more,
                              size_t limit_bytes, quern_error *err)
{
    size_t keys = table->key_count + more, count = qn_max(table->slot_count, LEAST_SLOTS);
    while (count * 2 * sizeof(uint32_t) <= limit_bytes &&
           keys > (count < SPARSE_SLOTS ? count / 16 : count / 2))
        count *= count <= SPARSE_SLOTS && count * 4 * sizeof(uint32_t) <= limit_bytes ? 4 : 2;
    if (keys > count / 8 * 5) {
        qn_table_clear(table);
        return qn_error(err, QUERN_NO_MEMORY, "the fold table is full; raise --memory");
    }
    if (count == table->slot_count)
        return QUERN_OK;
    qn_table_release(table);
    QN_TRY(qn_region_zero(&table->slots, count * sizeof(uint32_t), err));
    table->slot_count = count;
    table->homes = table->slots.data;
    table->home_mask = (uint32_t)((count - 4) * sizeof(uint32_t));
    index_entries(table, entries);
    return QUERN_OK;
}

/* The slot of the key's latest state, or the empty one where it belongs. */
static inline uint32_t *find(const qn_table *table, char *base, quern_bytes key, uint32_t tag)
{
    uint32_t *slot = qn_table_home(table, tag);
    for (; *slot; slot = next_slot(table, slot)) {
        const qn_entry *entry = entry_of(base, *slot);
        if ((*slot ^ tag) <= OFFSET_MASK && (entry->tag & ~(uint32_t)QN_ENTRY_SEALED) == tag &&
            qn_equal_wide(qn_bytes(entry->key, entry->key_size), key))
            break;
    }
    return slot;
}

QN_INLINE bool merge(const qn_table *table, bool sums, int64_t *state, const int64_t *next)
{
    if (!sums)
        return table->fold->merge(table->task, state, next);
    int64_t sum;
    if (QN_UNLIKELY(__builtin_add_overflow(*state, *next, &sum)))
        return false;
    *state = sum;
    return true;
}

/* For all but a state that merges at the first try. */
static QN_NOINLINE void settle_entry(qn_table *table, qn_entries *entries, qn_entry *entry,
                                     bool sums)
{
    size_t size = qn_entry_bytes(entry, table->fold->state_size);
    quern_bytes key = {entry->key, entry->key_size};
    bool is_state = qn_entry_is_state(entry);
    uint32_t *slot =
        find(table, entries->base, key, is_state ? entry->tag : qn_table_tag(table, key, NULL));
    if (*slot) {
        qn_entry *held = entry_of(entries->base, *slot);
        if (is_state && held->tag == entry->tag &&
            merge(table, sums, qn_entry_state(held), qn_entry_state(entry)))
            return;
        held->tag |= QN_ENTRY_SEALED;
    }
    qn_entry *moved = (void *)(entries->base + entries->settled);
    qn_copy_words(moved, entry, size);
    if (is_state) {
        table->key_count += !*slot;
        *slot = slot_for(entries->base, moved);
    }
    entries->settled += size;
    entries->count++;
}

/* `held` is a state. Equal headers make `entry` one too, with a key of the same size. */
static inline bool same_start(const qn_entry *held, const qn_entry *entry)
{
    return qn_load64(held) == qn_load64(entry) && qn_load64(held->key) == qn_load64(entry->key) &&
           qn_load64(held->key + 8) == qn_load64(entry->key + 8);
}

static inline bool same_rest(const qn_entry *held, const qn_entry *entry)
{
    uint64_t differ = 0;
    for (size_t at = 16; at < entry->key_size; at += 16)
        differ |= (qn_load64(held->key + at) ^ qn_load64(entry->key + at)) |
                  (qn_load64(held->key + at + 8) ^ qn_load64(entry->key + at + 8));
    return !differ;
}

/* A bit for each of the four slots from `home` on whose bits of hash match the tag. */
static inline unsigned matching_slots(const uint32_t *home, uint32_t tag)
{
#ifdef __x86_64__
    __m128i differences =
        _mm_xor_si128(_mm_loadu_si128((const void *)home), _mm_set1_epi32((int)tag));
    __m128i matches =
        _mm_cmpeq_epi32(_mm_srli_epi32(differences, OFFSET_BITS), _mm_setzero_si128());
    return (unsigned)_mm_movemask_ps(_mm_castsi128_ps(matches));
#else
    unsigned matches = 0;
    for (unsigned i = 0; i < 4; i++)
        matches |= (unsigned)((home[i] ^ tag) <= OFFSET_MASK) << i;
    return matches;
#endif
}

/* The first of those; or any of the four. */
static inline uint32_t likely_slot(const uint32_t *home, uint32_t tag)
{
    return home[__builtin_ctz(matching_slots(home, tag) | 8)];
}

typedef struct probe {
    qn_entry *entry;
    size_t offset; /* of a slot: 0, or where a key lies, in words */
} probe;

/* Guesses the slot of each new entry, and prefetches the entry that it holds. */
QN_INLINE size_t start_probes(const qn_table *table, const qn_entries *entries, size_t state_size,
                              probe *probes)
{
    const qn_table view = *table; /* a copy stays in registers */
    char *base = entries->base, *at = base + entries->settled, *end = base + entries->end;
    probe *next = probes;
    for (; at < end; next++) {
        qn_entry *entry = (void *)at;
        *next =
            (probe){entry, likely_slot(qn_table_home(&view, entry->tag), entry->tag) & OFFSET_MASK};
        const char *key = base + next->offset * 8;
        __builtin_prefetch(key - sizeof(qn_entry));
        __builtin_prefetch(key + 16 + state_size - 1);
        at += qn_entry_bytes(entry, state_size);
    }
    return (size_t)(next - probes);
}

QN_INLINE bool finish_probe(const qn_table *table, char *base, probe guess, bool sums)
{
    qn_entry *entry = guess.entry, *held = (qn_entry *)(void *)(base + guess.offset * 8) - 1;
    if (QN_UNLIKELY(!same_start(held, entry)))
        return false;
    if (QN_LIKELY(entry->key_size <= 16))
        return merge(table, sums, (int64_t *)(void *)(held->key + 16),
                     (int64_t *)(void *)(entry->key + 16));
    return same_rest(held, entry) &&
           merge(table, sums, qn_entry_state(held), qn_entry_state(entry));
}

/* Adds a state whose key is surely new: its group has a free slot, and no slot with its hash. */
QN_INLINE bool add_if_new(qn_table *table, qn_entries *entries, const qn_entry *entry,
                          size_t state_size)
{
    uint32_t *home = qn_table_home(table, entry->tag), tag = entry->tag;
    if (home[3] || matching_slots(home, tag) || !qn_entry_is_state(entry))
        return false;
    size_t size = qn_entry_bytes(entry, state_size);
    qn_entry *moved = (void *)(entries->base + entries->settled);
    qn_copy_words(moved, entry, size);
    home[(home[0] != 0) + (home[1] != 0) + (home[2] != 0)] = slot_for(entries->base, moved);
    table->key_count++;
    entries->settled += size;
    entries->count++;
    return true;
}

QN_INLINE void settle_entries(qn_table *table, qn_entries *entries, bool sums)
{
    probe probes[QN_BATCH_ENTRIES];
    size_t state_size = sums ? sizeof(int64_t) : table->fold->state_size;
    size_t count = start_probes(table, entries, state_size, probes);
    char *base = entries->base;
    for (const probe *guess = probes; guess < probes + count; guess++)
        if (QN_UNLIKELY(!guess->offset || !finish_probe(table, base, *guess, sums)) &&
            !add_if_new(table, entries, guess->entry, state_size))
            settle_entry(table, entries, guess->entry, sums);
    entries->end = entries->settled;
}

void qn_table_settle(qn_table *table, qn_entries *entries)
{
    if (qn_traits_of(table->fold)->adds)
        settle_entries(table, entries, true);
    else
        settle_entries(table, entries, false);
}

static QN_NOINLINE int64_t *find_state(const qn_table *table, char *base, quern_bytes key)
{
    uint32_t tag = qn_table_tag(table, key, NULL);
    for (uint32_t *slot = qn_table_home(table, tag); *slot; slot = next_slot(table, slot)) {
        qn_entry *held = entry_of(base, *slot);
        if (held->tag == tag && quern_equal(qn_bytes(held->key, held->key_size), key))
            return qn_entry_state(held);
    }
    return NULL;
}

/* Each step is a pass of its own. One loop would wait for each key's long chain of results. */
static size_t merge_few(const qn_table *table, char *base, const quern_bytes *keys, size_t count,
                        const char *states)
{
    const qn_table view = *table; /* a copy stays in registers */
    uint32_t tags[FEW], slots[FEW];
    qn_head heads[FEW];
    for (size_t i = 0; i < count; i++) {
        heads[i] = qn_head_of(keys[i].data, qn_min(keys[i].size, 16));
        tags[i] = qn_table_last_mix(&view, keys[i].size, heads[i]);
    }
    for (size_t i = 0; i < count; i++) {
        slots[i] = likely_slot(qn_table_home(&view, tags[i]), tags[i]);
        __builtin_prefetch(base + (size_t)(slots[i] & OFFSET_MASK) * 8);
    }
    const quern_fold fold = *view.fold;
    for (size_t i = 0; i < count; i++, states += fold.state_size) {
        qn_entry *held = slots[i] ? entry_of(base, slots[i]) : (qn_entry *)(void *)base;
        void *state = held->key + 16;
        if (QN_UNLIKELY(keys[i].size > 16 || held->key_size != keys[i].size ||
                        held->tag != tags[i] || qn_load64(held->key) != heads[i].low ||
                        qn_load64(held->key + 8) != heads[i].high) &&
            !(state = find_state(table, base, keys[i])))
            return i;
        if (QN_UNLIKELY(!fold.merge(view.task, state, states)))
            return i;
    }
    return count;
}

size_t qn_table_merge_each(const qn_table *table, qn_entries *entries, const quern_bytes *keys,
                           size_t count, const char *states)
{
    size_t done = 0;
    for (size_t merged = FEW; merged == FEW && done < count; done += merged)
        merged = merge_few(table, entries->base, keys + done, qn_min(count - done, FEW),
                           states + done * table->fold->state_size);
    entries->added += done;
    return done;
}
