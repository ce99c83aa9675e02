/* A most-significant-digit radix sort on 64-bit prefixes, then the same again on the next seven
 * bytes of whatever tied.
 *
 * Small buckets are finished on their way back from the scratch array, a few dozen items at a time.
 * An in-place radix sort would save that array, but is not stable, and stability is what keeps a
 * key's values in input order. */
#include "shuffle/sort.h"

#include "shuffle/cursor.h"

enum { MAX_DIGIT_BITS = 14, PREFETCH_AHEAD = 24 };
enum { PLACE_BITS = 6, MOST_RANKED = 1 << PLACE_BITS, RANKED_AT_ONCE = 32, LEAST_RANKED = 5 };

static unsigned bit_width(uint64_t number)
{
    return 64 - (unsigned)__builtin_clzll(number | 1);
}

static unsigned digit_bits(size_t count)
{
    return (unsigned)qn_min(bit_width(count) + 1, MAX_DIGIT_BITS);
}

size_t qn_sort_counts_bytes(size_t count)
{
    return sizeof(uint32_t) << digit_bits(count);
}

/* A prefix's digit is its distance from the least, cut to its top bits: real keys use few of the
 * values that a byte can have, so a byte would make a poor digit. */
typedef struct radix {
    uint64_t least;
    unsigned shift;
    size_t count; /* 1 if all prefixes are equal */
} radix;

static inline size_t digit_of(radix digits, uint64_t prefix)
{
    return (prefix - digits.least) >> digits.shift;
}

static inline radix choose_digits(const qn_sort_item *items, size_t count, unsigned bits)
{
    uint64_t least = UINT64_MAX, most = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        least = qn_min(least, items[i].prefix);
        most = qn_max(most, items[i].prefix);
    }
    unsigned width = bit_width(most - least);
    radix digits = {least, width > bits ? width - bits : 0, 0};
    digits.count = digit_of(digits, most) + 1;
    return digits;
}

/* Adds `item` to the `count` sorted items. */
static inline void insert(qn_sort_item *items, size_t count, qn_sort_item item)
{
    for (; count && items[count - 1].prefix > item.prefix; count--)
        items[count] = items[count - 1];
    items[count] = item;
}

typedef int32_t four_ints __attribute__((vector_size(16)));

/* For each of `width` keys from `first` on, counts the keys that are smaller. */
QN_INLINE void count_smaller(const int32_t *keys, size_t count, size_t first, size_t width,
                             int32_t *ranks)
{
    four_ints smaller[RANKED_AT_ONCE / 4] = {0}, own;
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 8
        for (size_t group = 0; group < width / 4; group++) {
            memcpy(&own, keys + first + 4 * group, sizeof own);
            smaller[group] -= own > keys[i];
        }
    }
#pragma GCC unroll 8
    for (size_t group = 0; group < width / 4; group++)
        memcpy(ranks + first + 4 * group, &smaller[group], sizeof own);
}

/* Sorts a few items into another place. Comparing each with all the others is more work than
 * insertion, but vectors do it, and with no branch to guess wrong. A key here is a wide digit and
 * the item's place, so insertion is left with only the items that share a digit. */
static QN_HOT void sort_by_rank(const qn_sort_item *from, size_t count, qn_sort_item *to)
{
    int32_t keys[MOST_RANKED + RANKED_AT_ONCE / 2], ranks[MOST_RANKED];
    radix digits = choose_digits(from, count, 31 - PLACE_BITS);
    memset(keys + count, 0, RANKED_AT_ONCE / 2 * sizeof *keys);
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++)
        keys[i] = (int32_t)(digit_of(digits, from[i].prefix) << PLACE_BITS | i);
    for (size_t first = 0; first < count; first += RANKED_AT_ONCE) {
        if (count - first <= RANKED_AT_ONCE / 2)
            count_smaller(keys, count, first, RANKED_AT_ONCE / 2, ranks);
        else
            count_smaller(keys, count, first, RANKED_AT_ONCE, ranks);
    }
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++)
        to[ranks[i]] = from[i];
    for (size_t i = 1; digits.shift && i < count; i++)
        if (QN_UNLIKELY(to[i - 1].prefix > to[i].prefix))
            insert(to, i, to[i]);
}

