/* Pairs are dealt into runs and read back in slices, and must come out as a stable sort has them.
 */
#include "shuffle/deal.h"
#include "shuffle/slices.h"
#include "testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PAIRS = 6000, MAX_KEY_BYTES = 700, OBJECT = 1, RANGES = 3 };

typedef enum shape {
    RANDOM,
    ASCENDING,
    DESCENDING,
    LONG_SHARED_START, /* longer than the index keeps */
    ONE_KEY,
    ONE_HEAVY_KEY,
    EACH_EXTENDS_THE_LAST, /* so that fences tie at many depths */
    FEW_LONG_STARTS,       /* such as the hosts of URLs */
    SHAPES
} shape;

typedef struct sample_pair {
    char key[MAX_KEY_BYTES], order;
    size_t key_size, order_size, value_size;
    uint64_t arrival;
} sample_pair;

static quern_error err;
static sample_pair pairs[PAIRS];

static size_t make_key(char *key, shape kind, uint64_t number, uint64_t *seed)
{
    uint64_t random = random_below(seed, PAIRS / 2);
    size_t shared = kind == LONG_SHARED_START       ? 600
                    : kind == EACH_EXTENDS_THE_LAST ? random % 600
                    : kind == FEW_LONG_STARTS       ? 40
                                                    : 0;
    memset(key, kind == FEW_LONG_STARTS ? (int)(random % 3 * 127) : 'a', shared);
    if (kind == ONE_KEY || kind == EACH_EXTENDS_THE_LAST || (kind == ONE_HEAVY_KEY && random % 3))
        return shared;
    number = kind == ASCENDING ? number / 3 : kind == DESCENDING ? PAIRS - number : random;
    return shared + (size_t)snprintf(key + shared, 32, "%05" PRIu64, number);
}

static qn_pair pair_of(const sample_pair *pair)
{
    static char value[100000];
    qn_store64(value, pair->arrival);
    return (qn_pair){{pair->key, pair->key_size},
                     {&pair->order, pair->order_size},
                     {value, pair->value_size},
                     QUERN_BYTES};
}

static int compare(const void *a, const void *b)
{
    const sample_pair *first = a, *second = b;
    qn_pair first_pair = pair_of(first), second_pair = pair_of(second);
    int order = qn_compare_pairs(&first_pair, &second_pair);
    return order ? order : first->arrival < second->arrival ? -1 : 1;
}

static void make_pairs(shape kind, uint64_t *seed)
{
    size_t most_order_bytes = random_below(seed, 2);
    for (size_t i = 0; i < PAIRS; i++) {
        sample_pair *pair = &pairs[i];
        pair->key_size = make_key(pair->key, kind, i, seed);
        pair->order = (char)random_below(seed, 50);
        pair->order_size = random_below(seed, most_order_bytes + 1);
        pair->value_size = 8 + random_below(seed, random_below(seed, 500) ? 20 : 90000);
        pair->arrival = i;
    }
}

/* The runs differ widely in size, and the tightest limit ends them early. Returns their number. */
static size_t write_runs(qn_store *store, size_t block_bytes, uint64_t *seed, qn_wire *runs)
{
    static const size_t limits[] = {400 * QN_KIB, QN_MIB, 64 * QN_MIB};
    qn_object_writer object;
    qn_run_writer writer;
    qn_buffer buffer;
    qn_dealer dealer;
    qn_object_writer_init(&object, store, OBJECT, 0);
    qn_run_writer_init(&writer, &object, NULL, block_bytes, NULL);
    qn_buffer_init(&buffer, NULL, NULL, 0, NULL);
    qn_dealer_init(&dealer, &buffer, &writer, runs, limits[random_below(seed, 3)], false);
    writer.index.gap_bytes = random_below(seed, 2) * 3 * block_bytes;
    for (size_t i = 0, round = 0; i < PAIRS; round++) {
        size_t end = qn_min(i + 1 + random_below(seed, round % 2 ? 5 : PAIRS / 2), PAIRS);
        for (; i < end; i++) {
            qn_pair pair = pair_of(&pairs[i]);
            size_t bytes = qn_value_entry_bytes(&pair);
            while (!qn_buffer_fits(&buffer, bytes) &&
                   qn_buffer_make_room(&buffer, bytes, &err) != QUERN_OK)
                assert_ok(qn_deal(&dealer, false, &err));
            qn_buffer_add_value(&buffer, &pair);
        }
        assert_ok(qn_deal(&dealer, true, &err));
    }
    assert_ok(qn_object_writer_finish(&object, &err));
    qn_dealer_release(&dealer);
    qn_buffer_release(&buffer);
    qn_run_writer_release(&writer);
    qn_object_writer_release(&object);
    size_t count = 0;
    for (qn_unwire saved = {qn_wire_content(runs), false}; saved.rest.size; count++)
        qn_run_load(&saved);
    return count;
}

