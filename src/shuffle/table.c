/* Open addressing with linear probing, from the start of a group of four slots. A slot is 32 bits:
 * an entry's offset, and seven bits of its hash, which nearly always pick the right entry in the
 * group without a branch.
 *
 * With a million keys, a probe misses the cache twice, for the slot and for the entry. So entries
 * are settled a batch at a time, in passes that each start the loads which the next will need:
 * one hashes and prefetches slots, one prefetches entries, and one compares and merges. Keys inside
 * the slots would save one miss, but every empty slot would then cost an entry's memory, and fresh
 * memory is dearer than a prefetched miss. */
#include "shuffle/table.h"

#include "base/hash.h"
#include "shuffle/cursor.h"

enum { OFFSET_BITS = 25, LEAST_SLOTS = 512 };
#define OFFSET_MASK (((uint32_t)1 << OFFSET_BITS) - 1)
/* Up to here the slots stay in cache, and a sparse table saves mispredicted branches. */
#define SPARSE_SLOTS ((size_t)1 << 18)
/* Up to here the table grows fourfold, since each step must index every entry again. */
#define QUICK_GROWTH_SLOTS ((size_t)1 << 21)

static inline uint64_t mix(const qn_table *table, uint64_t hash, qn_head chunk)
{
    /* GCC takes a product that is kept whole through memory. */
    uint64_t a = chunk.low ^ table->seeds[0], b = chunk.high ^ table->seeds[1] ^ hash;
    return a * b ^ (uint64_t)((__uint128_t)a * b >> 64);
}

static inline qn_head chunk_at(const char *at)
{
    return (qn_head){qn_load64(at), qn_load64(at + 8)};
}

/* The tag of a state with this key, which has zeros after it if it `is_padded`, and else slack. */
QN_INLINE uint32_t tag_of(const qn_table *table, quern_bytes key, bool is_padded)
{
    uint64_t hash = 0;
    size_t at = 0;
    for (; key.size - at > 16; at += 16)
        hash = mix(table, hash, chunk_at(key.data + at));
    qn_head last = is_padded ? chunk_at(key.data + at) : qn_head_wide(key.data + at, key.size - at);
    hash = mix(table, hash, last) * 0x9e3779b97f4a7c15U;
    return ((uint32_t)(hash >> 32) & ~(uint32_t)QN_ENTRY_SEALED) | QN_STATE;
}

/* The group of slots where a search for the tag starts. */
static inline uint32_t *home_of(const qn_table *table, uint32_t tag)
{
    return (uint32_t *)(void *)(table->slots.data +
                                (tag & (table->slot_count - 4) * sizeof(uint32_t)));
}

/* A slot points just past the entry's header, so 0 is free to mean empty. */
static inline uint32_t slot_for(const char *base, const qn_entry *entry)
{
    return (entry->tag & ~OFFSET_MASK) | (uint32_t)((size_t)(entry->key - base) / 8);
}

static inline qn_entry *entry_at(char *base, size_t words)
{
    return (qn_entry *)(void *)(base + words * 8) - 1;
}

static inline qn_entry *entry_of(char *base, uint32_t slot)
{
    return entry_at(base, slot & OFFSET_MASK);
}

static inline uint32_t *next_slot(const qn_table *table, uint32_t *slot)
{
    uint32_t *first = (uint32_t *)(void *)table->slots.data;
    return slot + 1 == first + table->slot_count ? first : slot + 1;
}

void qn_table_init(qn_table *table, const quern_fold *fold, quern_task *task, qn_budget *budget)
{
    *table = (qn_table){fold, task, {qn_random(), qn_random()}, .slots = {.budget = budget}};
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
    table->slot_count = table->key_count = 0;
}