/* Leaves in `counts` where each digit's bucket ends. */
static QN_HOT radix distribute(const qn_items *list)
{
    const qn_sort_item *items = list->items;
    qn_sort_item *spare = list->spare;
    size_t count = list->count;
    radix digits = choose_digits(items, count, digit_bits(count));
    if (digits.count == 1)
        return digits;
    uint32_t *counts = memset(list->counts, 0, digits.count * sizeof *counts), start = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        counts[digit_of(digits, items[i].prefix)]++;
#pragma GCC unroll 4
    for (size_t digit = 0; digit < digits.count; digit++) {
        uint32_t size = counts[digit];
        counts[digit] = start;
        start += size;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        spare[counts[digit_of(digits, items[i].prefix)]++] = items[i];
    return digits;
}

/* The end of as many whole buckets from `first` on as are ranked at once, or else of just one. */
static size_t end_of_buckets(const qn_items *list, radix digits, size_t first)
{
    if (list->count - first <= RANKED_AT_ONCE)
        return list->count;
    size_t digit = digit_of(digits, list->spare[first + RANKED_AT_ONCE].prefix);
    size_t start = digit ? list->counts[digit - 1] : 0;
    return start > first ? start : list->counts[digit];
}

static void sort_by_prefix(const qn_items *list)
{
    qn_sort_item *items = list->items, *spare = list->spare;
    size_t count = list->count;
    if (count < LEAST_RANKED) {
        for (size_t i = 1; i < count; i++)
            insert(items, i, items[i]);
        return;
    }
    if (count <= MOST_RANKED) {
        sort_by_rank(memcpy(spare, items, count * sizeof *items), count, items);
        return;
    }
    radix digits = distribute(list);
    if (digits.count == 1)
        return;
    /* Sorting a large bucket overwrites the counts. So those wait, listed in their spare items. */
    size_t waiting = count;
    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_buckets(list, digits, first);
        if (end - first <= MOST_RANKED) {
            sort_by_rank(spare + first, end - first, items + first);
            continue;
        }
        memcpy(items + first, spare + first, (end - first) * sizeof *items);
        spare[first] = (qn_sort_item){.offset = (uint32_t)waiting, .size = (uint32_t)end};
        waiting = first;
    }
    while (waiting < count && digits.shift) {
        const qn_items bucket = qn_items_between(*list, waiting, spare[waiting].size);
        waiting = spare[waiting].offset;
        sort_by_prefix(&bucket);
    }
}

/* Goes deeper, past all the bytes that the strings share. They must have one prefix. Returns false
 * if that shows them to be equal.
 *
 * The strings may be far from the cache, so one pass both compares them and loads their prefixes.
 * Only the items before the last one to share less are visited again. */
static bool skip_shared(qn_items *list)
{
    qn_sort_item *items = list->items;
    if (qn_prefix_is_whole(items->prefix))
        return false;
    size_t count = list->count, depth = list->depth + QN_PREFIX_BYTES, stale = 0;
    const char *rest = list->base + depth, *last = rest + items[count - 1].offset;
    size_t shared = items[count - 1].size - depth;
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count) {
            __builtin_prefetch(rest + items[i + PREFETCH_AHEAD].offset);
            __builtin_prefetch(rest + items[i + PREFETCH_AHEAD].offset + shared + QN_PREFIX_BYTES);
        }
        const char *own = rest + items[i].offset;
        size_t size = items[i].size - depth,
               agreed = qn_shared_wide(last, own, qn_min(shared, size));
        if (QN_UNLIKELY(agreed < shared)) {
            shared = agreed;
            stale = i;
        }
        items[i].prefix = qn_sort_prefix(own + shared, size - shared);
    }
    list->depth = depth + shared;
    for (size_t i = 0; i < stale; i++)
        items[i].prefix =
            qn_sort_prefix(rest + items[i].offset + shared, items[i].size - list->depth);
    return true;
}

/* A tie of more than half the items is taken up by the loop, so the recursion is shallow on any
 * input. */
void qn_sort(qn_items list)
{
    while (list.count > 1) {
        sort_by_prefix(&list);
        qn_items large = {0};
        for (size_t end = 1; end < list.count; end++) {
            const uint64_t prefix = list.items[end].prefix;
            if (prefix != list.items[end - 1].prefix)
                continue;
            size_t first = end - 1;
            while (end < list.count && list.items[end].prefix == prefix)
                end++;
            qn_items tie = qn_items_between(list, first, end);
            bool may_differ = skip_shared(&tie);
            for (size_t later = 1; !may_differ && later < tie.count; later++)
                tie.items[later].prefix = QN_REPEAT;
            if (may_differ && tie.count <= list.count / 2)
                qn_sort(tie);
            else if (may_differ)
                large = tie;
        }
        list = large;
    }
}
