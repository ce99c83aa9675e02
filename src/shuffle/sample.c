#include "shuffle/sample.h"

#include "shuffle/sort.h"

#include <stdlib.h>

/* A bound need not be a real key, so a long one is cut short. */
enum { MAX_KEY_BYTES = 1024, AVERAGE_KEY_BYTES = 64 };

void qn_sample_init(qn_sample *sample, size_t limit_count)
{
    *sample = (qn_sample){.stride = QN_FIRST_STRIDE, .limit_count = limit_count};
}

void qn_sample_release(qn_sample *sample)
{
    qn_wire_release(&sample->keys);
}

/* Runs are sorted and alike in size, so a fixed rhythm could pick the same ranks from all of them.
 */
static bool toss(qn_sample *sample)
{
    sample->random = sample->random * 6364136223846793005U + 1442695040888963407U;
    return sample->random >> 63;
}

static void halve(qn_sample *sample)
{
    qn_unwire in = {qn_wire_content(&sample->keys), false};
    size_t count = sample->count;
    sample->keys.size = sample->count = 0;
    bool keep = false;
    for (size_t i = 0; i < count; i++) {
        const char *start = in.rest.data;
        qn_unwire_bytes(&in);
        keep = i % 2 ? !keep : toss(sample);
        if (keep) {
            memmove(sample->keys.data + sample->keys.size, start, (size_t)(in.rest.data - start));
            sample->keys.size += (size_t)(in.rest.data - start);
            sample->count++;
        }
    }
    sample->stride *= 2;
}

void qn_sample_take(qn_sample *sample, quern_bytes key)
{
    key.size = qn_min(key.size, MAX_KEY_BYTES);
    while (sample->credit < 0 && !sample->keys.failed) {
        qn_wire_bytes(&sample->keys, key);
        sample->count++;
        sample->credit += (int64_t)sample->stride;
        if (sample->count >= sample->limit_count ||
            sample->keys.size >= sample->limit_count * AVERAGE_KEY_BYTES)
            halve(sample);
    }
    /* A sort reads past the last key. */
    static const char slack[16];
    qn_wire_raw(&sample->keys, qn_bytes(slack, sizeof slack));
    sample->keys.size -= sample->keys.failed ? 0 : sizeof slack;
}

void qn_sample_save(const qn_sample *sample, qn_wire *out)
{
    qn_wire_number(out, sample->stride);
    qn_wire_raw(out, qn_wire_content(&sample->keys));
    out->failed |= sample->keys.failed;
}

void qn_sample_add_saved(qn_sample *sample, quern_bytes saved)
{
    qn_unwire in = {saved, false};
    uint64_t stride = qn_min(qn_unwire_number(&in), (uint64_t)1 << 48);
    while (in.rest.size)
        qn_sample_add(sample, qn_unwire_bytes(&in), stride);
}

/* One key in every `step`, in order. */
static quern_bytes *sort_keys(const qn_sample *sample, size_t step)
{
    const quern_bytes text = qn_wire_content(&sample->keys);
    size_t count = qn_divide_up(sample->count, step);
    size_t sort_bytes = 2 * count * sizeof(qn_sort_item) + qn_sort_counts_bytes(count);
    qn_sort_item *items = sample->keys.failed ? NULL : calloc(1, sort_bytes);
    quern_bytes *keys = items ? calloc(count + 1, sizeof *keys) : NULL;
    qn_unwire in = {text, false};
    for (size_t i = 0; keys && i < sample->count; i++) {
        size_t size = qn_unwire_bytes(&in).size, offset = text.size - in.rest.size - size;
        items[i / step] = (qn_sort_item){qn_sort_prefix(text.data + offset, size), (uint32_t)offset,
                                         (uint32_t)size};
    }
    if (keys)
        qn_sort(
            (qn_items){text.data, items, items + count, count, 0, (uint32_t *)(items + 2 * count)});
    for (size_t i = 0; keys && i < count; i++)
        keys[i] = qn_bytes(text.data + items[i].offset, items[i].size);
    free(items);
    return keys;
}

quern_bytes *qn_sample_sorted(const qn_sample *sample)
{
    return sort_keys(sample, 1);
}

/* The first key from `low` to before `high` that is greater than `key`, or also equal to it. */
static size_t first_above(const quern_bytes *keys, size_t low, size_t high, quern_bytes key,
                          bool or_equal)
{
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (quern_compare(keys[middle], key) + (int)or_equal > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Moves a cut to the nearer edge of the equal keys that it falls among, but past `after`. */
static size_t nearest_edge(const quern_bytes *keys, size_t count, size_t cut, size_t after)
{
    size_t down = first_above(keys, after, cut, keys[cut], true);
    size_t up = first_above(keys, cut, count, keys[cut], false);
    return up < count && (down == after || up - cut < cut - down) ? up : down;
}

quern_status qn_sample_bounds(const qn_sample *sample, size_t ranges, const double *weights,
                              quern_bytes *bounds, quern_error *err)
{
    /* Every worker waits for this sort, and more keys would hardly even the ranges out. */
    enum { KEYS_PER_RANGE = 1024 };
    size_t step = qn_max(sample->count / (ranges * KEYS_PER_RANGE), 1);
    size_t count = qn_divide_up(sample->count, step);
    quern_bytes *keys = sort_keys(sample, step);
    if (!keys)
        return qn_error_oom(err);

    /* Each range takes its share of what is left, so a heavy key does not starve those after it. */
    double left = 1;
    for (size_t i = 0, cut = 0; i + 1 < ranges; i++) {
        size_t keys_wanted = (size_t)((double)(count - cut) * weights[i] / left + 1e-6);
        if (count)
            cut = nearest_edge(keys, count, qn_min(cut + keys_wanted, count - 1), cut);
        bounds[i] = keys[cut];
        left -= weights[i];
    }
    free(keys);
    return QUERN_OK;
}
