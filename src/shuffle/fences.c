#include "shuffle/fences.h"

#include "base/memory.h"
#include "shuffle/cursor.h"

#include <stdlib.h>

/* ---- Finding a key's bin ----
 *
 * A search compares prefixes, which are integers. If the fences are too long for that, these start
 * after the bytes that all of them share. Fences that tie on their prefix have a level of their
 * own, which goes on from there. */

typedef struct qn_fence_level {
    const char *shared;
    size_t start, depth; /* the bytes of `shared` that the levels above have not compared */
    size_t first, count;
    struct qn_fence_level **ties; /* for each prefix: a level, if it is the last of its kind */
    uint64_t prefixes[];          /* 0, one for each fence, and as many that no key reaches */
} level;

/* Spares the top level most of its search. A prefix's digit is its distance from the first fence's,
 * cut to its top bits. */
typedef struct qn_fence_guide {
    uint64_t least, most;
    unsigned shift;
    size_t most_fences; /* with one digit */
    uint16_t before[];  /* for each digit: the number of fences with a lower one */
} guide;

static inline size_t digit_of(const guide *self, uint64_t prefix)
{
    return (qn_clamp(prefix, self->least, self->most) - self->least) >> self->shift;
}

/* A key that lacks the shared bytes lies before or after all the fences. */
QN_INLINE uint64_t prefix_in(const level *fences, quern_bytes key)
{
    size_t start = fences->start, depth = fences->depth;
    if (depth == 0)
        return qn_sort_prefix(key.data, key.size) + 1;
    size_t agreed = start + qn_shared_wide(key.data + start, fences->shared + start,
                                           qn_min(depth, key.size) - start);
    if (QN_LIKELY(agreed == depth))
        return qn_sort_prefix(key.data + depth, key.size - depth) + 1;
    return agreed < key.size && (uint8_t)key.data[agreed] > (uint8_t)fences->shared[agreed]
               ? UINT64_MAX - 1
               : 0;
}

/* Moves each of `found` on, by at most `most`, to the last prefix that is not above the wanted one.
 * The searches have no branch, and go in step so that each hides the others' loads. */
QN_INLINE void search(const uint64_t **found, const uint64_t *wanted, size_t lanes, size_t most)
{
    for (size_t left = most + 1; left > 1; left -= left / 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < lanes; i++) {
            const uint64_t *middle = found[i] + left / 2;
            found[i] = *middle <= wanted[i] ? middle : found[i];
        }
    }
}

static QN_NOINLINE size_t find_in_tie(const level *fences, quern_bytes key)
{
    for (;;) {
        const uint64_t wanted = prefix_in(fences, key), *found = fences->prefixes;
        search(&found, &wanted, 1, fences->count);
        size_t passed = (size_t)(found - fences->prefixes);
        if (*found != wanted || !fences->ties[passed])
            return fences->first + passed;
        fences = fences->ties[passed];
    }
}

