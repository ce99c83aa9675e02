/* A key's bin must be the number of fences that are not greater than it, whatever the keys share.
 */
#include "shuffle/fences.h"
#include "testing.h"

#include <stdlib.h>

enum { KEYS = 4000, KEY_ROOM = 64 };

static quern_error err;
static char keys[KEYS + 2][KEY_ROOM];
static size_t sizes[KEYS];

/* Long stretches are mostly the same, so that keys part at every depth. */
static void make_keys(uint64_t *seed)
{
    static const char bytes[] = {0, 1, 'a', 'b', (char)0x80, (char)0xff};
    for (size_t i = 0; i < KEYS; i++) {
        sizes[i] = random_below(seed, 8) ? 40 : random_below(seed, 41);
        for (size_t at = 0; at < KEY_ROOM; at++)
            keys[i][at] =
                bytes[at % 13 == 12 || !random_below(seed, 60) ? random_below(seed, 6) : at % 3];
    }
}

static qn_fences choose(size_t count, size_t bin_items)
{
    qn_sort_item *items = calloc(1, 2 * count * sizeof *items + qn_sort_counts_bytes(count));
    assert_non_null(items);
    for (size_t i = 0; i < count; i++)
        items[i] = (qn_sort_item){qn_sort_prefix(keys[i], sizes[i]), (uint32_t)(i * KEY_ROOM),
                                  (uint32_t)sizes[i]};
    qn_fences fences = {0};
    const qn_items sample = {keys[0], items, items + count, count, 0, (void *)(items + 2 * count)};
    assert_ok(qn_fences_choose(&fences, sample, bin_items, &err));
    free(items);
    return fences;
}

static void check_bins(const qn_fences *fences, const quern_bytes wanted[QN_FENCE_LANES])
{
    uint32_t bins[QN_FENCE_LANES];
    qn_fences_find(fences, wanted, QN_FENCE_LANES, bins);
    for (size_t i = 0; i < QN_FENCE_LANES; i++) {
        assert_true(bins[i] <= fences->count);
        assert_true(bins[i] == 0 || quern_compare(fences->keys[bins[i] - 1], wanted[i]) <= 0);
        assert_true(bins[i] == fences->count ||
                    quern_compare(wanted[i], fences->keys[bins[i]]) < 0);
    }
}

static void keys_fall_between_their_fences(void **state)
{
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        make_keys(&seed);
        qn_fences fences = choose(1 + random_below(&seed, KEYS / 2), 1 + random_below(&seed, 40));
        for (size_t i = 1; i < fences.count; i++)
            assert_true(quern_compare(fences.keys[i - 1], fences.keys[i]) < 0);
        for (size_t first = 0; first < KEYS; first += QN_FENCE_LANES) {
            quern_bytes wanted[QN_FENCE_LANES];
            for (size_t i = 0; i < QN_FENCE_LANES; i++)
                wanted[i] = i == 0 && fences.count ? fences.keys[random_below(&seed, fences.count)]
                                                   : qn_bytes(keys[first + i], sizes[first + i]);
            check_bins(&fences, wanted);
        }
        qn_fences_release(&fences);
    }
}

static void make_numbers(uint64_t seed, bool ascending)
{
    for (size_t i = 0; i < KEYS; i++) {
        sizes[i] = 8;
        qn_store64(keys[i], __builtin_bswap64(ascending ? i : random_below(&seed, 1 << 30)));
    }
}

static void samples_of_like_keys_agree_on_most_fences(void **state)
{
    make_numbers(1, false);
    qn_fences first = choose(KEYS, 90);
    make_numbers(2, false);
    qn_fences second = choose(KEYS, 90);
    size_t same = 0;
    for (size_t i = 0; i < first.count; i++)
        for (size_t j = 0; j < second.count; j++)
            same += quern_equal(first.keys[i], second.keys[j]);
    assert_in_range(first.count, KEYS / 90, 4 * KEYS / 90);
    assert_true(same > first.count * 3 / 4);
    assert_false(first.keys_drift);
    qn_fences_release(&first);
    qn_fences_release(&second);
}

static void ascending_keys_drift(void **state)
{
    make_numbers(0, true);
    qn_fences fences = choose(KEYS, 24);
    assert_true(fences.keys_drift);
    qn_fences_release(&fences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_fall_between_their_fences),
        cmocka_unit_test(samples_of_like_keys_agree_on_most_fences),
        cmocka_unit_test(ascending_keys_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
