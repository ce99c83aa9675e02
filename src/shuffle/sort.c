/* A most-significant-digit radix sort on 64-bit prefixes, then the same again on the next seven
 * bytes of whatever tied.
 *
 * A digit is as wide as the items can fill. Buckets that
 * stay small are finished by insertion on their way back from the scratch array. An in-place radix
 * sort would save that array, but is not stable, and stability is what keeps a key's values in
 * input order. */
#include "shuffle/sort.h"

#include "shuffle/cursor.h"

enum { SMALL_BUCKET = 20, MAX_DIGIT_BITS = 16, PREFETCH_AHEAD = 24 };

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

/* Sets `counts` to the number of items with each digit, unless there is only one. */
static radix count_digits(const qn_items *list)
{
    const qn_sort_item *items = list->items;
    size_t count = list->count;
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = qn_min(least, items[i].prefix);
        most = qn_max(most, items[i].prefix);
    }
    unsigned width = bit_width(most - least), bits = digit_bits(count);
    radix digits = {least, width > bits ? width - bits : 0, 0};
    digits.count = digit_of(digits, most) + 1;
    if (digits.count == 1)
        return digits;
    uint32_t *counts = memset(list->counts, 0, digits.count * sizeof *counts);
    for (size_t i = 0; i < count; i++)
        counts[digit_of(digits, items[i].prefix)]++;
    return digits;
}

/* Adds `item` to the `count` sorted items. */
static inline void insert(qn_sort_item *items, size_t count, qn_sort_item item)
{
    for (; count && items[count - 1].prefix > item.prefix; count--)
        items[count] = items[count - 1];
    items[count] = item;
}

static void distribute(const qn_items *list, radix digits)
{
    const qn_sort_item *items = list->items;
    qn_sort_item *spare = list->spare;
    uint32_t *counts = list->counts, start = 0;
    for (size_t digit = 0; digit < digits.count; digit++) {
        uint32_t size = counts[digit];
        counts[digit] = start;
        start += size;
    }
    for (size_t i = 0, count = list->count; i < count; i++)
        spare[counts[digit_of(digits, items[i].prefix)]++] = items[i];
}

static void sort_by_prefix(const qn_items *list)
{
    qn_sort_item *items = list->items, *spare = list->spare;
    size_t count = list->count;
    if (count <= SMALL_BUCKET) {
        for (size_t i = 1; i < count; i++)
            insert(items, i, items[i]);
        return;
    }
    radix digits = count_digits(list);
    if (digits.count == 1)
        return;
    distribute(list, digits);
    for (size_t i = 0; i < count;) {
        size_t digit = digit_of(digits, spare[i].prefix);
        if (i + SMALL_BUCKET >= count ||
            digit_of(digits, spare[i + SMALL_BUCKET].prefix) != digit) {
            insert(items, i, spare[i]);
            i++;
            continue;
        }
        size_t first = i;
        for (; i < count && digit_of(digits, spare[i].prefix) == digit; i++)
            items[i] = spare[i];
        qn_items bucket = qn_items_between(*list, first, i);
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
        for (size_t first = 0, i = 1; i <= list.count; i++) {
            if (i < list.count && list.items[i].prefix == list.items[first].prefix)
                continue;
            if (i - first > 1) {
                qn_items tie = qn_items_between(list, first, i);
                bool may_differ = skip_shared(&tie);
                for (size_t later = 1; !may_differ && later < tie.count; later++)
                    tie.items[later].prefix = QN_REPEAT;
                if (may_differ && tie.count <= list.count / 2)
                    qn_sort(tie);
                else if (may_differ)
                    large = tie;
            }
            first = i;
        }
        list = large;
    }
}
