/* What the planner makes of sorts on large clusters: the promises of docs/scale.md. */
#include "base/bytes.h"
#include "sort_model.h"
#include "testing.h"

#define GB UINT64_C(1000000000)

static void a_terabyte_on_20_nodes_takes_few_large_reads(void **state)
{
    (void)state;
    modelled_sort sort = model_sort((sort_model){1000 * GB, 20, 32, 64 * QN_GIB});
    assert_in_range(sort.total.reads, sort.total.visits, 2000000);
    assert_in_range(sort.total.read_bytes, sort.total.written_bytes, 1200 * GB);
    modelled_sort_release(&sort);
}

/* A loss costs the most just before a stage ends. bench/scale.c tries many more moments. */
static void losing_200_of_1746_workers_costs_under_a_tenth(void **state)
{
    (void)state;
    static const double moments[] = {0.18, 0.55, 0.96, 0.98};
    modelled_sort sort =
        model_sort((sort_model){1000 * GB, 1746, 1, 2 * QN_GIB, .skips_reads = true});
    double clean = simulate_seconds(&sort, (mishap){0});
    for (size_t i = 0; i < QN_COUNT_OF(moments); i++) {
        double cost = simulate_seconds(&sort, (mishap){200, clean * moments[i]}) / clean - 1;
        print_message("%.0f s; killed at %.0f%%: %+.1f%%\n", clean, 100 * moments[i], 100 * cost);
        assert_true(cost < 0.1);
    }
    modelled_sort_release(&sort);
}

static void a_share_that_fits_the_memory_is_one_read(void **state)
{
    (void)state;
    modelled_sort sort = model_sort((sort_model){10 * GB, 4, 8, 16 * QN_GIB});
    assert_int_equal(sort.stage_count, 2);
    assert_int_equal(sort.total.reads, sort.stages[0].runs * sort.stages[1].tasks);
    assert_true(sort.total.read_bytes / sort.total.reads >= 512 * QN_KIB);
    modelled_sort_release(&sort);
}

static void the_last_ranges_are_the_smallest(void **state)
{
    (void)state;
    modelled_sort sort = model_sort((sort_model){10 * GB, 2, 4, 8 * QN_GIB});
    assert_true(sort.task_bytes[sort.total.tasks - 1] < 10 * GB / 8 / 15);
    assert_true(sort.task_bytes[sort.stages[0].tasks] > 10 * GB / 8 / 4);
    modelled_sort_release(&sort);
}

static void small_reads_from_many_runs_give_way_to_two_levels(void **state)
{
    (void)state;
    for (size_t partitions = 0; partitions <= 300; partitions += 300) {
        modelled_sort sort =
            model_sort((sort_model){4 * GB, 8, 8, 8 * QN_GIB, .split_bytes = 4000000, partitions});
        assert_int_equal(sort.stage_count, 3);
        assert_true(sort.total.reads < sort.stages[0].runs * sort.stages[2].tasks / 5);
        assert_true(sort.total.read_bytes < sort.total.written_bytes / 4 * 5);
        modelled_sort_release(&sort);
    }
}

static void sorted_input_needs_no_second_level(void **state)
{
    (void)state;
    modelled_sort sort = model_sort(
        (sort_model){4 * GB, 8, 8, 8 * QN_GIB, .split_bytes = 4000000, .is_presorted = true});
    assert_int_equal(sort.stage_count, 2);
    assert_true(sort.total.reads <= sort.total.tasks);
    modelled_sort_release(&sort);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_share_that_fits_the_memory_is_one_read),
        cmocka_unit_test(the_last_ranges_are_the_smallest),
        cmocka_unit_test(small_reads_from_many_runs_give_way_to_two_levels),
        cmocka_unit_test(sorted_input_needs_no_second_level),
    };
    /* These are large, and run no code that the others leave out. */
    const struct CMUnitTest experiments[] = {
        cmocka_unit_test(a_terabyte_on_20_nodes_takes_few_large_reads),
        cmocka_unit_test(losing_200_of_1746_workers_costs_under_a_tenth),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed + (is_sanitized() ? 0 : cmocka_run_group_tests(experiments, NULL, NULL));
}
