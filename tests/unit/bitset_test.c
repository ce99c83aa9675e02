#include "master/bitset.h"
#include "testing.h"

#define LARGEST 20000

static void next_agrees_with_a_plain_array(void **state)
{
    (void)state;
    quern_error err;
    qn_bitset set = {0};
    bool plain[LARGEST + 1] = {0};
    assert_int_equal(qn_bitset_next(&set, 0), QN_NONE);
    uint64_t seed = 1;
    for (uint32_t largest = 0; largest <= LARGEST; largest += 5) {
        assert_ok(qn_bitset_reserve(&set, largest, &err));
        /* Mostly remove what is found, so that whole words and summary words stay empty. */
        uint32_t from = (uint32_t)random_below(&seed, largest + 100), wanted = from;
        while (wanted <= largest && !plain[wanted])
            wanted++;
        assert_int_equal(qn_bitset_next(&set, from), wanted <= largest ? wanted : QN_NONE);
        bool add = wanted > largest || random_below(&seed, 3) == 0;
        uint32_t changed = add ? (uint32_t)random_below(&seed, largest + 1) : wanted;
        plain[changed] = add;
        qn_bitset_put(&set, changed, add);
    }
    qn_bitset_release(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(next_agrees_with_a_plain_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