static void index_entries(qn_table *table, const qn_entries *entries)
{
    enum { AHEAD = 16 };
    const qn_entry *queue[AHEAD] = {0};
    size_t at = 0, state_size = table->fold->state_size;
    for (size_t i = 0; i < entries->count + AHEAD; i++) {
        const qn_entry *due = queue[i % AHEAD];
        if (due && (due->tag & (QN_ENTRY_TYPE | QN_ENTRY_SEALED)) == QN_STATE) {
            uint32_t *slot = home_of(table, due->tag);
            while (*slot)
                slot = next_slot(table, slot);
            *slot = slot_for(entries->base, due);
            table->key_count++;
        }
        if (i < entries->count) {
            const qn_entry *entry = queue[i % AHEAD] = (const void *)(entries->base + at);
            __builtin_prefetch(home_of(table, entry->tag));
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
           keys > (count < SPARSE_SLOTS ? count / 4 : count / 2))
        count *= count < QUICK_GROWTH_SLOTS && count * 4 * sizeof(uint32_t) <= limit_bytes ? 4 : 2;
    if (keys > count / 8 * 5) {
        qn_table_clear(table);
        return qn_error(err, QUERN_NO_MEMORY, "the fold table is full; raise --memory");
    }
    if (count == table->slot_count)
        return QUERN_OK;
    qn_table_release(table);
    QN_TRY(qn_region_zero(&table->slots, count * sizeof(uint32_t), err));
    table->slot_count = count;
    index_entries(table, entries);
    return QUERN_OK;
}

/* The slot of the key's latest state, or the empty one where it belongs. */
static inline uint32_t *find(const qn_table *table, char *base, quern_bytes key, uint32_t tag)
{
    uint32_t *slot = home_of(table, tag);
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
        find(table, entries->base, key, is_state ? entry->tag : tag_of(table, key, false));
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

/* Gives each of the states from `at` on its hash, while their keys are short. Returns their end. */
QN_INLINE char *hash_short_states(const qn_table *table, char *at, const char *end,
                                  size_t state_size)
{
    for (; at < end; at += qn_state_entry_bytes(16, state_size)) {
        qn_entry *entry = (void *)at;
        if (QN_UNLIKELY(entry->tag != QN_STATE) || QN_UNLIKELY(entry->key_size > 16))
            break;
        uint32_t tag = entry->tag = tag_of(table, qn_bytes(entry->key, 16), true);
        __builtin_prefetch(home_of(table, tag));
    }
    return at;
}

QN_INLINE void hash_entries(const qn_table *table, char *at, const char *end, size_t state_size)
{
    while (at < end) {
        qn_entry *entry = (void *)at;
        at += qn_entry_bytes(entry, state_size);
        if (qn_entry_is_state(entry))
            entry->tag = tag_of(table, qn_bytes(entry->key, entry->key_size), true);
        __builtin_prefetch(home_of(table, entry->tag));
    }
}

QN_INLINE size_t step_over(const char *entry, size_t state_size, bool is_short)
{
    return is_short ? qn_state_entry_bytes(16, state_size)
                    : qn_entry_bytes((const void *)entry, state_size);
}

/* Guesses where each entry's key is held, in words from `base` or else 0, and prefetches that. */
QN_INLINE uint32_t *guess_places(const qn_table *table, const char *base, const char *at,
                                 const char *end, size_t state_size, bool are_short,
                                 uint32_t *guesses)
{
#pragma GCC unroll 2
    for (; at < end; at += step_over(at, state_size, are_short)) {
        uint32_t tag = ((const qn_entry *)(const void *)at)->tag;
        size_t guess = *guesses++ = likely_slot(home_of(table, tag), tag) & OFFSET_MASK;
        __builtin_prefetch(base + guess * 8 - sizeof(qn_entry));
        if (state_size > 8) /* else it seldom reaches into the next line */
            __builtin_prefetch(base + guess * 8 + 16 + state_size - 1);
    }
    return guesses;
}

QN_INLINE bool merge_at_guess(const qn_table *table, qn_entry *held, qn_entry *entry, bool is_short,
                              bool sums)
{
    if (QN_UNLIKELY(!same_start(held, entry)))
        return false;
    if (is_short || entry->key_size <= 16)
        return merge(table, sums, (int64_t *)(void *)(held->key + 16),
                     (int64_t *)(void *)(entry->key + 16));
    return same_rest(held, entry) &&
           merge(table, sums, qn_entry_state(held), qn_entry_state(entry));
}

/* Adds a state whose key is surely new: its group has a free slot, and no slot with its hash. */
QN_INLINE bool add_if_new(qn_table *table, qn_entries *entries, const qn_entry *entry,
                          size_t state_size, bool is_short)
{
    uint32_t *home = home_of(table, entry->tag), tag = entry->tag;
    if (home[3] || matching_slots(home, tag) || !(is_short || qn_entry_is_state(entry)))
        return false;
    size_t size = step_over((const char *)entry, state_size, is_short);
    qn_entry *moved = (void *)(entries->base + entries->settled);
    qn_copy_words(moved, entry, size);
    home[(home[0] != 0) + (home[1] != 0) + (home[2] != 0)] = slot_for(entries->base, moved);
    table->key_count++;
    entries->settled += size;
    entries->count++;
    return true;
}

QN_INLINE void merge_entries(qn_table *table, qn_entries *entries, char *at, const char *end,
                             const uint32_t *guesses, size_t state_size, bool are_short, bool sums)
{
    for (char *base = entries->base; at < end; guesses++) {
        qn_entry *entry = (void *)at;
        at += step_over(at, state_size, are_short);
        bool is_merged = /* NOLINTNEXTLINE(clang-analyzer-core.*): guess_places took these steps */
            *guesses && merge_at_guess(table, entry_at(base, *guesses), entry, are_short, sums);
        if (QN_UNLIKELY(!is_merged) && !add_if_new(table, entries, entry, state_size, are_short))
            settle_entry(table, entries, entry, sums);
    }
}

/* The short states that a batch starts with, which may be all of it, get loops of their own. */
QN_INLINE void settle_entries(qn_table *table, qn_entries *entries, size_t state_size, bool sums)
{
    const qn_table view = *table; /* a copy stays in registers */
    uint32_t guesses[QN_BATCH_ENTRIES];
    char *base = entries->base, *first = base + entries->settled, *end = base + entries->end;
    char *rest = hash_short_states(&view, first, end, state_size);
    hash_entries(&view, rest, end, state_size);
    uint32_t *later = guess_places(&view, base, first, rest, state_size, true, guesses);
    guess_places(&view, base, rest, end, state_size, false, later);
    merge_entries(table, entries, first, rest, guesses, state_size, true, sums);
    merge_entries(table, entries, rest, end, later, state_size, false, sums);
    entries->end = entries->settled;
}

static QN_HOT void settle(qn_table *table, qn_entries *entries)
{
    if (qn_traits_of(table->fold)->adds)
        settle_entries(table, entries, sizeof(int64_t), true);
    else if (table->fold->state_size == 16)
        settle_entries(table, entries, 16, false);
    else
        settle_entries(table, entries, table->fold->state_size, false);
}

void qn_table_settle(qn_table *table, qn_entries *entries)
{
    settle(table, entries);
}