static QN_HOT void find_bins(const qn_fences *fences, const quern_bytes *keys, size_t count,
                             uint32_t *restrict bins)
{
    const level *top = fences->top;
    const guide *ahead = fences->guide;
    uint64_t wanted[QN_FENCE_BATCH];
    const uint64_t *found[QN_FENCE_BATCH];
    const guide shape = *ahead;
    if (top->depth == 0) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            wanted[i] = qn_sort_prefix(keys[i].data, keys[i].size) + 1;
    } else {
        for (size_t i = 0; i < count; i++)
            wanted[i] = prefix_in(top, keys[i]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        found[i] = top->prefixes + ahead->before[digit_of(&shape, wanted[i])];
    for (size_t done = 0; done + QN_FENCE_LANES <= count; done += QN_FENCE_LANES) {
        const uint64_t *own[QN_FENCE_LANES];
#pragma GCC unroll 8
        for (size_t i = 0; i < QN_FENCE_LANES; i++)
            own[i] = found[done + i];
        search(own, wanted + done, QN_FENCE_LANES, shape.most_fences);
#pragma GCC unroll 8
        for (size_t i = 0; i < QN_FENCE_LANES; i++) {
            size_t bin = (size_t)(own[i] - top->prefixes);
            if (QN_UNLIKELY(*own[i] == wanted[done + i]) && top->ties[bin])
                bin = find_in_tie(top->ties[bin], keys[done + i]);
            bins[done + i] = (uint32_t)bin;
        }
    }
}

void qn_fences_find(const qn_fences *fences, const quern_bytes *keys, size_t count, uint32_t *bins)
{
    find_bins(fences, keys, count, bins);
}

/* Returns false without memory, leaving what it has made for free_level. */
static bool make_level(level **made, const quern_bytes *keys, size_t first, size_t count,
                       size_t start)
{
    level *self = *made =
        calloc(1, sizeof *self + (count + 1) * (2 * sizeof(uint64_t) + sizeof self));
    if (!self)
        return false;
    const quern_bytes least = keys[first], most = keys[first + qn_max(count, 1) - 1];
    size_t depth = start;
    for (size_t i = 0; i < count && depth == start; i++)
        if (keys[first + i].size > start + QN_PREFIX_BYTES)
            depth = qn_shared_wide(least.data, most.data, qn_min(least.size, most.size));
    *self =
        (level){least.data, start, depth, first, count, (void *)(self->prefixes + 2 * (count + 1))};
    for (size_t i = 0; i <= 2 * count; i++)
        self->prefixes[i + 1] = i < count ? prefix_in(self, keys[first + i]) : UINT64_MAX;
    for (size_t tie = 0, end = 1; end <= count; end++) {
        if (end < count && self->prefixes[end + 1] == self->prefixes[end])
            continue;
        if (!qn_prefix_is_whole(self->prefixes[end] - 1) &&
            !make_level(&self->ties[end], keys, first + tie, end - tie, depth + QN_PREFIX_BYTES))
            return false;
        tie = end;
    }
    return true;
}

static guide *new_guide(const level *top)
{
    enum { DIGITS_PER_FENCE = 32, MOST_DIGITS = 1 << 16 };
    guide shape = {top->prefixes[top->count > 0], top->prefixes[top->count], 0, 0};
    while (digit_of(&shape, shape.most) > qn_clamp(top->count * DIGITS_PER_FENCE, 1, MOST_DIGITS))
        shape.shift++;
    size_t digits = digit_of(&shape, shape.most) + 1;
    guide *self = malloc(sizeof *self + digits * sizeof *self->before);
    if (!self)
        return NULL;
    *self = shape;
    for (size_t digit = 0, passed = 0; digit < digits; digit++) {
        self->before[digit] = (uint16_t)passed;
        while (passed < top->count && digit_of(self, top->prefixes[passed + 1]) == digit)
            passed++;
        self->most_fences = qn_max(self->most_fences, passed - self->before[digit]);
    }
    return self;
}

static void free_level(level *self)
{
    for (size_t i = 0; self && i <= self->count; i++)
        free_level(self->ties[i]);
    free(self);
}

/* ---- Choosing ---- */

/* Where two keys part, in ninths of a byte: the end of a key, and then each of eight bits. */
enum { PLACES_PER_BYTE = 9 };
#define NO_PLACE UINT32_MAX

static quern_bytes key_of(const qn_items *sample, size_t index)
{
    return qn_bytes(sample->base + sample->items[index].offset, sample->items[index].size);
}

static uint32_t parting_place(quern_bytes less, quern_bytes more)
{
    size_t shared = qn_shared_wide(less.data, more.data, qn_min(less.size, more.size));
    if (shared == more.size || shared >= QN_MAX_FENCE_BYTES)
        return NO_PLACE;
    uint32_t place = (uint32_t)shared * PLACES_PER_BYTE;
    if (shared == less.size)
        return place;
    unsigned differ = (uint8_t)(less.data[shared] ^ more.data[shared]);
    return place + 1 + (uint32_t)__builtin_clz(differ << 24);
}

typedef struct chooser {
    const uint32_t *places; /* where each item of the sample parts from the one before */
    size_t bin_items;
    uint32_t *cuts; /* the items that start a bin, other than the first */
    size_t cut_count;
} chooser;

/* The earliest parting comes first, which is what lets different samples agree. */
static void cut(chooser *self, size_t first, size_t end)
{
    const uint32_t *places = self->places;
    size_t margin = qn_max(self->bin_items / 4, 1);
    while (end - first > self->bin_items) {
        size_t best = first + margin;
        for (size_t i = best + 1; i <= end - margin; i++)
            best = places[i] < places[best] ? i : best;
        if (places[best] == NO_PLACE)
            return;
        cut(self, first, best);
        self->cuts[self->cut_count++] = (uint32_t)best;
        first = best;
    }
}

static bool keys_drift(const qn_items *sample, const chooser *chosen, uint32_t late_offset)
{
    size_t late_bins = 0;
    for (size_t bin = 0, i = 0; bin <= chosen->cut_count; bin++) {
        bool is_late = false;
        for (; i < (bin < chosen->cut_count ? chosen->cuts[bin] : sample->count); i++)
            is_late |= sample->items[i].offset >= late_offset;
        late_bins += is_late;
    }
    return 2 * late_bins <= chosen->cut_count;
}

/* A fence is the key that starts its bin, up to the bit in which that parts from the key before. */
static bool make_keys(qn_fences *fences, const qn_items *sample, const chooser *chosen)
{
    size_t count = chosen->cut_count, bytes = (count + 1) * sizeof *fences->keys + QN_SLACK;
    for (size_t i = 0; i < count; i++)
        bytes += chosen->places[chosen->cuts[i]] / PLACES_PER_BYTE + 1;
    fences->keys = calloc(1, bytes);
    if (!fences->keys)
        return false;
    char *at = (char *)(fences->keys + count + 1);
    fences->count = count;
    for (size_t i = 0; i < count; i++) {
        uint32_t item = chosen->cuts[i], place = chosen->places[item];
        size_t size = place / PLACES_PER_BYTE + 1;
        fences->keys[i] = qn_bytes(at, size);
        at = qn_put(at, qn_bytes(key_of(sample, item).data, size));
        at[-1] = (char)(at[-1] & 0xff00 >> place % PLACES_PER_BYTE);
    }
    return true;
}

quern_status qn_fences_choose(qn_fences *fences, qn_items sample, size_t bin_items,
                              quern_error *err)
{
    uint32_t late_offset = sample.items[sample.count * 3 / 4].offset;
    qn_sort(sample);
    uint32_t *places = (void *)sample.spare;
    for (size_t i = 1; i < sample.count; i++)
        places[i] = parting_place(key_of(&sample, i - 1), key_of(&sample, i));
    chooser chosen = {places, bin_items, places + sample.count, 0};
    cut(&chosen, 0, sample.count);
    fences->keys_drift = keys_drift(&sample, &chosen, late_offset);
    if (make_keys(fences, &sample, &chosen) &&
        make_level(&fences->top, fences->keys, 0, fences->count, 0))
        fences->guide = new_guide(fences->top);
    return fences->guide ? QUERN_OK : qn_error_oom(err);
}

void qn_fences_release(qn_fences *fences)
{
    free_level(fences->top);
    free(fences->guide);
    free(fences->keys);
    *fences = (qn_fences){0};
}
