#include "base/pager.h"
#include "testing.h"

enum { COUNT = 1000000 };

static void what_is_paged_out_comes_back(void **state)
{
    (void)state;
    quern_error err;
    qn_pager pager = {0};
    quern_bytes *texts = NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < COUNT; i += 10) {
        assert_ok(qn_pager_reserve(&pager, &texts, &capacity, i + 1, sizeof *texts, &err));
        assert_null(texts[i].data);
        texts[i] = qn_bytes(&i, i % 9);
        assert_ok(qn_pager_keep(&pager, &texts[i], &err));
    }
    assert_non_null(pager.mappings);
    qn_pager_touch(&pager, SIZE_MAX / 2);
    for (size_t i = 0; i < COUNT; i += 10)
        assert_true(quern_equal(texts[i], qn_bytes(&i, i % 9)));
    qn_pager_release(&pager);
}

static void only_a_large_list_needs_the_folder(void **state)
{
    (void)state;
    quern_error err;
    qn_pager pager = {.folder = "/dev/null/none"};
    char *items = NULL;
    size_t capacity = 0;
    assert_ok(qn_pager_reserve(&pager, &items, &capacity, COUNT, 1, &err));
    assert_int_equal(qn_pager_reserve(&pager, &items, &capacity, 8 * QN_MIB, 1, &err),
                     QUERN_SYSTEM);
    assert_non_null(strstr(err.message, "/dev/null/none"));
    assert_int_equal(capacity, COUNT);
    qn_pager_release(&pager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_paged_out_comes_back),
                                       cmocka_unit_test(only_a_large_list_needs_the_folder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
