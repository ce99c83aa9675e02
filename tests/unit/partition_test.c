#include "base/hash.h"
#include "shuffle/partition.h"
#include "testing.h"

static size_t part_of(const char *name, size_t count, quern_bytes key)
{
    quern_error err;
    qn_partitioner partitioner;
    const quern_options options = {.partitioner = name, .partitions = count};
    assert_ok(qn_partitioner_init(&partitioner, &options, quern_text(""), &err));
    size_t part = qn_partition_of(&partitioner, key);
    qn_partitioner_release(&partitioner);
    return part;
}

/* Users' stored parts depend on these. They come from libxxhash and the formulas in
 * docs/file-formats.md, not from quern. */
static void a_keys_part_never_changes(void **state)
{
    char long_key[301] = {0};
    memset(long_key, 'x', 300);
    const struct {
        const char *key;
        uint64_t hash;
        size_t mod_10, mod_1000, consistent_10, consistent_1000, buckets_10, buckets_1024;
    } cases[] = {
        {"", 0x2d06800538d394c2, 8, 138, 0, 241, 1, 194},
        {"a", 0xe6c632b61e964e1f, 9, 719, 8, 350, 5, 543},
        {"wheat", 0x1b79882071519adc, 4, 124, 4, 543, 7, 732},
        {"rye", 0x01faec28f7642bb2, 0, 50, 2, 199, 9, 946},
        {"\xc3\xa9peautre", 0xc0d5908d44c1e97d, 9, 829, 3, 173, 3, 381},
        {long_key, 0xa5d1b4607dc83554, 2, 492, 5, 20, 3, 340},
    };
    for (size_t i = 0; i < QN_COUNT_OF(cases); i++) {
        quern_bytes key = quern_text(cases[i].key);
        assert_int_equal(qn_hash(key, 0), cases[i].hash);
        assert_int_equal(part_of("mod", 10, key), cases[i].mod_10);
        assert_int_equal(part_of("mod", 1000, key), cases[i].mod_1000);
        assert_int_equal(part_of("consistent", 10, key), cases[i].consistent_10);
        assert_int_equal(part_of("consistent", 1000, key), cases[i].consistent_1000);
        assert_int_equal(part_of("buckets", 10, key), cases[i].buckets_10);
        assert_int_equal(part_of("buckets", 1024, key), cases[i].buckets_1024);
    }
}

static void a_further_consistent_part_takes_its_share_and_nothing_else_moves(void **state)
{
    enum { KEYS = 20000 };
    for (size_t count = 1; count <= 20; count++) {
        size_t moved = 0, share = KEYS / (count + 1);
        for (uint64_t i = 0; i < KEYS; i++) {
            quern_bytes key = qn_bytes(&i, sizeof i);
            size_t after = part_of("consistent", count + 1, key);
            if (after != part_of("consistent", count, key)) {
                assert_int_equal(after, count);
                moved++;
            }
        }
        assert_in_range(moved, share * 85 / 100, share * 115 / 100);
    }
}

enum { MOST_PARTS = 8 };

/* Tries every choice of the parts that get one bucket more than the others. */
static size_t fewest_moves(const qn_bucket_map *old, size_t parts)
{
    size_t held[MOST_PARTS] = {0}, most_kept = 0;
    size_t share = old->bucket_count / parts, extras = old->bucket_count % parts;
    for (size_t bucket = 0; bucket < old->bucket_count; bucket++)
        held[old->part_of[bucket]]++;
    for (unsigned larger = 0; larger < 1U << parts; larger++) {
        size_t kept = 0;
        for (size_t part = 0; part < parts; part++)
            kept += qn_min(held[part], share + (larger >> part & 1));
        if ((size_t)__builtin_popcount(larger) == extras)
            most_kept = qn_max(most_kept, kept);
    }
    return old->bucket_count - most_kept;
}

static void rebalancing_evens_any_map_with_the_fewest_moves(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        quern_error err;
        qn_bucket_map old = {0}, map = {0};
        size_t buckets = MOST_PARTS + random_below(&seed, 40);
        size_t parts = 1 + (size_t)round % MOST_PARTS, held[MOST_PARTS] = {0}, moved = 0;
        assert_ok(qn_bucket_map_make(&old, buckets, 1 + random_below(&seed, MOST_PARTS), &err));
        for (uint64_t edits = random_below(&seed, buckets); edits; edits--)
            old.part_of[random_below(&seed, buckets)] =
                (uint32_t)random_below(&seed, old.part_count);

        assert_ok(qn_bucket_map_rebalance(&map, &old, parts, &err));
        for (size_t bucket = 0; bucket < buckets; bucket++) {
            assert_in_range(map.part_of[bucket], 0, parts - 1);
            held[map.part_of[bucket]]++;
            moved += map.part_of[bucket] != old.part_of[bucket];
        }
        for (size_t part = 0; part < parts; part++)
            assert_in_range(held[part], buckets / parts, qn_divide_up(buckets, parts));
        assert_int_equal(moved, fewest_moves(&old, parts));
        qn_bucket_map_release(&old);
        qn_bucket_map_release(&map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_keys_part_never_changes),
        cmocka_unit_test(a_further_consistent_part_takes_its_share_and_nothing_else_moves),
        cmocka_unit_test(rebalancing_evens_any_map_with_the_fewest_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