static bool starts_key(size_t index)
{
    return index == 0 || index == PAIRS ||
           !quern_equal(pair_of(&pairs[index - 1]).key, pair_of(&pairs[index]).key);
}

/* The cursor is at the pair `first`. Returns how many more it has taken. */
static size_t check_singles(qn_cursor *cursor, size_t first)
{
    quern_bytes keys[QUERN_SINGLE_BATCH];
    quern_value values[QUERN_SINGLE_BATCH];
    size_t count = starts_key(first) && first % 2 ? cursor->next_singles(cursor, keys, values) : 0;
    for (size_t i = 0; i < count; i++) {
        assert_true(starts_key(first + i + 1));
        qn_pair expected = pair_of(&pairs[first + i]);
        assert_true(quern_equal(keys[i], expected.key));
        assert_true(quern_equal(values[i].bytes, expected.value));
    }
    return count ? count - 1 : 0;
}

/* Returns the number of the first pair after the range. */
static size_t check_range(qn_slices_input shares, size_t next)
{
    QN_SCOPED(qn_wire) saved = {0};
    for (qn_unwire runs = {shares.runs, false}; runs.rest.size;) {
        qn_run run = qn_run_load(&runs), share = qn_run_share(&run, &shares.range);
        qn_run_save(&share, &saved);
    }
    shares.runs = qn_wire_content(&saved);
    const qn_slices_input *input = &shares;
    qn_slices slices;
    qn_cursor *cursor = &slices.cursor;
    size_t first = next;
    assert_ok(qn_slices_open(&slices, input, &err));
    for (; cursor->next(cursor); next++) {
        assert_true(next < PAIRS);
        qn_pair expected = pair_of(&pairs[next]);
        assert_true(quern_equal(cursor->pair.value, expected.value));
        assert_int_equal(qn_compare_pairs(&cursor->pair, &expected), 0);
        assert_true(!input->range.bounded || quern_compare(expected.key, input->range.upper) < 0);
        next += check_singles(cursor, next);
    }
    assert_ok(cursor->status);
    assert_int_equal(slices.pair_count, next - first);
    qn_slices_release(&slices);
    return next;
}

static void check_round(shape kind, size_t block_bytes, uint64_t seed)
{
    qn_workdir *workdir;
    qn_store *store;
    assert_ok(qn_workdir_open(&workdir, NULL, &err));
    assert_ok(qn_store_new(&store, workdir, random_below(&seed, 2) * 64 * QN_MIB, &err));
    qn_wire runs = {0};
    make_pairs(kind, &seed);
    size_t run_count = write_runs(store, block_bytes, &seed, &runs), next = 0;
    qsort(pairs, PAIRS, sizeof *pairs, compare);

    /* This is far less than the longest keys take together, so they must be streamed. */
    qn_budget budget = {6 * QN_MIB};
    _Atomic uint64_t done_bytes = 0;
    qn_slices_input input = {store,
                             qn_wire_content(&runs),
                             run_count,
                             {.upper = {"", 0}},
                             .block_bytes = block_bytes,
                             .open_files = 3,
                             .budget = &budget,
                             .done_bytes = &done_bytes,
                             .reads_ahead = random_below(&seed, 2)};
    for (size_t i = 1; i <= RANGES; i++) {
        input.range =
            (qn_range){input.range.upper, pair_of(&pairs[i * PAIRS / RANGES - 1]).key, i < RANGES};
        next = check_range(input, next);
    }
    assert_int_equal(next, PAIRS);
    assert_int_equal(budget.used_bytes, 0);
    qn_wire_release(&runs);
    qn_store_free(store);
    qn_workdir_close(workdir, false);
}

static void keys_of_any_shape_come_back_sorted_and_in_order_of_arrival(void **state)
{
    static const size_t block_sizes[] = {200, 2000, 32 * QN_KIB};
    size_t rounds = is_sanitized() ? 1 : 3;
    uint64_t seed = 0;
    for (shape kind = 0; kind < SHAPES; kind++)
        for (size_t i = 0; i < rounds * QN_COUNT_OF(block_sizes); i++)
            check_round(kind, block_sizes[i / rounds], seed++);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(keys_of_any_shape_come_back_sorted_and_in_order_of_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
